import { lstatSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf } from '../system/errors.js';

export interface Resolved {
  /** Without symbolic links, and without the root. */
  path: string;
  stats: Stats;
}

const MAX_LINKS = 40;

/**
 * Follows a path as a process whose root is `root` would. The kernel cannot do it: beneath /proc/PID/root it follows
 * an absolute link into our own file system. `through` hears of each entry whose replacement would change the result.
 * Undefined if there is no such file.
 */
export function resolveIn(
  root: string,
  path: string,
  through: (folder: string, entry: string, link?: Stats) => void,
): Resolved | undefined {
  const rest = partsOf(path);
  let here = '/';
  let links = 0;
  for (let part = rest.shift(); part !== undefined; part = rest.shift()) {
    const next = part === '..' ? dirname(here) : join(here, part);
    const stats = statsOf(root + next);
    if (!stats || stats.isSymbolicLink() || rest.length === 0) through(here, part, stats);
    if (!stats) return undefined;
    if (stats.isSymbolicLink()) {
      if (++links > MAX_LINKS) throw new Error('its symbolic links form a loop');
      const target = readlinkSync(root + next);
      if (target.startsWith('/')) here = '/';
      rest.unshift(...partsOf(target));
    } else {
      here = next;
    }
  }
  const stats = statsOf(root + here);
  return stats && { path: here, stats };
}

function partsOf(path: string): string[] {
  return path.split('/').filter((part) => part !== '' && part !== '.');
}

function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}
