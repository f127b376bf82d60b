import type { KubeObject } from '../kube/objects.js';
import { at, listAt, numberAt, stringAt } from '../system/shape.js';
import { counted } from '../system/words.js';
import { containerStatuses, isReady, isStopping, timeAt } from './pods.js';

export interface RolloutState {
  state: 'done' | 'waiting' | 'failed';
  /** What it waits for, or why it failed. It never quotes a container's own words, which may hold a value. */
  detail: string;
}

/** A container may well crash once or twice while something that it needs comes up. */
const CRASHES_THAT_FAIL = 3;

/**
 * Whether a workload runs only ready pods that are not old, and the old ones are gone. `pods` come from `podsOf`.
 * A crash or a passed deadline from before `since` is no failure: its cause may have been mended meanwhile.
 */
export function rolloutState(
  object: KubeObject,
  pods: readonly KubeObject[],
  isOld: (pod: KubeObject) => boolean,
  since = 0,
): RolloutState {
  if (!isObserved(object)) return { state: 'waiting', detail: 'its controller has not seen the change yet' };
  const current = pods.filter((pod) => !isOld(pod) && !isStopping(pod));
  const old = pods.length - current.length;
  const ready = current.filter(isReady).length;
  const wanted = wantedPods(object);
  if (old === 0 && ready >= wanted && hasSettled(object))
    return { state: 'done', detail: `${counted(ready, 'pod')} ready` };

  const troubles = current.filter((pod) => !isReady(pod)).flatMap((pod) => troublesOf(pod, since));
  const failure = troubles.find(({ fatal }) => fatal)?.text ?? reportedFailure(object, since);
  if (failure) return { state: 'failed', detail: failure };
  const parts = [
    `${ready} of ${counted(wanted, 'new pod')} ready`,
    old > 0 && `${counted(old, 'old pod')} left`,
    troubles[0]?.text,
  ];
  return { state: 'waiting', detail: parts.filter(Boolean).join(', ') };
}

export function wantedPods(object: KubeObject): number {
  if (object.kind === 'DaemonSet') return numberAt(object, 'status', 'desiredNumberScheduled') ?? 0;
  return numberAt(object, 'spec', 'replicas') ?? 1;
}

export function isObserved(object: KubeObject): boolean {
  // A Rollout's is text, and was once a hash. Its restart shows in its pods.
  return (
    object.kind === 'Rollout' ||
    (numberAt(object, 'status', 'observedGeneration') ?? 0) >= (object.metadata.generation ?? 0)
  );
}

/** Whether the workload's controller still has pods of an earlier template to replace. */
export function isRolling(object: KubeObject): boolean {
  const count = (field: string): number => numberAt(object, 'status', field) ?? 0;
  if (!isObserved(object)) return true;
  if (object.kind === 'DaemonSet') return count('updatedNumberScheduled') < count('currentNumberScheduled');
  return count('updatedReplicas') < count('replicas');
}

/** Whether the workload's controller replaces every pod when the template changes. */
export function rollsByItself(object: KubeObject): boolean {
  const strategy = at(object, 'spec', 'updateStrategy');
  const held = at(strategy, 'type') === 'OnDelete' || Boolean(numberAt(strategy, 'rollingUpdate', 'partition'));
  return ['Deployment', 'StatefulSet', 'DaemonSet'].includes(object.kind) && !held;
}

function hasSettled(object: KubeObject): boolean {
  if (rollsByItself(object) && at(object, 'spec', 'paused') !== true && isRolling(object)) return false;
  // A pod is ready before it is available, where the workload has `minReadySeconds`.
  const available = numberAt(object, 'status', object.kind === 'DaemonSet' ? 'numberAvailable' : 'availableReplicas');
  return !numberAt(object, 'spec', 'minReadySeconds') || (available ?? 0) >= wantedPods(object);
}

function reportedFailure(object: KubeObject, since: number): string | undefined {
  if (object.kind === 'Rollout') return at(object, 'status', 'phase') === 'Degraded' ? 'it is degraded' : undefined;
  const late = listAt(object, 'status', 'conditions').some(
    (one) => at(one, 'reason') === 'ProgressDeadlineExceeded' && (timeAt(one, 'lastUpdateTime') ?? since) >= since,
  );
  return late ? 'its rollout passed its progress deadline' : undefined;
}

export function isCrashing(pod: KubeObject): boolean {
  return !isReady(pod) && troublesOf(pod).some(({ fatal }) => fatal);
}

function troublesOf(pod: KubeObject, since = 0): { text: string; fatal: boolean }[] {
  const name = `pod ${pod.metadata.name}`;
  if (listAt(pod, 'status', 'conditions').some((one) => at(one, 'reason') === 'Unschedulable')) {
    return [{ text: `${name} fits on no node`, fatal: false }];
  }
  return containerStatuses(pod).flatMap((status) => {
    const container = `container ${stringAt(status, 'name')} of ${name}`;
    const reason = stringAt(status, 'state', 'waiting', 'reason') ?? '';
    const lastRun = at(status, reason ? 'lastState' : 'state', 'terminated');
    const exit = numberAt(lastRun, 'exitCode');
    if (reason === 'CrashLoopBackOff' || (!reason && exit)) {
      const crashes = (numberAt(status, 'restartCount') ?? 0) + 1;
      const text = `${container} has ended ${counted(crashes, 'time')}${exit === undefined ? '' : `, last with status ${exit}`}`;
      return [{ text, fatal: crashes >= CRASHES_THAT_FAIL && (timeAt(lastRun, 'startedAt') ?? since) >= since }];
    }
    return /Err|BackOff|Invalid/.test(reason) ? [{ text: `${container} is in ${reason}`, fatal: false }] : [];
  });
}
