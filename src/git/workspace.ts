import { InputError } from '../system/errors.js';
import type { Git } from './command.js';
import { type CommitOptions, type FileEdit, writeCommit, writeTree } from './commit.js';
import { type FileVersion, readHistory } from './history.js';
import { checkRefName, pathInCheckout } from './names.js';
import type { PushOutcome, Remote } from './remote.js';
import { temporaryTree, type Tree } from './tree.js';

export interface WorkspaceCommit extends CommitOptions {
  /** A push is to follow. If this run dies before it, the next run's `refresh` drops the commit. */
  forPush?: boolean;
}

interface Parts {
  tree: Tree;
  head: string;
  branch: string | undefined;
  remote: Remote | undefined;
  /** For a separate push branch: the workspace that it branches from. */
  origin?: Workspace;
}

/**
 * The files of one branch, tag or commit in a folder: the user's checkout, or a kept clone. Its methods that write must
 * not overlap.
 */
export class Workspace {
  readonly root: string;
  /** The remote's branch that `push` writes to. Undefined at a tag, a commit or a detached HEAD. */
  readonly branch: string | undefined;
  /** The remote's URL, without credentials. */
  readonly url: string | undefined;
  private current: string;
  /** Where `undo` returns to. */
  private base: string;
  /** Where the remote's branch is believed to be. */
  private expected: string | undefined;
  /** A push branch's head whose changes were squashed into the base. The next commit must still descend from it. */
  private squashed: string | undefined;
  private readonly cleanups: (() => Promise<void>)[] = [];

  constructor(private readonly parts: Parts) {
    this.root = parts.tree.root;
    this.branch = parts.branch;
    this.url = parts.remote?.url;
    this.current = this.base = this.expected = parts.head;
  }

  get head(): string {
    return this.current;
  }

  /** The last `limit` versions of each file, newest first, under the paths as they were given. */
  async history(paths: readonly string[], limit = 20): Promise<Map<string, FileVersion[]>> {
    const known = new Map(paths.map((path) => [path, pathInCheckout(this.root, path)]));
    const versions = await readHistory(this.parts.tree.git, this.head, [...new Set(known.values())], limit);
    return new Map([...known].map(([path, inGit]) => [path, versions.get(inGit) ?? []]));
  }

  /** Whether old commits are missing, as in most CI checkouts, so that `history` may end early. */
  async isShallow(): Promise<boolean> {
    return (await this.parts.tree.git.text(['rev-parse', '--is-shallow-repository'])) === 'true';
  }

  /** @throws InputError if one of the files has changes that are not committed */
  requireClean(paths: readonly string[]): Promise<void> {
    return this.parts.tree.requireClean(paths.map((path) => pathInCheckout(this.root, path)));
  }

  /**
   * Writes these files and commits them, and nothing else. Gives the commit, or undefined if nothing would change. In
   * the user's checkout, a file with uncommitted changes is refused. On failure nothing has changed.
   */
  async commit(edits: readonly FileEdit[], options: WorkspaceCommit): Promise<string | undefined> {
    if (edits.length === 0) return undefined;
    const { tree } = this.parts;
    const files = edits.map(({ path, content }) => ({ path: pathInCheckout(this.root, path), content }));
    await tree.requireClean(files.map(({ path }) => path));
    const written = await writeTree(tree.git, this.head, files);
    if (written === (await tree.git.text(['rev-parse', `${this.head}^{tree}`]))) return undefined;
    const commit = await writeCommit(tree.git, written, [await this.nextParent(options)], options);
    if (options.forPush) this.noteUnpushed?.(commit, this.base);
    await this.moveTo(commit);
    return this.head;
  }

  /** Pushes the commits made here, and no others. Whatever the outcome, they stay until `undo` or `refresh`. */
  async push(): Promise<PushOutcome> {
    const { remote, branch } = this.upstream();
    const outcome = await remote.push(this.head, branch, this.expected);
    if (outcome.kind === 'pushed') this.base = this.expected = this.head;
    return outcome;
  }

  /** Takes back the commits made here that were not pushed, with their edits. */
  undo(): Promise<void> {
    return this.moveTo(this.base);
  }

  /** Undoes, then moves to the remote's present head, so that the caller can plan again. */
  async refresh(): Promise<void> {
    const { remote, branch } = this.upstream();
    await this.undo();
    const tip = await remote.fetchBranch(branch);
    const start = await this.startingPoint(tip);
    await this.moveTo(start);
    this.base = start;
    this.expected = tip;
    this.squashed = tip && !(await this.parts.tree.git.isAncestor(tip, start)) ? tip : undefined;
  }

  /**
   * A second workspace for a separate push branch, in a folder of its own. It starts at that branch's head, so what is
   * there is kept; or at this head, if the branch is new or was merged. Plan against its files.
   */
  async pushBranch(name: string): Promise<Workspace> {
    if (name === this.branch) return this;
    const { remote } = this.parts;
    if (!remote) throw new InputError('the checkout has no remote to push to', { file: this.root });
    const branch = checkRefName(name);
    const { tree, remove } = await temporaryTree(this.parts.tree.git, this.head);
    const workspace = new Workspace({ tree, head: this.head, branch, remote, origin: this });
    this.cleanups.push(remove);
    await workspace.refresh();
    return workspace;
  }

  /** Whether a separate push branch holds commits that the branch it came from lacks. */
  async isAhead(): Promise<boolean> {
    const { tree, origin = this } = this.parts;
    return !(await tree.git.isAncestor(this.head, origin.head));
  }

  /** Removes the folders of its push branches. */
  async close(): Promise<void> {
    await Promise.all(this.cleanups.splice(0).map((cleanup) => cleanup()));
  }

  /** Refuses to move to a commit, or to build on one, where that would lose or publish the user's own commits. */
  protected requirePublished?(tip: string | undefined): Promise<void>;

  protected noteUnpushed?(commit: string, base: string): void;

  private async startingPoint(tip: string | undefined): Promise<string> {
    const { tree, origin } = this.parts;
    if (origin) {
      if (tip && !(await isMerged(tree.git, tip, origin.base))) return tip;
      await origin.requirePublished?.(undefined);
      return origin.base;
    }
    if (!tip) throw new InputError(`${this.url} has no branch ${this.branch}; push it first`);
    await this.requirePublished?.(tip);
    return tip;
  }

  private async nextParent({ author, signOff, signing }: CommitOptions): Promise<string> {
    const { git } = this.parts.tree;
    if (!this.squashed || (await git.isAncestor(this.squashed, this.head))) return this.head;
    const merge = { message: `Bring ${this.branch} up to date`, author, signOff, signing };
    return writeCommit(git, `${this.head}^{tree}`, [this.head, this.squashed], merge);
  }

  private upstream(): { remote: Remote; branch: string } {
    const { remote, branch } = this.parts;
    if (!remote) throw new InputError('the checkout has no remote to push to', { file: this.root });
    if (!branch)
      throw new InputError(`${remote.url} is checked out at a tag or a commit, so there is no branch to push to`);
    return { remote, branch };
  }

  private async moveTo(commit: string): Promise<void> {
    if (commit === this.current) return;
    await this.parts.tree.move(this.current, commit);
    this.current = commit;
  }
}

/** Whether merging `tip` would add nothing to `base`. Git before 2.38 cannot tell that after a squash or a rebase. */
async function isMerged(git: Git, tip: string, base: string): Promise<boolean> {
  if (await git.isAncestor(tip, base)) return true;
  const merged = await git.optional(['merge-tree', '--write-tree', base, tip]);
  return merged === (await git.text(['rev-parse', `${base}^{tree}`]));
}
