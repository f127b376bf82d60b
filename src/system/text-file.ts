import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { codeOf, InputError, messageOf } from './errors.js';

export const MAX_FILE_BYTES = 64 * 2 ** 20;

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be' | 'latin1';

/** A file's text without its byte order mark, and what `encodeText` needs to give the same bytes back. */
export interface TextFile {
  text: string;
  encoding: Encoding;
  bom: boolean;
}

const CAUSES: Record<string, string> = {
  ENOENT: 'no such file or folder',
  ENOTDIR: 'no such file or folder',
  EACCES: 'no permission to read it',
  EISDIR: 'it is a folder, not a file',
  ELOOP: 'its symbolic links form a loop',
};

export function unreadable(file: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  return new InputError(CAUSES[codeOf(error) ?? ''] ?? messageOf(error), { file });
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function tooLarge(file: string): InputError {
  return new InputError(`it is larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`, { file });
}

/** Reads a file or a pipe. `name` is what errors call it. */
export function readTextFile(path: string, name = path): TextFile {
  try {
    return decodeText(readBytes(path, name), name);
  } catch (error) {
    throw unreadable(name, error);
  }
}

function readBytes(path: string, name: string): Buffer {
  const { size } = statSync(path);
  if (size > MAX_FILE_BYTES) throw tooLarge(name);
  const descriptor = openSync(path, 'r');
  try {
    // A pipe has no size, so the limit is also counted while reading.
    const chunks: Buffer[] = [];
    for (let total = 0; total <= MAX_FILE_BYTES;) {
      const chunk = Buffer.allocUnsafe(total < size ? size - total : 16384);
      const length = readSync(descriptor, chunk);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, length));
      total += length;
    }
    throw tooLarge(name);
  } finally {
    closeSync(descriptor);
  }
}

export function decodeText(bytes: Buffer, name: string): TextFile {
  const encoding = encodingOf(bytes);
  try {
    const text = new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(bytes);
    const bom = text.startsWith('\uFEFF');
    return { text: bom ? text.slice(1) : text, encoding, bom };
  } catch {
    if (encoding !== 'utf-8') throw new InputError('it starts as UTF-16 but is cut off or damaged', { file: name });
    // A Windows code page. Latin-1 keeps every byte, and all that Lockstep interprets is ASCII.
    return { text: bytes.toString('latin1'), encoding: 'latin1', bom: false };
  }
}

function encodingOf([first, second]: Buffer): Encoding {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  return 'utf-8';
}

export function encodeText({ text, encoding, bom }: TextFile): Buffer {
  const whole = bom ? `\uFEFF${text}` : text;
  return encoding === 'utf-16be' ? Buffer.from(whole, 'utf16le').swap16() : Buffer.from(whole, encoding);
}
