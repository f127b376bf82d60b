import { resource } from '../../kube/resources.js';
import { remember } from '../../system/collections.js';
import { formatDuration } from '../../system/duration.js';
import { UnavailableError } from '../../system/errors.js';
import { type Workload, workloadName } from '../../workloads/workload.js';
import { listPods } from '../pods.js';
import type { Pending } from '../record/pending.js';
import { rolloutState } from '../rollout.js';
import type { Context } from './context.js';
import { isOverdue, type Progress } from './entry.js';
import type { OverlapKeeper } from './overlap-keeper.js';
import type { Decision } from './plan.js';
import type { Readings } from './readings.js';
import { fieldsOf } from './reporter.js';
import { type Move, moveOnce } from './restart.js';
import { sourceName } from './sources.js';
import type { Placed } from './surveyor.js';
import { isBatch } from './tracked.js';

const LOOK_EVERY = 500;
const LOOK_WHILE_HALTED_EVERY = 3000;
const LONGEST_BACKOFF = 30_000;

/** Carries out one pass's decisions, and notes in the record and in each entry what came of them. */
export class Mover {
  /** Entries that ended, or that others may now move past. */
  unblocked = 0;
  begun = 0;
  private readonly unready = new Map<string, Promise<string | undefined>>();

  constructor(
    private readonly context: Context,
    private readonly overlaps: OverlapKeeper,
    private readonly readings: Readings,
  ) {}

  /** A restart that waits is looked at too, when its workload changes: someone else may have restarted it. */
  async carryOut(entry: Placed, decision: Decision, awaited: boolean): Promise<void> {
    const { workload, pending, progress } = entry;
    const version = workload.object.metadata.resourceVersion;
    if (entry.after.length > 0) progress.servedSince = Date.now();
    const due = version !== progress.version || Date.now() >= progress.lookAt;
    const waits = decision.move === 'wait';
    if (waits ? !due || decision.reason === 'quiet' : !due && decision.move !== 'begin') return;
    const began = performance.now();
    const beforeWrite = waits || decision.move === 'watch' ? undefined : () => this.mayWrite(entry);
    try {
      const onPods = (pods: Progress['pods']): void => void (progress.pods = pods);
      const move = await moveOnce(this.context, workload, pending, {
        readings: this.readings,
        beforeWrite,
        onPods,
        awaited,
        servedSince: progress.servedSince,
      });
      if (!waits) progress.failure = undefined;
      if (this.context.host.dryRun && !waits) this.forget(entry);
      else this.note(entry, move, (performance.now() - began) / 1000);
    } catch (error) {
      if (!(error instanceof UnavailableError) || this.context.signal.aborted) throw error;
      this.noteFailure(entry, error.message, beforeWrite !== undefined);
    }
    const slow = progress.halted || progress.resting || progress.failure;
    const idle = waits && !progress.relieved && (pending.startedAt ?? 0) < pending.last;
    progress.version = version;
    progress.lookAt = Date.now() + (idle ? this.context.host.interval : slow ? LOOK_WHILE_HALTED_EVERY : LOOK_EVERY);
  }

  private async mayWrite(entry: Placed): Promise<boolean> {
    const { host, settings } = this.context;
    if (host.dryRun) {
      host.log.info('would restart', { ...fieldsOf(entry.workload.object), changes: entry.causes.map(sourceName) });
      return false;
    }
    const faults = await Promise.all(
      entry.bystanders.map((one) => remember(this.unready, one.id, () => this.whyUnready(one))),
    );
    const detail = faults.find((fault) => fault !== undefined);
    entry.progress.unserved = detail === undefined ? undefined : { detail, until: Date.now() + 2 * LOOK_EVERY };
    if (detail && Date.now() - entry.pending.last > settings.restartTimeout) entry.progress.halted = detail;
    if (detail) return false;
    if (await this.overlaps.confirm(entry)) return !host.isPaused();
    this.unblocked++;
    return false;
  }

  private async whyUnready(server: Workload): Promise<string | undefined> {
    const { client } = this.context;
    const { apiVersion, kind, metadata } = server.object;
    const object = await client.get(resource(apiVersion, kind), { namespace: metadata.namespace, name: metadata.name });
    if (!object || isBatch(server)) return undefined;
    const { state, detail } = rolloutState(object, await listPods(client, object), () => false);
    return state === 'done' ? undefined : `it needs ${workloadName(server)}, which is not ready (${detail})`;
  }

  private note(entry: Placed, move: Move, seconds: number): void {
    const { reporter } = this.context;
    const { workload, pending } = entry;
    const now = Date.now();
    if (move.did && (move.did !== 'evict' || !(pending.evicting || pending.patched))) {
      reporter.restarted(workload, pending, move.did, seconds);
      this.begun++;
    }
    Object.assign(entry.progress, { detail: move.detail, finished: move.state === 'done' });
    if (move.state === 'done') return this.finish(entry, move);
    if (move.again) return;

    const starts =
      move.did !== undefined || ((!move.relieved || move.patched) && (pending.startedAt ?? 0) < pending.last);
    if (starts || (move.patched && !pending.patched)) {
      const evicting = pending.evicting || move.did === 'evict';
      this.update(entry, { ...pending, startedAt: starts ? now : pending.startedAt, patched: move.patched, evicting });
    }
    this.noteProgress(entry, move, now);
  }

  private noteProgress(entry: Placed, move: Move, now: number): void {
    const { restartTimeout } = this.context.settings;
    const { pending, progress } = entry;
    if (move.relieved && !progress.relieved) this.unblocked++;
    if (move.resting || progress.resting || (move.relieved && pending.startedAt === undefined && !progress.relieved))
      progress.since = now;
    Object.assign(progress, { relieved: move.relieved, resting: move.resting, unserved: undefined });
    if (move.did) progress.halted = undefined;
    else if (move.state === 'failed') progress.halted = move.detail;
    else if (isOverdue(entry, restartTimeout, now)) {
      progress.halted ??= `it has not finished in ${formatDuration(restartTimeout)} (${move.detail})`;
    }
  }

  private finish(entry: Placed, move: Move): void {
    const { host, metrics } = this.context;
    const restarted = entry.pending.startedAt !== undefined || move.did !== undefined || move.patched;
    host.log.info(restarted ? 'restarted' : 'no restart needed', {
      ...fieldsOf(entry.workload.object),
      detail: move.detail,
    });
    if (!restarted) metrics.skipped.inc({ reason: 'already_fresh' });
    this.forget(entry);
  }

  private forget({ id }: Placed): void {
    this.context.record.pending.set(id, undefined);
    this.unblocked++;
  }

  private update(entry: Placed, pending: Pending): void {
    this.context.record.pending.set(entry.id, (entry.pending = pending));
  }

  private noteFailure({ workload, progress }: Placed, message: string, writing: boolean): void {
    const count = (progress.failure?.count ?? 0) + 1;
    progress.failure = { message, count, retryAt: Date.now() + Math.min(250 * 2 ** count, LONGEST_BACKOFF) };
    if (writing) this.context.reporter.count(workload.object, false);
  }
}
