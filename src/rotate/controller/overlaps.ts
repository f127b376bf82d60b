import type { KubeObject } from '../../kube/objects.js';
import { InputError } from '../../system/errors.js';
import type { Workload } from '../../workloads/workload.js';
import { overlapsFor } from '../overlap/ensure.js';
import type { Cause } from '../record/pending.js';
import { resourceOf } from './sources.js';
import type { ClusterView } from './view.js';

/** The change as the overlap's rules need it, which look only at the names of keys. */
export function changeOf(view: ClusterView, cause: Cause): { source: KubeObject; keys: string[] } {
  const { kind, namespace, name } = cause;
  const data = Object.fromEntries([...(view.source(cause)?.digests.keys() ?? [])].map((key) => [key, '']));
  return {
    source: { apiVersion: 'v1', kind, metadata: { namespace, name }, data },
    keys: cause.keys.map(([key]) => key),
  };
}

/** @throws InputError for annotations that cannot work */
export function overlappedCauses(view: ClusterView, workload: Workload, causes: readonly Cause[]): Cause[] {
  const own = causes.filter((cause) => cause.namespace === workload.object.metadata.namespace && resourceOf(cause));
  return own.filter((cause) => overlapsFor(workload, changeOf(view, cause)));
}

export function overlapsAny(view: ClusterView, workload: Workload, causes: readonly Cause[]): boolean {
  try {
    return overlappedCauses(view, workload, causes).length > 0;
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}
