import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { codeOf, harmlessly, InputError, messageOf } from '../system/errors.js';
import { stateOf, THIS_PROCESS } from '../system/owner.js';
import { removeFolder } from '../system/temporary.js';

export interface Slot {
  folder: string;
  /** Its last holder never released it, and may have left git running in it. */
  wasAbandoned: boolean;
  release: () => void;
}

const LOCKS = 'locks';
/** A released lock has this time, since setting one needs no room on the disk. */
const RELEASED = new Date(0);
const HEARTBEAT = 30_000;
const ABANDONED_AFTER = 30 * 60_000;

/**
 * A folder under `parent` that nobody else is using. Where another process holds one, the next is taken, so nobody waits
 * and runs that need several repositories cannot deadlock.
 */
export function takeSlot(parent: string): Slot {
  try {
    for (let number = 0; ; number++) {
      const slot = trySlot(join(parent, String(number)));
      if (slot) return slot;
    }
  } catch (error) {
    throw new InputError(`the cache folder cannot be written: ${messageOf(error)}`);
  }
}

/** Removes the slots under `parent` that nobody has taken for so many milliseconds. */
export async function removeUnusedSlots(parent: string, unusedFor: number): Promise<void> {
  for (const name of readdirSync(parent)) {
    const folder = join(parent, name);
    const locks = join(folder, LOCKS);
    if (Date.now() - statSync(existsSync(locks) ? locks : folder).mtimeMs < unusedFor) continue;
    const slot = trySlot(folder);
    if (!slot) continue;
    const ownLocks = readdirSync(locks);
    try {
      for (const part of readdirSync(folder)) if (part !== LOCKS) await removeFolder(join(folder, part));
    } finally {
      slot.release();
    }
    // Each step is refused if someone has begun to use the slot again.
    harmlessly(() => {
      for (const lock of ownLocks) rmSync(join(locks, lock));
      for (const empty of [locks, folder, parent]) rmdirSync(empty);
    });
  }
}

/** The highest-numbered file is the lock. Taking over creates the next number, which only one process can do. */
function trySlot(folder: string): Slot | undefined {
  const locks = join(folder, LOCKS);
  mkdirSync(locks, { recursive: true, mode: 0o700 });
  const latest = (): number => Math.max(0, ...readdirSync(locks).map(Number).filter(Number.isInteger));
  try {
    const last = latest();
    const [previous, file] = [join(locks, String(last)), join(locks, String(last + 1))];
    const state = last > 0 ? stateOfLock(previous) : 'free';
    if (state === 'held') return undefined;
    createLock(file);
    if (latest() !== last + 1) return undefined;
    if (last > 0) rmSync(previous);
    return { folder, wasAbandoned: state === 'abandoned', release: hold(file) };
  } catch (error) {
    if (codeOf(error) === 'EEXIST' || codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

function createLock(file: string): void {
  try {
    writeFileSync(file, THIS_PROCESS, { flag: 'wx' });
  } catch (error) {
    // A full disk leaves an empty file, which would pass for a lock that is being written.
    if (codeOf(error) !== 'EEXIST') rmSync(file, { force: true });
    throw error;
  }
}

function hold(file: string): () => void {
  const stamp = (time: Date): void => harmlessly(() => utimesSync(file, time, time));
  const heartbeat = setInterval(() => stamp(new Date()), HEARTBEAT).unref();
  return () => {
    clearInterval(heartbeat);
    stamp(RELEASED);
  };
}

function stateOfLock(file: string): 'free' | 'held' | 'abandoned' {
  const { mtimeMs } = statSync(file);
  if (mtimeMs === RELEASED.getTime()) return 'free';
  const isSilent = Date.now() - mtimeMs > ABANDONED_AFTER;
  return isSilent || stateOf(readFileSync(file, 'utf8')) === 'ended' ? 'abandoned' : 'held';
}
