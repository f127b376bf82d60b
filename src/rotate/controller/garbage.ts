import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { KubeObject } from '../../kube/objects.js';
import { fieldsAt } from '../../system/shape.js';

const BYTES_BETWEEN_COLLECTIONS = 2 * 1024 * 1024;
let collect: ((options: { type: 'minor' }) => void) | undefined;
let bytes = 0;

/** Wraps a function that drops the values of each object that it is given, and frees them in good time. */
export function collectingGarbage<Kept>(keep: (object: KubeObject) => Kept): (object: KubeObject) => Kept {
  return (object) => {
    for (const field of ['data', 'binaryData']) {
      for (const value of Object.values(fieldsAt(object, field))) bytes += String(value).length;
    }
    if (bytes >= BYTES_BETWEEN_COLLECTIONS) {
      bytes = 0;
      setImmediate(collectNow);
    }
    return keep(object);
  };
}

function collectNow(): void {
  if (process.env.GCX === 'off') return;
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc') as NonNullable<typeof collect>;
  }
  if (process.env.GCX === 'major') (collect as () => void)();
  else collect({ type: 'minor' });
}
