// Moves the user's checkout to another commit. Git stops halfway on a full disk, and a crash can come between two of its
// commands, so the old files are kept aside with a note of the move until it is complete.
import {
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { harmlessly, InputError, messageOf } from '../system/errors.js';
import { stateOf, THIS_PROCESS } from '../system/owner.js';
import type { Git } from './command.js';

interface Change {
  path: string;
  isAdded: boolean;
  isDeleted: boolean;
  /** Where its old file is kept. */
  kept: string;
}

export class CheckoutMover {
  private readonly folder: string;
  private readonly note: string;

  constructor(
    private readonly git: Git,
    private readonly root: string,
    gitDir: string,
  ) {
    this.folder = join(gitDir, 'lockstep-move');
    this.note = join(this.folder, 'note');
  }

  /** A two-way merge, as in `git switch`: it keeps staged and unstaged work, and refuses to overwrite any. */
  async move(from: string, to: string): Promise<void> {
    const { git } = this;
    await git.attempt(['update-index', '-q', '--refresh']);
    // After this, whatever is half-written at a changed path is known not to be the user's.
    await git.text(['read-tree', '--dry-run', '-m', '-u', from, to]);
    this.prepare(`${THIS_PROCESS} ${from} ${to}\n`, await this.changes(from, to));
    try {
      // A new link counts as a change of the file.
      await git.attempt(['update-index', '-q', '--refresh']);
      await git.text(['read-tree', '-m', '-u', from, to]);
      await git.text(['update-ref', '-m', 'lockstep', 'HEAD', to, from]);
    } catch (error) {
      // If this fails too, the note stays for `recover`.
      await this.takeBack(from, to, 'at once').catch(() => undefined);
      throw error;
    }
    this.forget();
  }

  /** Takes back a move that an earlier run left unfinished. */
  async recover(): Promise<void> {
    if (!existsSync(this.folder)) return;
    const [, owner = '', from, to] = /^(\S+) (\w+) (\w+)\n$/.exec(this.readNote()) ?? [];
    if (owner !== THIS_PROCESS && stateOf(owner) === 'running') return;
    if (from && to && (await this.git.commitOf('HEAD')) === from) await this.takeBack(from, to, 'after a crash');
    else this.forget();
  }

  private readNote(): string {
    return harmlessly(() => readFileSync(this.note, 'utf8')) ?? '';
  }

  private prepare(note: string, changes: readonly Change[]): void {
    try {
      this.forget();
      mkdirSync(this.folder);
      // Git replaces a file and never writes into it, so a link keeps the old bytes, and putting it back needs no room.
      for (const { path, kept } of changes) harmlessly(() => linkSync(join(this.root, path), kept));
      writeFileSync(this.note, note);
    } catch (error) {
      harmlessly(() => this.forget());
      throw new InputError(messageOf(error), { file: this.root });
    }
  }

  /**
   * After a crash the user may have worked on, so only what git finished writing is touched, which `to` still holds. Right
   * after a failure, a file that is missing or cut short is git's work too.
   */
  private async takeBack(from: string, to: string, when: 'at once' | 'after a crash'): Promise<void> {
    const { git } = this;
    const unlike = new Set((await git.text(['diff-index', '--cached', '--name-only', '-z', to])).split('\0'));
    const all = await this.changes(from, to);
    const staged = all.filter(({ path }) => !unlike.has(path));
    const missing: Change[] = [];
    // An added file may stand in a folder that has taken an old file's place.
    for (const change of (when === 'at once' ? all : staged).toSorted((a, b) => +b.isAdded - +a.isAdded)) {
      if (!(await this.isGitsWork(change, to, when === 'at once'))) continue;
      const file = join(this.root, change.path);
      if (lstatSync(change.kept, { throwIfNoEntry: false })) {
        mkdirSync(dirname(file), { recursive: true });
        renameSync(change.kept, file);
      } else {
        this.remove(change.path);
        if (!change.isAdded) missing.push(change);
      }
    }
    const reset = ['--literal-pathspecs', 'reset', '--quiet', '--pathspec-from-file=-', '--pathspec-file-nul', from];
    if (staged.length > 0) await git.text(reset, pathList(staged));
    // It refuses the paths that a sparse checkout leaves out, and writes the others.
    if (missing.length > 0) await git.attempt(['checkout-index', '-z', '--stdin'], pathList(missing));
    this.forget();
  }

  /** With the folders that this leaves empty, as git does. */
  private remove(path: string): void {
    harmlessly(() => {
      rmSync(join(this.root, path));
      for (let folder = dirname(path); folder !== '.'; folder = dirname(folder)) rmdirSync(join(this.root, folder));
    });
  }

  /** Whether a path is as the move would leave it or, with `orPartly`, on the way there. */
  private async isGitsWork({ path, kept, isDeleted }: Change, to: string, orPartly: boolean): Promise<boolean> {
    const file = join(this.root, path);
    const [now, before] = [file, kept].map((one) => harmlessly(() => lstatSync(one)));
    if (now?.isDirectory() || (now && now.ino === before?.ino)) return false;
    if (!now) return orPartly || isDeleted;
    const { status, stdout } = await this.git.attempt(['cat-file', '--filters', `${to}:${path}`]);
    const content = now.isSymbolicLink() ? readlinkSync(file, 'buffer') : readFileSync(file);
    return status === 0 && content.equals(orPartly ? stdout.subarray(0, content.length) : stdout);
  }

  private async changes(from: string, to: string): Promise<Change[]> {
    const listing = await this.git.text(['diff-tree', '-r', '-z', '--no-renames', '--name-status', from, to]);
    return [...listing.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, status, path = ''], index) => ({
      path,
      isAdded: status === 'A',
      isDeleted: status === 'D',
      kept: join(this.folder, String(index)),
    }));
  }

  private forget(): void {
    rmSync(this.note, { force: true });
    rmSync(this.folder, { recursive: true, force: true });
  }
}

function pathList(changes: readonly Change[]): string {
  return changes.map(({ path }) => `${path}\0`).join('');
}
