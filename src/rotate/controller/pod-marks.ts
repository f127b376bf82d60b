import type { KubeObject } from '../../kube/objects.js';
import { numberAt, stringAt } from '../../system/shape.js';
import { readsKey } from '../../workloads/reads.js';
import type { Workload } from '../../workloads/workload.js';
import { containerStatuses, timeAt } from '../pods.js';
import type { Cause, Pending } from '../record/pending.js';
import { readsOfSource } from './tracked.js';

/** Names a pod and how often its containers have started, since each start reads the values again. */
export function markOf(pod: KubeObject): string {
  const starts = containerStatuses(pod).map(
    (status) => (numberAt(status, 'restartCount') ?? 0) + Number(startOf(status) !== undefined),
  );
  return `${pod.metadata.uid?.slice(0, 8)}.${starts.reduce((sum, count) => sum + count, 0)}`;
}

export function podOf(mark: string): string {
  return mark.slice(0, 8);
}

/** Whether every container that reads the changed keys has started since then. */
export function hasReadSince(pod: KubeObject, workload: Workload, causes: readonly Cause[], time: number): boolean {
  const readers = causes.flatMap((cause) =>
    readsOfSource(workload, cause)
      .filter((read) => cause.keys.some(([key]) => readsKey(read, key)))
      .map(({ container }) => container),
  );
  const all = causes.some(({ whole }) => whole);
  const statuses = containerStatuses(pod).filter((status) => all || readers.includes(stringAt(status, 'name') ?? ''));
  return statuses.length > 0 && statuses.every((status) => (startOf(status) ?? 0) >= time);
}

/** A pod that was there at the change stays stale until it goes, or until all its readers have started again. */
export function stalenessIn(workload: Workload, { pods, causes, changedAt }: Pending): (pod: KubeObject) => boolean {
  const marks = new Map(pods.map((mark) => [podOf(mark), mark]));
  return (pod) => {
    const mark = markOf(pod);
    const then = marks.get(podOf(mark));
    return then !== undefined && (then === mark || !hasReadSince(pod, workload, causes, changedAt));
  };
}

function startOf(status: unknown): number | undefined {
  return timeAt(status, 'state', 'running', 'startedAt') ?? timeAt(status, 'state', 'terminated', 'startedAt');
}
