import { at, listAt, numberAt, stringAt } from '../../system/shape.js';
import type { Cover } from '../../workloads/opt-in-types.js';

/** The keys of one source that changed under a workload. */
export interface Cause extends Cover {
  kind: string;
  namespace: string;
  name: string;
  /** The digests before the first change and after the last. */
  keys: [name: string, from: string, to: string][];
}

/** A restart that is owed, from the change until the workload runs only ready pods on the new values. */
export interface Pending {
  /** The workload's. */
  uid: string;
  causes: Cause[];
  /** Marks of the pods that may hold an old value. */
  pods: string[];
  /** Marks of the pods that held the values from before the first change. */
  original: string[];
  /** The workload had no pods to judge by. */
  podless?: boolean;
  /** When the controller saw the first change that no restart has begun for, and the last. */
  first: number;
  last: number;
  /** The last change was made no later than this. */
  changedAt: number;
  /** The last write for it, or when someone else's rollout was joined. */
  startedAt?: number;
  /** The workload was patched for the last change. */
  patched?: boolean;
  /** One of its pods was evicted for the last change. */
  evicting?: boolean;
  /** Restarts in a row that a further change has overtaken. */
  overtaken: number;
}

export function pendingId({
  kind,
  metadata,
}: {
  kind: string;
  metadata: { namespace?: string; name: string };
}): string {
  return `${metadata.namespace}/${kind}/${metadata.name}`;
}

export function isPending(value: unknown): value is Pending {
  const isCause = (cause: unknown): boolean =>
    ['kind', 'namespace', 'name', 'tool'].every((field) => stringAt(cause, field) !== undefined) &&
    Array.isArray(at(cause, 'keys')) &&
    listAt(cause, 'keys').every((key) => stringAt(key, 2) !== undefined);
  return (
    stringAt(value, 'uid') !== undefined &&
    ['first', 'last', 'changedAt', 'overtaken'].every((field) => numberAt(value, field) !== undefined) &&
    ['causes', 'pods', 'original'].every((field) => Array.isArray(at(value, field))) &&
    listAt(value, 'causes').every(isCause) &&
    [...listAt(value, 'pods'), ...listAt(value, 'original')].every((mark) => typeof mark === 'string')
  );
}
