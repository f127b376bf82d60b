import type { KubeObject } from '../kube/objects.js';
import { at, listAt } from '../system/shape.js';
import { timeAt } from './pods.js';

/** Times are whole seconds from two clocks, and the kubelet learns of a change a moment late. */
export const NEAR_TIE = 2000;
/** From a whole second to the first that is not a near tie with it. */
export const CLEAR = NEAR_TIE + 1000;

export interface Estimate {
  /** Milliseconds. */
  at: number;
  /** False if a writer left no time, so that the value may be newer still. */
  complete: boolean;
}

/** When a key last changed, as far as `managedFields` show. A writer has one time for all the fields that it owns. */
export function estimateChange(source: KubeObject, key: string): Estimate {
  const timesOfOwners = (...fields: string[]): (number | undefined)[] =>
    listAt(source, 'metadata', 'managedFields')
      .filter((entry) => fields.some((field) => at(entry, 'fieldsV1', `f:${field}`, `f:${key}`)))
      .map((entry) => timeAt(entry, 'time'));
  const [stored, applied] = [timesOfOwners('data', 'binaryData'), timesOfOwners('stringData')];
  const known = (times: (number | undefined)[]): number[] => times.filter((time) => time !== undefined);
  // A change takes a stored field from all its other owners, so the value is as old as the earliest of them.
  // That does not hold for `stringData`, which is never stored.
  const earliest = known(stored).sort((a, b) => a - b)[0] ?? 0;
  const owners = [...stored, ...applied];
  return {
    at: Math.max(timeAt(source, 'metadata', 'creationTimestamp') ?? 0, earliest, ...known(applied)),
    complete: owners.length > 0 && !owners.includes(undefined),
  };
}
