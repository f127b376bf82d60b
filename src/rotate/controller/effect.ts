// What a change in a source means for one workload. No I/O.
import type { Cover } from '../../workloads/opt-in-types.js';
import { readsKey } from '../../workloads/reads.js';
import type { Workload } from '../../workloads/workload.js';
import { ABSENT, differingKeys, type History, lastDigests } from '../record/history.js';
import type { Digests } from '../record/key.js';
import type { Cause, Pending } from '../record/pending.js';
import { podOf } from './pod-marks.js';
import type { Settings } from './settings.js';
import type { SourceAddress } from './sources.js';
import { readsOfSource } from './tracked.js';

export interface Transition {
  address: SourceAddress;
  history: History;
  /** Undefined if the source was deleted. */
  digests?: Digests;
}

/** A workload's share of one change. */
export interface Share {
  uid: string;
  cause: Cause;
  /** The marks of all its pods, and of those among them that may hold the old value. */
  pods: string[];
  old: string[];
  /** The marks of its pods that are stopping. */
  stopping: string[];
  seenAt: number;
  changedAt: number;
  /** It has been told to accept each value in between, and forgets them only by a restart. */
  overlaps: boolean;
}

const NOTHING: Digests = new Map();

/** The changed keys that the workload reads, with their digests before and after. */
export function changedKeys(
  workload: Workload,
  { tool, whole }: Cover,
  { address, history, digests }: Transition,
  reloader: Pick<Settings['reloader'], 'onCreate' | 'onDelete'>,
): Cause['keys'] {
  const reads = readsOfSource(workload, address);
  const between = (before: Digests, after: Digests): Cause['keys'] =>
    differingKeys(before, after)
      .filter((key) => whole || reads.some((read) => readsKey(read, key)))
      .map((key) => [key, before.get(key) ?? ABSENT, after.get(key) ?? ABSENT]);
  const { onCreate, onDelete } = tool === 'reloader' ? reloader : { onCreate: true, onDelete: true };
  const optional = reads.every((read) => read.optional);
  const last = lastDigests(history);

  if (!digests) return optional && onDelete ? between(last, NOTHING) : [];
  if (history.missing === undefined) return between(last, digests);
  // No pod starts without a required source, so its readers hold the values that it had last, or none has started.
  if (history.keys.length > 0) return between(optional && (onCreate || onDelete) ? NOTHING : last, digests);
  return onCreate && (optional || tool === 'reloader') ? between(NOTHING, digests) : [];
}

/** What is owed after one more change. Undefined if nothing is. */
export function owing(earlier: Pending | undefined, share: Share): Pending | undefined {
  const { uid, cause, seenAt } = share;
  const known = earlier?.uid === uid ? earlier : undefined;
  const causes = merged(known?.causes ?? [], cause);
  // A crash between the record's two writes shows the same change twice.
  if (known && JSON.stringify(causes) === JSON.stringify(known.causes)) return known;

  const [living, old] = [new Set(share.pods.map(podOf)), new Set(share.old.map(podOf))];
  const stillOld = known?.pods.filter((mark) => living.has(podOf(mark)) && !old.has(podOf(mark))) ?? [];
  const original = known?.original.filter((mark) => living.has(podOf(mark))) ?? share.old;
  const changedBack = !share.overlaps && causes.every(({ keys }) => keys.every(([, from, to]) => from === to));
  const right = new Set(changedBack ? original : []);
  const pods = [...stillOld, ...share.old].filter((mark) => !right.has(mark));
  const podless = share.pods.length === 0 && (!changedBack || known?.startedAt !== undefined);
  if (pods.length === 0 && !podless && known?.startedAt === undefined) return undefined;

  const overtakes = known?.startedAt !== undefined && known.startedAt >= known.last;
  return {
    uid,
    causes,
    pods,
    original,
    podless,
    first: known && !overtakes ? Math.min(known.first, seenAt) : seenAt,
    // It names the restart, so it must differ from the last one's.
    last: Math.max(seenAt, (known?.last ?? 0) + 1, (known?.startedAt ?? 0) + 1),
    changedAt: Math.max(share.changedAt, known?.changedAt ?? 0),
    startedAt: known?.startedAt,
    overtaken: !overtakes ? (known?.overtaken ?? 0) : hasWorkLeft(known, share) ? known.overtaken + 1 : 0,
  };
}

/** One rotation may follow another closely. That is no runaway if the earlier had replaced all its pods. */
function hasWorkLeft({ pods, podless }: Pending, share: Share): boolean {
  const staying = new Set(share.pods.filter((mark) => !share.stopping.includes(mark)).map(podOf));
  return podless === true || pods.some((mark) => staying.has(podOf(mark)));
}

function merged(causes: readonly Cause[], cause: Cause): Cause[] {
  const same = causes.find(
    ({ kind, namespace, name }) => kind === cause.kind && namespace === cause.namespace && name === cause.name,
  );
  if (!same) return [...causes, cause];
  const keys = new Map(same.keys.map((key) => [key[0], key]));
  for (const [name, from, to] of cause.keys) keys.set(name, [name, keys.get(name)?.[1] ?? from, to]);
  return causes.map((one) => (one === same ? { ...cause, keys: [...keys.values()] } : one));
}
