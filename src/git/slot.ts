import {
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { codeOf, InputError, messageOf } from '../system/errors.js';

export interface Slot {
  folder: string;
  release: () => void;
}

const FREE = 'free';
const HEARTBEAT = 30_000;
const ABANDONED_AFTER = 30 * 60_000;
const held = new Set<string>();

/**
 * A folder under `parent` that nobody else is using. Where another process holds one, the next is taken, so nobody waits
 * and runs that need several repositories cannot deadlock.
 */
export function takeSlot(parent: string): Slot {
  try {
    for (let number = 0; ; number++) {
      const folder = join(parent, String(number));
      const release = tryLock(join(folder, 'locks'));
      if (release) return { folder, release };
    }
  } catch (error) {
    throw new InputError(`the cache folder cannot be written: ${messageOf(error)}`);
  }
}

/** The highest-numbered file is the lock. Taking over creates the next number, which only one process can do. */
function tryLock(folder: string): (() => void) | undefined {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const latest = (): number => Math.max(0, ...readdirSync(folder).map(Number).filter(Number.isInteger));
  const last = latest();
  const [previous, file] = [join(folder, String(last)), join(folder, String(last + 1))];
  try {
    if (last > 0 && isHeld(previous)) return undefined;
    writeFileSync(file, `${process.pid} ${processSpace()}`, { flag: 'wx' });
  } catch (error) {
    if (codeOf(error) === 'EEXIST' || codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
  if (latest() !== last + 1) return undefined;
  rmSync(previous, { force: true });
  held.add(file);
  const heartbeat = setInterval(() => unlessRemoved(() => utimesSync(file, new Date(), new Date())), HEARTBEAT).unref();
  return () => {
    clearInterval(heartbeat);
    held.delete(file);
    unlessRemoved(() => writeFileSync(file, FREE));
  };
}

function isHeld(file: string): boolean {
  const text = readFileSync(file, 'utf8');
  if (text === FREE || Date.now() - statSync(file).mtimeMs > ABANDONED_AFTER) return false;
  const [pid, space] = text.split(' ');
  if (space !== processSpace()) return true;
  if (Number(pid) === process.pid) return held.has(file);
  try {
    return process.kill(Number(pid), 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

/** Where a process ID means something: containers can share a folder and a host name, but not their processes. */
function processSpace(): string {
  return `${hostname()}/${unlessRemoved(() => readlinkSync('/proc/self/ns/pid')) ?? ''}`;
}

function unlessRemoved<Result>(act: () => Result): Result | undefined {
  try {
    return act();
  } catch {
    return undefined;
  }
}
