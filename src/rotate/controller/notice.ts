import type { KubeObject } from '../../kube/objects.js';
import { UnavailableError } from '../../system/errors.js';
import { listed } from '../../system/words.js';
import { readsKey } from '../../workloads/reads.js';
import { workloadName } from '../../workloads/workload.js';
import { NEAR_TIE } from '../estimate.js';
import { isStopping } from '../pods.js';
import {
  beginHistory,
  lastDigests,
  differingKeys,
  endsWith,
  extendHistory,
  type History,
  historyId,
} from '../record/history.js';

import { type Cause, pendingId } from '../record/pending.js';
import { type Moment, podsByWorkload, predating } from './census.js';
import type { Context } from './context.js';
import { changedKeys, owing, type Share, type Transition } from './effect.js';
import type { Followed } from './followed.js';
import { overlapsAny } from './overlaps.js';
import { hasReadSince, markOf } from './pod-marks.js';
import { firstHistory, resourceOf, type SourceAddress, sourceName, type SourceView } from './sources.js';
import { coverOf, isBatch, readsOfSource, type Tracked } from './tracked.js';

interface Change extends Transition {
  id: string;
  readers: Set<Tracked>;
  /** Undefined if it was deleted. */
  source?: SourceView;
}

/** A workload's event may come a little after that of a change which was made later. */
const LOOK_BACK = 10_000;

