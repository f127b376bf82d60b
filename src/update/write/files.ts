// Writes several files so that each is always whole, and a failure leaves all of them as they were.
import { randomBytes } from 'node:crypto';
import {
  closeSync,
  existsSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf, InputError, messageOf } from '../../system/errors.js';

export interface FileWrite {
  /** Absolute, with no symbolic link in it. */
  path: string;
  /** What errors call it. */
  name: string;
  /** What the file held when the edit was planned. Undefined: there was no such file. */
  before: Buffer | undefined;
  after: Buffer | undefined;
}

/** @throws InputError with the file that could not be written, or that someone changed since it was read */
export function writeAll(writes: readonly FileWrite[]): void {
  const leftovers: string[] = [];
  const done: FileWrite[] = [];
  try {
    const staged = writes.map((write) => ({ write, temporary: naming(write, () => stage(write, leftovers)) }));
    for (const write of writes) naming(write, () => requireUnchanged(write));
    for (const { write, temporary } of staged) {
      naming(write, () => (temporary ? renameSync(temporary, write.path) : rmSync(write.path)));
      done.push(write);
    }
  } catch (error) {
    if (done.length > 0) writeAll(reversed(done));
    for (const path of leftovers) rmSync(path, { force: true, recursive: true });
    throw error;
  }
}

/** The writes that undo these. */
function reversed(writes: readonly FileWrite[]): FileWrite[] {
  return writes.map((write) => ({ ...write, before: write.after, after: write.before }));
}

function stage({ path, before, after }: FileWrite, leftovers: string[]): string | undefined {
  if (!after) return undefined;
  const newFolder = mkdirSync(dirname(path), { recursive: true });
  // No tool takes this name for a manifest, should a crash leave it behind.
  const temporary = join(dirname(path), `.lockstep-${randomBytes(6).toString('hex')}.tmp`);
  leftovers.push(newFolder ?? temporary);
  const descriptor = openSync(temporary, 'wx');
  try {
    if (before) {
      const { mode, uid, gid } = statSync(path);
      if (process.getuid?.() === 0) fchownSync(descriptor, uid, gid);
      fchmodSync(descriptor, mode & 0o7777);
    }
    writeFileSync(descriptor, after);
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
  return temporary;
}

function requireUnchanged({ path, before }: FileWrite): void {
  const same = existsSync(path) ? before?.equals(readFileSync(path)) : before === undefined;
  if (!same) throw new Error('someone changed it while the update was planned');
}

const CAUSES: Record<string, string> = {
  EACCES: 'no permission to write there',
  EROFS: 'the file system is read-only',
  ENOSPC: 'the disk is full',
};

function naming<Result>({ name }: FileWrite, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw new InputError(CAUSES[codeOf(error) ?? ''] ?? messageOf(error), { file: name });
  }
}
