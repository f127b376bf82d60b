import { lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, posix, relative, resolve, sep } from 'node:path';
import { remember } from '../system/collections.js';
import { codeOf, InputError } from '../system/errors.js';
import { MAX_FILE_BYTES, readTextFile, type TextFile, tooLarge, unreadable } from '../system/text-file.js';
import type { YamlDocument } from '../yaml/nodes.js';
import { parseYaml } from '../yaml/parse.js';

export interface TreeOptions {
  /** What stands before a path in messages and locations. Without it, the root as it was given. */
  label?: string;
  /** The commit, or the chart's version. */
  revision?: string;
  /** Set for a packaged chart, whose files nobody can edit. */
  packaged?: boolean;
}

const MAX_LINKS = 40;

/**
 * The files of one repository at one revision. Paths count from its root, with `/`, and the root is `.`.
 * No path or symbolic link can leave it or enter `.git`. What it reads is cached, so make a new one after a write.
 */
export class SourceTree {
  /** The absolute, real path on disk. */
  readonly root: string;
  private readonly realPaths = new Map<string, string>();
  private readonly parsed = new Map<string, YamlDocument[]>();
  private edits: ReadonlyMap<string, string> = new Map();
  private unedited?: SourceTree;

  constructor(
    readonly folder: string,
    readonly options: TreeOptions = {},
  ) {
    try {
      this.root = realpathSync(folder);
    } catch (error) {
      throw unreadable(folder, error);
    }
  }

  /** The same files with these texts in place of theirs, or beside them. Nothing is written. */
  withEdits(edits: ReadonlyMap<string, string>): SourceTree {
    const tree = new SourceTree(this.folder, this.options);
    tree.unedited = this;
    tree.edits = new Map([...this.edits, ...[...edits].map(([path, text]) => [this.real(path), text] as const)]);
    return tree;
  }

  /** What to call a path in a message. */
  nameOf(path: string): string {
    return this.options.label === undefined ? join(this.folder, path) : this.options.label + path;
  }

  /** A path as an Application writes it: from `folder`, or from the root if it starts with `/`. */
  resolve(folder: string, path: string): string {
    return this.real(posix.join(path.startsWith('/') ? '.' : folder, path));
  }

  /**
   * The path once its links are followed. It need not exist.
   * @throws InputError if it leaves the repository
   */
  real(path: string): string {
    return this.unedited?.real(path) ?? remember(this.realPaths, path, () => this.follow(path));
  }

  kind(path: string): 'file' | 'folder' | undefined {
    const real = this.real(path);
    if (this.edits.has(real)) return 'file';
    const stats = this.attempt(real, (onDisk) => statSync(onDisk, { throwIfNoEntry: false }));
    if (stats?.isFile()) return 'file';
    return stats?.isDirectory() || this.addedIn(real).length > 0 ? 'folder' : undefined;
  }

  /** The names in a folder, sorted by their bytes; none if it is not one. */
  list(folder: string): string[] {
    const real = this.real(folder);
    const names = new Set([...(this.attempt(real, (onDisk) => readdirSync(onDisk)) ?? []), ...this.addedIn(real)]);
    return [...names].filter((name) => name.toLowerCase() !== '.git').sort();
  }

  /** Whether the last step of the path is a symbolic link. */
  isLink(path: string): boolean {
    const entry = posix.join(this.real(posix.dirname(path)), posix.basename(path));
    return this.attempt(entry, (onDisk) => lstatSync(onDisk, { throwIfNoEntry: false }))?.isSymbolicLink() ?? false;
  }

  /** Undefined if there is no such file. */
  read(path: string): TextFile | undefined {
    const real = this.real(path);
    const edited = this.edits.get(real);
    if (edited !== undefined) return { text: edited, encoding: 'utf-8', bom: false };
    return this.kind(real) === 'file' ? readTextFile(join(this.root, real), this.nameOf(real)) : undefined;
  }

  bytes(path: string): Buffer | undefined {
    const real = this.real(path);
    const edited = this.edits.get(real);
    if (edited !== undefined) return Buffer.from(edited);
    if (this.kind(real) !== 'file') return undefined;
    return this.attempt(real, (onDisk) => {
      if (statSync(onDisk).size > MAX_FILE_BYTES) throw tooLarge(this.nameOf(real));
      return readFileSync(onDisk);
    });
  }

  /** A YAML file's documents; none if there is no such file. */
  documents(path: string): YamlDocument[] {
    const real = this.real(path);
    if (this.unedited && !this.edits.has(real)) return this.unedited.documents(real);
    return remember(this.parsed, real, () => parseYaml(this.read(real)?.text ?? '', this.nameOf(real)));
  }

  /** The paths beneath a folder, in the order of Go's `filepath.Walk`. Links are listed and not followed. */
  *walk(folder: string, enters: (folder: string) => boolean = () => true): Generator<string> {
    for (const name of this.list(folder)) {
      const path = posix.join(folder, name);
      yield path;
      if (!this.isLink(path) && this.kind(path) === 'folder' && enters(path)) yield* this.walk(path, enters);
    }
  }

  private addedIn(folder: string): string[] {
    const prefix = folder === '.' ? '' : `${folder}/`;
    const beneath = [...this.edits.keys()].filter((path) => path.startsWith(prefix));
    return beneath.map((path) => path.slice(prefix.length).replace(/\/.*/s, ''));
  }

  private follow(path: string, links = 0): string {
    const normal = posix.join('.', path).replace(/(?<=.)\/$/, '');
    if (normal === '.') return normal;
    if (normal.split(/[/\\]/).some((step) => step === '..' || step.toLowerCase() === '.git' || step.includes('\0'))) {
      throw new InputError(`the path ${JSON.stringify(path)} leaves the repository`);
    }
    const parent = links === 0 ? this.real(posix.dirname(normal)) : this.follow(posix.dirname(normal), links);
    const entry = posix.join(parent, posix.basename(normal));
    if (!this.attempt(entry, (onDisk) => lstatSync(onDisk, { throwIfNoEntry: false }))?.isSymbolicLink()) return entry;

    const where = { file: this.nameOf(entry) };
    if (links >= MAX_LINKS) throw new InputError('its symbolic links form a loop', where);
    const onDisk = join(this.root, entry);
    const target = relative(this.root, resolve(dirname(onDisk), readlinkSync(onDisk)));
    if (isAbsolute(target) || target.split(sep)[0] === '..') {
      throw new InputError('it is a symbolic link that leaves the repository', where);
    }
    return this.follow(target.replaceAll(sep, '/'), links + 1);
  }

  private attempt<Result>(path: string, operation: (onDisk: string) => Result): Result | undefined {
    try {
      return operation(join(this.root, path));
    } catch (error) {
      if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
      throw unreadable(this.nameOf(path), error);
    }
  }
}
