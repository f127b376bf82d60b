import { judgePem, type PemFault } from '../pem/judge.js';
import { keysOf, valueOf } from '../workloads/values.js';
import type { Change } from './overlap/ensure.js';

/** Only the keys that changed are judged. The others are passed too, so that a certificate meets its key. */
export function bundleFaults({ source, keys, previous }: Change): PemFault[] {
  const inputs = keysOf(source).map((name) => ({
    name,
    content: valueOf(source, name) ?? '',
    previous: previous && valueOf(previous, name),
    changed: keys.includes(name),
  }));
  return judgePem(inputs).faults;
}