/** Compares one namespace's sources with the record, and records what changed and which restarts that calls for. */
export class Noticer {
  /** The view that a history was last found to end with. */
  private readonly agreed = new WeakMap<History, SourceView>();
  /** Sources that exist, though the watch does not show them: it lags, or a selector leaves them out. */
  private readonly unseen = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly namespace: string,
  ) {}

  async notice(followed: Map<string, Followed>): Promise<void> {
    const { record, view, settings } = this.context;
    if (settings.webhookUrl) this.followAll(followed);
    const changes = [...followed].flatMap(([id, one]) => this.compare(id, one) ?? []);
    for (const [id, one] of followed) {
      if (!view.source(one.address)) changes.push(...(await this.confirmMissing(id, one)));
    }
    for (const change of changes) await this.record(change);
    for (const [id] of record.histories.within(this.namespace))
      if (!followed.has(id)) record.histories.set(id, undefined);
    for (const id of this.unseen.keys()) if (!followed.has(id)) this.unseen.delete(id);
  }

  private followAll(followed: Map<string, Followed>): void {
    for (const address of this.context.view.sourcesIn(this.namespace)) {
      followed.set(historyId(this.namespace, address), { address, readers: new Set() });
    }
  }

  private compare(id: string, { address, readers }: Followed): Change | undefined {
    const { histories } = this.context.record;
    const source = this.context.view.source(address);
    if (!source) return undefined;
    this.unseen.delete(id);
    const before = Date.now() - source.seenAt < LOOK_BACK ? source.watched : undefined;
    const history = histories.get(id) ?? (before ? beginHistory(before.digests, source.seenAt) : firstHistory(source));
    if (this.agreed.get(history) === source) return undefined;
    if (!endsWith(history, source.digests)) return { id, address, readers, history, source, digests: source.digests };
    histories.set(id, history);
    this.agreed.set(history, source);
    return undefined;
  }

  private async confirmMissing(id: string, { address, readers }: Followed): Promise<Change[]> {
    const { client, record, host } = this.context;
    const [kind, history] = [resourceOf(address), record.histories.get(id)];
    if (!kind || history?.missing !== undefined || Date.now() - (this.unseen.get(id) ?? 0) < host.interval) return [];
    if (await client.get(kind, address)) this.unseen.set(id, Date.now());
    else if (history) return [{ id, address, readers, history }];
    else record.histories.set(id, beginHistory(undefined, Date.now()));
    return [];
  }

  private async record(change: Change): Promise<void> {
    const { record, host, metrics, settings } = this.context;
    const { id, address, history, source, digests } = change;
    const seen = source?.seenAt ?? Date.now();
    const moment = momentOf(change, seen);
    const keys = differingKeys(history.missing === undefined ? lastDigests(history) : new Map(), digests ?? new Map());
    const shares = settings.webhookUrl
      ? await this.announce(change, settings.webhookUrl)
      : await this.shares(change, moment, seen);

    // Nothing is awaited from here on, so a save holds all of a change or none of it.
    for (const [{ object }, share] of shares) {
      record.pending.set(pendingId(object), owing(record.pending.get(pendingId(object)), share));
    }
    const extended = extendHistory(history, digests, { seen, ...(source && !source.watched && { guess: moment.at }) });
    record.histories.set(id, extended);
    if (source) this.agreed.set(extended, source);

    const event = !source ? 'delete' : history.missing === undefined ? 'update' : 'add';
    const owed = [...shares.keys()].filter(({ object }) => record.pending.get(pendingId(object)));
    const fields = { namespace: address.namespace, source: sourceName(address), event, keys: keys.slice(0, 20) };
    host.log[shares.size > 0 ? 'info' : 'debug']('source changed', { ...fields, workloads: owed.length });
    metrics.eventsProcessed.inc({
      event_type: event,
      resource_type: resourceOf(address)?.plural ?? 'csi',
      result: 'success',
    });
    if (source && owed.length > 0) this.warnOfSplit(change, source, [...shares.values()]);
  }

  private async announce({ history, source }: Change, url: string): Promise<Map<Tracked, Share>> {
    const { settings, host, webhooks } = this.context;
    const { onCreate, onDelete } = settings.reloader;
    const wanted = !source ? onDelete : history.keys.length > 0 || history.missing === undefined || onCreate;
    if (!wanted || host.dryRun) return new Map();
    // The change stays unrecorded, so a later pass finds it again.
    if (host.isPaused()) throw new UnavailableError('a change waits to be posted, since the controller is paused');
    await webhooks.announceChange(url);
    return new Map();
  }

  private async shares(change: Change, moment: Moment, seenAt: number): Promise<Map<Tracked, Share>> {
    const { client } = this.context;
    const causes = this.causes(change);
    const pods = await podsByWorkload(
      client,
      this.namespace,
      [...causes.keys()].filter((one) => !isBatch(one)),
    );
    const predates = predating(client, this.namespace, moment);
    const shares = new Map<Tracked, Share>();
    for (const [workload, cause] of causes) {
      const own = pods.get(workload.id) ?? [];
      // A template that a Rollout borrows would roll it a second time.
      const borrowed = [...causes.keys()].some(({ id }) => id === workload.lendsTo);
      if (own.length === 0 && (borrowed || !(await predates(workload.object)))) continue;
      const old: KubeObject[] = [];
      for (const pod of own) {
        const readLater = !change.source?.watched && hasReadSince(pod, workload, [cause], moment.at + NEAR_TIE);
        if (!readLater && (await predates(pod))) old.push(pod);
      }
      const overlaps = overlapsAny(this.context.view, workload, [cause]);
      const marks = { pods: own.map(markOf), old: old.map(markOf), stopping: own.filter(isStopping).map(markOf) };
      shares.set(workload, {
        uid: workload.object.metadata.uid ?? '',
        cause,
        ...marks,
        seenAt,
        changedAt: moment.at,
        overlaps,
      });
    }
    return shares;
  }

  private causes(change: Change): Map<Tracked, Cause> {
    const { settings, metrics } = this.context;
    const { kind, namespace, name } = change.address;
    const causes = new Map<Tracked, Cause>();
    for (const workload of change.readers) {
      const cover = coverOf(workload, change.source ?? this.agreed.get(change.history) ?? change.address);
      const keys = cover ? changedKeys(workload, cover, change, settings.reloader) : [];
      metrics.scanned.inc({ kind: workload.object.kind });
      if (!cover || keys.length === 0) continue;
      metrics.matched.inc({ kind: workload.object.kind });
      causes.set(workload, { kind, namespace, name, ...cover, keys });
    }
    return causes;
  }

  /** Readers of a plain volume get the new file without a restart, and a Job's next run reads the new value. */
  private warnOfSplit({ address, readers, history }: Change, source: SourceView, shares: readonly Share[]): void {
    const keys = [...new Set(shares.flatMap(({ cause }) => cause.keys.map(([key]) => key)))];
    const keeps = (workload: Tracked, where: SourceAddress): boolean =>
      readsOfSource(workload, where).some((read) => read.how !== 'volume' && keys.some((key) => readsKey(read, key)));
    const left = [...readers].filter(
      (one) => !isBatch(one) && !one.lendsTo && !coverOf(one, source) && keeps(one, address),
    );
    if (left.length === 0 || (history.keys.length === 0 && history.missing !== undefined)) return;
    const message =
      `only some readers of ${sourceName(address)} restart for its change; the old value stays in ` +
      `${listed(left.map(workloadName), 5)}. To cover them all, annotate the ${address.kind} lockstep/rotate: "true". ` +
      `To heal it now: lockstep rotate ${address.kind.toLowerCase()}/${address.name} -n ${address.namespace}`;
    this.context.reporter.split(source, left, message);
  }
}

/** A timestamp counts only if it has moved since the last change, and the removal of a key moves none. */
function momentOf({ history, source }: Change, seen: number): Moment {
  if (!source) return { from: seen, at: seen, dated: false };
  const { writtenAt = 0, resourceVersion, digests } = source;
  const times = history.keys.map(([, versions]) => versions.at(-1)?.seen ?? 0);
  const previous = times.reduce((latest, time) => Math.max(latest, time), history.missing ?? history.since);
  const removed = [...lastDigests(history).keys()].some((key) => !digests.has(key));
  const dated = writtenAt > previous && !removed;
  return { from: dated ? writtenAt : previous, at: dated ? writtenAt + 1000 : seen, dated, resourceVersion };
}
