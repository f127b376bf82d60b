import { readFileSync } from 'node:fs';
import type { Place } from './snapshot.js';

// A subPath mount is bound to one of the kubelet's dated folders, which a later update does not touch.
const DATED_FOLDER = /\/\.\.\d{4}_\d\d_\d\d_/;

/** The subPath mounts of ConfigMaps, Secrets and projected volumes that hold a watched path or lie within it. */
export function frozenMounts({ root, path }: Place): string[] {
  let table: string;
  try {
    table = readFileSync(root ? root.replace(/root$/, 'mountinfo') : '/proc/self/mountinfo', 'utf8');
  } catch {
    return [];
  }
  return table.split('\n').flatMap((line) => {
    const [, , , source = '', escaped = ''] = line.split(' ');
    const point = escaped.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
    const related = `${path}/`.startsWith(`${point}/`) || point.startsWith(`${path}/`);
    return related && DATED_FOLDER.test(source) ? [point] : [];
  });
}
