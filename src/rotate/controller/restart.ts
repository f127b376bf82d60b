// One move of one restart, on the workload and its pods as they are now.
import { hasStatus } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { at } from '../../system/shape.js';
import { type Workload, workloadsIn } from '../../workloads/workload.js';
import { type Advance, advance, patchFor, type Restart, STEADY_FOR } from '../advance.js';
import { isReady, isStopping } from '../pods.js';
import type { Pending } from '../record/pending.js';
import { isCrashing, isRolling, rolloutState, wantedPods } from '../rollout.js';
import type { Context } from './context.js';
import { carriesStamp, methodFor, stampOf, templatePatch } from './marks.js';
import { isPaused, resumeAt, withPause } from './pause-period.js';
import { stalenessIn } from './pod-marks.js';
import type { Readings } from './readings.js';
import { isBatch } from './tracked.js';

export interface Move extends Omit<Advance, 'did'> {
  did?: Advance['did'] | 'job';
  /** The workload holds the patch for this change, whoever wrote it. */
  patched?: boolean;
  /** Nothing is left to write: no pod that stays is stale. */
  relieved?: boolean;
  /** It waits for its pause period to end. */
  resting?: boolean;
  /** Nothing has begun: it was written since it was read, or its controller is behind. */
  again?: boolean;
}

export interface MoveOptions {
  readings: Readings;
  /** Resolves to whether a write may be made now. Without it, the move only looks. */
  beforeWrite?: () => Promise<boolean>;
  /** Others wait for it, so it must be seen to stay up. */
  awaited: boolean;
  /** Takes how many pods are ready on the new values, of how many it wants. */
  onPods: (pods: { fresh: number; total: number }) => void;
  servedSince?: number;
}

const GONE: Move = { state: 'done', detail: 'it is gone' };
const NOT_NOW = { state: 'waiting', detail: 'it has not begun', again: true } as const;
const UNDONE =
  'another writer has restored its pod template, so its old pods remain; ' +
  'to restart it by eviction, annotate it lockstep/restart: evict';

export async function moveOnce(
  context: Context,
  known: Workload,
  pending: Pending,
  options: MoveOptions,
): Promise<Move> {
  const { client, record, settings, host } = context;
  const { object, pods = [] } = (await options.readings.of(known)) ?? {};
  if (!object || object.metadata.uid !== pending.uid || object.metadata.deletionTimestamp) return GONE;
  const stamp = stampOf(record.key, pending);
  if (isBatch(known)) return (await options.beforeWrite?.()) ? runAgain(context, object, stamp) : NOT_NOW;

  const workload = workloadsIn([object])[0] ?? known;
  const isStale = stalenessIn(workload, pending);
  const fresh = pods.filter((pod) => !isStopping(pod) && !isStale(pod) && isReady(pod)).length;
  options.onPods({ fresh, total: Math.max(fresh, wantedPods(object)) });
  const method = methodFor(object, pending);
  const patched = method !== 'evict' && (pending.patched || carriesStamp(object, stamp));
  const stale = pods.some((pod) => !isStopping(pod) && isStale(pod));
  const podless = pending.podless && pods.length === 0 && method !== 'evict' && !patched;
  const marks = templatePatch(workload, pending, stamp, settings);
  const patch = withPause(marks, object, settings.reloader.keys);
  const restart = {
    isStale,
    patch,
    method,
    steadyFor: options.awaited ? STEADY_FOR : 0,
    servedSince: options.servedSince,
  };

  if (!stale && !podless) return { ...(await advance(client, object, pods, restart)), patched, relieved: true };
  // A StatefulSet replaces nothing while a pod crashes, so that one is evicted.
  const stuck = object.kind === 'StatefulSet' && pods.some((pod) => isStale(pod) && isCrashing(pod));
  if (stuck && carriesStamp(object, stamp) && !host.dryRun && !host.isPaused()) {
    return { ...(await advance(client, object, pods, restart)), patched };
  }
  if (patched) return { ...awaitRollout(context, object, pods, restart, stamp), patched };
  if (!(await options.beforeWrite?.())) return NOT_NOW;
  // A paused or empty workload has no rollout to join, but whoever reads its template should see the change.
  const move =
    podless || (method === 'template' && isPaused(object))
      ? await patchOnly(context, object, restart)
      : await advance(client, object, pods, restart);
  const joined = method === 'evict' || isRolling(object) || move.state === 'failed';
  return { ...move, patched: move.did === 'template' || move.did === 'restartAt', again: !move.did && !joined };
}

/** It is never patched twice: that would fight the other writer, who may be a person rolling back. */
function awaitRollout(
  { settings }: Context,
  object: KubeObject,
  pods: KubeObject[],
  restart: Restart,
  stamp: string,
): Move {
  if (isPaused(object) && restart.method === 'template') {
    if (resumeAt(object, settings.reloader.keys) === undefined)
      return { state: 'failed', detail: 'its rollouts are paused' };
    return { state: 'waiting', detail: 'it is in its pause period', resting: true };
  }
  const kept = restart.method === 'template' ? carriesStamp(object, stamp) : at(object, 'spec', 'restartAt');
  return kept || isRolling(object)
    ? rolloutState(object, pods, restart.isStale, restart.servedSince)
    : { state: 'failed', detail: UNDONE };
}

async function patchOnly({ client }: Context, object: KubeObject, restart: Restart): Promise<Advance> {
  try {
    await patchFor(client, object, restart);
    return { state: 'waiting', detail: 'restarting', did: restart.method };
  } catch (error) {
    if (hasStatus(error, 404, 409)) return NOT_NOW;
    throw error;
  }
}

async function runAgain({ jobRuns }: Context, object: KubeObject, stamp: string): Promise<Move> {
  await (object.kind === 'Job' ? jobRuns.replace(object) : jobRuns.trigger(object, stamp));
  return { state: 'done', detail: 'a new Job runs', did: 'job' };
}
