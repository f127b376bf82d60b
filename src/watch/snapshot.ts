import { createHash } from 'node:crypto';
import { closeSync, lstatSync, openSync, readdirSync, readFileSync, readSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../system/errors.js';
import { unreadable } from '../system/text-file.js';
import { type Resolved, resolveIn } from './resolve.js';

/** An absolute path to watch, and the root beneath which it lies: empty, or /proc/PID/root. */
export interface Place {
  path: string;
  root: string;
}

export interface FileState {
  digest: string;
  /** What validation needs: all of a file that has PEM, the start of any other, nothing of a huge one. */
  sample?: Buffer;
  /** While this is equal the file need not be read again. A file that was just written has none. */
  stamp?: string;
}

export interface Snapshot {
  files: Map<string, FileState>;
  /** Where file events matter: the entries of each folder, or all of them. */
  folders: Map<string, Set<string> | 'all'>;
  /** Why some files could not be read. These keep their earlier state. */
  problems: string[];
  /** No later than this, by the file system's clock, the content came to be what it is. */
  touchedAt: number;
}

const MAX_ENTRIES = 10_000;
const MAX_VALIDATED_BYTES = 16 * 2 ** 20;
const COARSEST_CLOCK = 2000;
// The kubelet's own entries, and what editors leave beside a file.
const NOT_CONTENT = /^\.\.|^\.#|^#.*#$|~$|^\..*\.sw[a-px]$/;
const chunk = Buffer.allocUnsafe(65_536);

export function takeSnapshot(places: readonly Place[], earlier?: Snapshot): Snapshot {
  const reader = new Reader(earlier?.files ?? new Map<string, FileState>());
  for (const { root, path } of places) reader.visit(root, path, path, []);
  return reader.snapshot;
}

/** The files that were added, changed or removed. */
export function differences({ files: before }: Snapshot, { files: after }: Snapshot): string[] {
  const names = new Set([...before.keys(), ...after.keys()]);
  return [...names].filter((name) => before.get(name)?.digest !== after.get(name)?.digest).sort();
}

class Reader {
  readonly snapshot: Snapshot = { files: new Map(), folders: new Map(), problems: [], touchedAt: 0 };
  private entries = 0;

  constructor(private readonly earlier: Map<string, FileState>) {}

  visit(root: string, name: string, path: string, above: readonly string[]): void {
    try {
      const found = resolveIn(root, path, (folder, entry, stats) => this.pass(root + folder, entry, stats));
      if (found?.stats.isFile()) this.snapshot.files.set(name, stateOf(root, found, this.earlier.get(name)));
      else if (found?.stats.isDirectory() && !above.includes(found.path)) this.list(root, name, found.path, above);
    } catch (error) {
      if (error instanceof InputError) throw error;
      this.snapshot.problems.push(unreadable(name, error).message);
      for (const [known, state] of this.earlier) {
        if (known === name || known.startsWith(`${name}/`)) this.snapshot.files.set(known, state);
      }
    }
  }

  private list(root: string, name: string, path: string, above: readonly string[]): void {
    this.snapshot.folders.set(root + path, 'all');
    const entries = readdirSync(root + path).filter((entry) => !NOT_CONTENT.test(entry));
    if ((this.entries += entries.length) > MAX_ENTRIES) {
      throw new InputError(`the watched folders hold more than the limit of ${MAX_ENTRIES} entries`, { file: name });
    }
    for (const entry of entries) this.visit(root, join(name, entry), join(path, entry), [...above, path]);
  }

  private pass(folder: string, entry: string, stats?: Stats): void {
    const { folders, touchedAt } = this.snapshot;
    const entries = folders.get(folder) ?? new Set();
    if (entries !== 'all') folders.set(folder, entries.add(entry));
    this.snapshot.touchedAt = Math.max(touchedAt, (stats ?? lstatSync(folder)).ctimeMs);
  }
}

function stateOf(root: string, { path, stats }: Resolved, earlier?: FileState): FileState {
  const settled = Date.now() - stats.ctimeMs > COARSEST_CLOCK;
  const stamp = settled ? [stats.dev, stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join() : undefined;
  if (stamp && stamp === earlier?.stamp) return earlier;
  const digest = digestOf(root + path);
  if (digest === earlier?.digest) return { ...earlier, stamp };
  if (stats.size > MAX_VALIDATED_BYTES) return { digest, stamp };
  const content = readFileSync(root + path);
  const sample = content.includes('-----BEGIN ') ? content : Buffer.from(content.subarray(0, 256));
  return { digest: createHash('sha256').update(content).digest('hex'), sample, stamp };
}

function digestOf(path: string): string {
  const hash = createHash('sha256');
  const descriptor = openSync(path, 'r');
  try {
    for (let length; (length = readSync(descriptor, chunk)) > 0;) hash.update(chunk.subarray(0, length));
    return hash.digest('hex');
  } finally {
    closeSync(descriptor);
  }
}
