import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const FLAGS = [
  '--no-opt',
  '--no-maglev',
  '--no-sparkplug',
  '--optimize-for-size',
  '--semi-space-growth-factor=1',
  '--expose-gc',
];
const AFTER_THE_SIGNAL = 50;
const WHILE_IDLE = 600_000;

/**
 * A watcher idles for months beside every replica. V8's compilers would cost it megabytes and gain it nothing, and V8
 * lets 7 MB of old bundles pile up before it collects them. Gives a function that asks for a collection.
 */
export function keepSmall(): () => void {
  for (const flag of FLAGS) setFlagsFromString(flag);
  const collect = runInNewContext('gc') as () => void;
  setInterval(collect, WHILE_IDLE).unref();
  return () => void setTimeout(collect, AFTER_THE_SIGNAL).unref();
}
