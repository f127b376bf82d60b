import type { KubeObject } from '../../kube/objects.js';
import { groupBy } from '../../system/collections.js';
import type { Workload } from '../../workloads/workload.js';
import { type Reading, readingsOf, readsOfPod } from '../stale/judge.js';
import { isOf, type Observation, ownerId } from './observe.js';

export interface Choices {
  /** Restart readers whose verdict is unknown too. */
  includeUnknown?: boolean;
  skipBundleCheck?: boolean;
  /** `--from-stdin`: only this key counts, and these readings (`readingId`) were made before it was written. */
  written?: { key: string; before: ReadonlySet<string>; previous: KubeObject };
}

/** A workload that reads the source. */
export interface Reader {
  workload: Workload;
  pods: KubeObject[];
  readings: Reading[];
}

export function readingId({ pod, subject, readAt }: Reading): string {
  return `${pod.metadata.uid} ${subject.container} ${readAt}`;
}

/** What a pod has read of the source that is being rotated. */
export function judgePod(pod: KubeObject, observation: Observation, { written }: Choices): Reading[] {
  const reads = readsOfPod(pod).filter((read) => isOf(read, observation.target));
  const readings = readingsOf(pod, observation, reads);
  if (!written) return readings;
  return readings
    .filter(({ key }) => key === written.key)
    .map((reading) =>
      written.before.has(readingId(reading))
        ? { ...reading, verdict: 'stale', basis: 'proven', doubt: undefined }
        : reading,
    );
}

export function readersIn(workloads: readonly Workload[], observation: Observation, choices: Choices): Reader[] {
  const podsById = groupBy(observation.pods, ownerId);
  return workloads.flatMap((workload) => {
    const pods = podsById.get(workload.id) ?? [];
    const readings = pods.flatMap((pod) => judgePod(pod, observation, choices));
    const reads = readings.length > 0 || workload.reads.some((read) => isOf(read, observation.target));
    return reads ? [{ workload, pods, readings }] : [];
  });
}
