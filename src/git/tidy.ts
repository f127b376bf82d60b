import { readdirSync, rmSync } from 'node:fs';
import { basename, join, sep } from 'node:path';
import type { Git } from './command.js';

/** Each takes a block of the disk, and about a fiftieth of that in a pack. */
const MAX_LOOSE_OBJECTS = 256;

/** Upkeep of a kept clone that nobody else is using. */
export async function tidy(git: Git, folder: string): Promise<void> {
  const inGit = readdirSync(join(folder, 'git'), { recursive: true, encoding: 'utf8' });
  const paths = ['index.lock', ...inGit.map((name) => `git/${name.replaceAll(sep, '/')}`)];
  for (const path of paths.filter(isLeftover)) rmSync(join(folder, path), { force: true, recursive: true });
  // Git's own upkeep follows only a fetch, and a clone whose branch nobody else writes never fetches.
  if (paths.filter((path) => /^git\/objects\/[\da-f]{2}\//.test(path)).length > MAX_LOOSE_OBJECTS)
    await git.attempt(['repack', '-d', '-n', '--quiet', '--geometric=2', '--no-write-bitmap-index']);
}

/** A lock file or an unfinished object, from a crash or a full disk. */
function isLeftover(path: string): boolean {
  return path.endsWith('.lock') || (path.startsWith('git/objects/') && /^(tmp_|\.tmp-)/.test(basename(path)));
}
