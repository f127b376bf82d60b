import type { KubeObject } from '../../kube/objects.js';
import { compileRegexp } from '../../patterns/regexp.js';
import type { ReloaderOptions } from '../../workloads/opt-in-reloader.js';
import type { Cover, OptIn } from '../../workloads/opt-in-types.js';
import { readOptIn } from '../../workloads/opt-in.js';
import type { Read } from '../../workloads/reads.js';
import { referencedId, type Workload, workloadId, workloadsIn } from '../../workloads/workload.js';
import { controllerOf } from '../pods.js';
import type { SourceAddress, SourceView } from './sources.js';

/** What is kept of a workload. A Rollout that borrows its template has no `workload` until that is looked up. */
export interface Kept {
  object: KubeObject;
  optIn: OptIn;
  workload?: Workload;
}

export interface Tracked extends Workload {
  optIn: OptIn;
  /** The id of the Rollout that borrows its template. */
  lendsTo?: string;
}

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function keepWorkload(full: KubeObject, options: ReloaderOptions): Kept | undefined {
  const { name, namespace, uid, generation, resourceVersion, creationTimestamp, labels, ownerReferences } =
    full.metadata;
  // Whatever owns a Job, a CronJob for example, decides when it runs.
  if (full.metadata.deletionTimestamp || (full.kind === 'Job' && controllerOf(full))) return undefined;
  const annotations = Object.fromEntries(
    Object.entries(full.metadata.annotations ?? {}).filter(([key]) => key !== LAST_APPLIED),
  );
  const identity = { name, namespace, uid, generation, resourceVersion, creationTimestamp };
  const metadata = { ...identity, labels, annotations, ownerReferences };
  const object = { apiVersion: full.apiVersion, kind: full.kind, metadata, spec: full.spec };
  return { object, optIn: readOptIn(object, options, compileRegexp), workload: workloadsIn([object])[0] };
}

/** The workloads of one namespace. */
export function resolveWorkloads(kept: readonly Kept[]): Tracked[] {
  const tracked = new Map<string, Tracked>();
  for (const { workload, optIn } of kept) if (workload) tracked.set(workload.id, { ...workload, optIn });
  for (const { object, workload, optIn } of kept) {
    const lender = workload ? undefined : tracked.get(referencedId(object) ?? '');
    if (!lender) continue;
    lender.lendsTo = workloadId(object);
    tracked.set(lender.lendsTo, { id: lender.lendsTo, object, template: lender.template, reads: lender.reads, optIn });
  }
  return [...tracked.values()];
}

export function readsOfSource({ object, reads }: Workload, { kind, namespace, name }: SourceAddress): Read[] {
  if (namespace !== object.metadata.namespace) return [];
  return reads.filter(({ source }) => source.kind === kind && source.name === name);
}

export function coverOf(workload: Tracked, source: SourceAddress | SourceView): Cover | undefined {
  return workload.optIn.covers(source, readsOfSource(workload, source).length > 0);
}

/** Whether a change makes it run again, where others restart. */
export function isBatch({ object }: Workload): boolean {
  return object.kind === 'Job' || object.kind === 'CronJob';
}
