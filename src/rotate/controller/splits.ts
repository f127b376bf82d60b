import type { SplitStatus } from '../../findings/status.js';
import { type KubeObject, subjectOf } from '../../kube/objects.js';
import { at } from '../../system/shape.js';
import { readsKey } from '../../workloads/reads.js';
import { containerStatuses, isStopping, timeAt } from '../pods.js';
import { type History, judgeRead } from '../record/history.js';
import { rotateCommand } from '../stale/findings.js';
import { podsByWorkload } from './census.js';
import type { Context } from './context.js';
import type { Followed } from './followed.js';
import type { SourceView } from './sources.js';
import { coverOf, isBatch, readsOfSource, type Tracked } from './tracked.js';

/** A changed source of which some readers are restarted, and others are not. */
interface Suspect {
  source: SourceView;
  history: History;
  changed: string[];
  left: Tracked[];
  following: Tracked[];
}

const LOOK_AGAIN_AFTER = 10_000;

/** Finds one namespace's splits from the record and the pods, so a new leader finds the same. */
export class SplitFinder {
  splits: SplitStatus[] = [];
  /** No event says that a pod was replaced, so pods are listed again while a split lasts. */
  lookAt?: number;
  private signature = '';

  constructor(
    private readonly context: Pick<Context, 'client' | 'record' | 'view'>,
    private readonly namespace: string,
  ) {}

  async update(followed: Map<string, Followed>): Promise<void> {
    const suspects = [...followed].flatMap(([id, one]) => this.suspect(id, one) ?? []);
    const signature = suspects
      .map(({ source, left }) => `${source.uid} ${source.resourceVersion} ${left.map(({ id }) => id).join()}`)
      .join('\n');
    if (signature === this.signature && Date.now() < (this.lookAt ?? Infinity)) return;
    this.lookAt = Date.now() + LOOK_AGAIN_AFTER;
    const readers = [...new Set(suspects.flatMap(({ left }) => left))];
    const pods = await podsByWorkload(this.context.client, this.namespace, readers);
    this.splits = suspects.flatMap((suspect) => splitOf(suspect, pods) ?? []);
    this.signature = signature;
    if (this.splits.length === 0) this.lookAt = undefined;
  }

  private suspect(id: string, { address, readers }: Followed): Suspect | undefined {
    const [source, history] = [this.context.view.source(address), this.context.record.histories.get(id)];
    const changed = history?.keys.flatMap(([key, versions]) => (versions.length > 1 ? key : [])) ?? [];
    if (!source || !history || changed.length === 0) return undefined;
    const running = [...readers].filter((one) => !isBatch(one) && !one.lendsTo);
    const following = running.filter((one) => coverOf(one, source));
    const left = running.filter((one) => !following.includes(one));
    return following.length > 0 && left.length > 0 ? { source, history, changed, left, following } : undefined;
  }
}

function splitOf(suspect: Suspect, pods: Map<string, KubeObject[]>): SplitStatus | undefined {
  const { source, history, left } = suspect;
  const takes = (reader: Tracked, key: string): boolean =>
    readsOfSource(reader, source).some((read) => readsKey(read, key));
  const shared = suspect.changed.filter((key) => suspect.following.some((one) => takes(one, key)));
  const stale = left.flatMap((reader) => {
    const own = (pods.get(reader.id) ?? []).filter((pod) => !isStopping(pod));
    const keys = shared.filter((key) => own.some((pod) => holdsOldValue(pod, reader, key, suspect)));
    return keys.length > 0 ? { reader, keys } : [];
  });
  if (stale.length === 0) return undefined;
  const keys = [...new Set(stale.flatMap((one) => one.keys))];
  const changes = history.keys.flatMap(([key, versions]) => (keys.includes(key) ? (versions.at(-1) ?? []) : []));
  const { kind, namespace, name } = source;
  return {
    source: { kind, namespace, name },
    keys,
    since: new Date(Math.max(...changes.map(({ guess, seen }) => guess ?? seen))).toISOString(),
    stale: stale.map(({ reader }) => subjectOf(reader.object)),
    following: suspect.following
      .filter((one) => keys.some((key) => takes(one, key)))
      .map(({ object }) => subjectOf(object)),
    fix: `Restart the stale readers in order. To cover them from now on, annotate the ${kind} lockstep/rotate: "true".\n${rotateCommand(source)}`,
  };
}

/** The file of a plain volume follows without a restart. */
function holdsOldValue(pod: KubeObject, reader: Tracked, key: string, { source, history }: Suspect): boolean {
  return readsOfSource(reader, source).some((read) => {
    if (read.how === 'volume' || !readsKey(read, key)) return false;
    const status = containerStatuses(pod).find((one) => at(one, 'name') === read.container);
    const readAt = timeAt(at(status, 'state', 'running') ?? at(status, 'state', 'terminated'), 'startedAt');
    return readAt !== undefined && judgeRead(history, key, readAt)?.verdict === 'stale';
  });
}
