// Temporary folders. Some hold keys, so those that a killed process has left are removed by the next.
import { lstatSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { harmlessly } from './errors.js';
import { stateOf, THIS_PROCESS } from './owner.js';

const NAME = /^lockstep-[a-z]+-(\d+\.[\da-f]{8}\.[\da-z]+)-\w{6}$/;
const HOUR = 3_600_000;
/** For another container's folder. No run needs one for nearly so long. */
const ABANDONED_AFTER = 24 * HOUR;
let nextSweep = 0;

/** A new folder that only this user can read. `purpose` is one word in lower case. */
export function temporaryFolder(purpose: string): string {
  if (Date.now() >= nextSweep) {
    nextSweep = Date.now() + HOUR;
    removeAbandonedFolders(tmpdir());
  }
  return realpathSync.native(mkdtempSync(join(tmpdir(), `lockstep-${purpose}-${THIS_PROCESS}-`)));
}

export function removeFolder(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true });
}

export async function withTemporaryFolder<Result>(
  purpose: string,
  use: (folder: string) => Promise<Result>,
): Promise<Result> {
  const folder = temporaryFolder(purpose);
  try {
    return await use(folder);
  } finally {
    await removeFolder(folder);
  }
}

export function removeAbandonedFolders(parent: string): void {
  for (const name of harmlessly(() => readdirSync(parent)) ?? []) {
    const owner = NAME.exec(name)?.[1];
    const folder = join(parent, name);
    if (owner) harmlessly(() => isAbandoned(folder, owner) && rmSync(folder, { recursive: true }));
  }
}

function isAbandoned(folder: string, owner: string): boolean {
  const stats = lstatSync(folder);
  // Another user could swap a part of their folder for a link while it is being removed.
  if (!stats.isDirectory() || stats.uid !== (process.getuid?.() ?? stats.uid)) return false;
  return stateOf(owner) === 'ended' || (owner !== THIS_PROCESS && Date.now() - stats.mtimeMs > ABANDONED_AFTER);
}
