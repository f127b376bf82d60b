import { readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, harmlessly, InputError, messageOf } from '../system/errors.js';
import { unreadable } from '../system/text-file.js';
import { listed } from '../system/words.js';
import { complaint, Git, userEnvironment } from './command.js';
import { CheckoutMover } from './move.js';
import { type PushOutcome, Remote } from './remote.js';
import { temporaryTree, type Tree } from './tree.js';
import { redactUrls } from './url.js';
import { Workspace } from './workspace.js';

export interface Checkout {
  root: string;
  /** Undefined at a detached HEAD. */
  branch: string | undefined;
  /** Each remote's URLs as configured and as `insteadOf` rewrites them, without credentials. */
  remotes: { name: string; url: string }[];
  /** The branch's own remote, else `origin`, else the first. */
  pushRemote: { name: string; url: string } | undefined;
  /** For committing and pushing, with the user's own git configuration and credentials. */
  workspace(): Promise<Workspace>;
  /** The files at a revision such as `origin/main` or `HEAD~1`, in a temporary folder. */
  exportTree(revision: string): Promise<{ root: string; commit: string; remove: () => Promise<void> }>;
}

/** The user's own checkout that holds a folder; undefined if there is none. */
export async function findCheckout(folder: string): Promise<Checkout | undefined> {
  const probe = new Git({ cwd: existing(folder), env: userEnvironment() });
  const { status, stdout, stderr } = await probe.attempt(['rev-parse', '--show-toplevel', '--absolute-git-dir']);
  if (/not a git repository|must be run in a work tree/.test(stderr)) return undefined;
  if (status !== 0) throw new InputError(complaint(stderr), { file: folder });
  const [top = '', gitDir = ''] = stdout.toString().split('\n');
  const root = realpathSync(top);
  const git = probe.with({ cwd: root, env: { GIT_DIR: gitDir, GIT_WORK_TREE: root } });
  const [ref, config = '', listing] = await Promise.all([
    git.optional(['symbolic-ref', '--quiet', 'HEAD']),
    git.optional(['config', '--get-regexp', '^(remote\\..*\\.url|branch\\..*\\.remote)$']),
    git.text(['remote', '--verbose']),
  ]);
  const branch = ref?.replace(/^refs\/heads\//, '');
  const remotes = remotesIn(config, listing);
  const tracked = [...config.matchAll(/^branch\.(\S+)\.remote (.+)$/gm)].findLast(([, name]) => name === branch)?.[2];
  const [pushRemote = remotes[0]] = [tracked, 'origin'].flatMap((wanted) =>
    remotes.filter(({ name }) => name === wanted),
  );
  return {
    root,
    branch,
    remotes,
    pushRemote,
    workspace: () => openWorkspace(new UserTree(root, git, gitDir), branch, pushRemote),
    async exportTree(revision) {
      const commit = await git.commitOf(revision);
      if (!commit) throw new InputError(`git knows no revision ${JSON.stringify(revision)}; it may need fetching`);
      const { tree, remove } = await temporaryTree(git.with({ env: { GIT_LFS_SKIP_SMUDGE: '1' } }), commit);
      return { root: tree.root, commit, remove };
    },
  };
}

function existing(folder: string): string {
  try {
    return realpathSync.native(`${folder}/.`);
  } catch (error) {
    throw codeOf(error) === 'ENOTDIR'
      ? new InputError('it is not a folder', { file: folder })
      : unreadable(folder, error);
  }
}

function remotesIn(written: string, rewritten: string): Checkout['remotes'] {
  const lines = [...written.matchAll(/^remote\.(\S+)\.url (.+)$/gm), ...rewritten.matchAll(/^(\S+)\t(.+) \(fetch\)/gm)];
  const remotes = lines.map(([, name = '', url = '']) => ({ name, url: redactUrls(url) }));
  return [...new Map(remotes.map((remote) => [`${remote.name} ${remote.url}`, remote])).values()];
}

async function openWorkspace(
  tree: UserTree,
  local: string | undefined,
  address: Checkout['pushRemote'],
): Promise<Workspace> {
  const { git, root } = tree;
  const head = await git.commitOf('HEAD');
  if (!head) throw new InputError('the checkout has no commit yet', { file: root });
  // As with `git push`, the branch of the same name: a topic branch that tracks main must not land on main.
  return new UserWorkspace(tree, head, local, address && new Remote(git, address));
}

class UserWorkspace extends Workspace {
  constructor(
    private readonly tree: UserTree,
    private start: string,
    branch: string | undefined,
    private readonly remote: Remote | undefined,
  ) {
    super({ tree, head: start, branch, remote });
  }

  override async refresh(): Promise<void> {
    await this.tree.mover.recover();
    await super.refresh();
  }

  override async push(): Promise<PushOutcome> {
    const outcome = await super.push();
    if (outcome.kind === 'pushed') harmlessly(() => rmSync(this.unpushedNote));
    return outcome;
  }

  protected override noteUnpushed(commit: string, base: string): void {
    try {
      writeFileSync(this.unpushedNote, `${commit} ${base} ${this.branch}\n`);
    } catch (error) {
      throw new InputError(messageOf(error), { file: this.root });
    }
  }

  private get unpushedNote(): string {
    return join(this.tree.gitDir, 'lockstep-unpushed');
  }

  /** Commits that an earlier run made for a push, and neither pushed nor undid, are not the user's. */
  private async disownUnpushed(): Promise<void> {
    const note = harmlessly(() => readFileSync(this.unpushedNote, 'utf8')) ?? '';
    const [, commit, base, branch] = /^(\w+) (\w+) (.+)\n$/.exec(note) ?? [];
    if (!commit || !base || branch !== this.branch) return;
    const { git } = this.tree;
    if ((await git.isAncestor(this.start, commit)) && (await git.isAncestor(base, this.start))) this.start = base;
  }

  protected override async requirePublished(tip: string | undefined): Promise<void> {
    if (tip) await this.disownUnpushed();
    const known = tip ?? (this.branch && (await this.remote?.fetchBranch(this.branch)));
    const { git } = this.tree;
    if (
      known
        ? await git.isAncestor(this.start, known)
        : await git.text(['branch', '--remotes', '--contains', this.start])
    )
      return;
    throw new InputError(
      `${this.branch ?? 'HEAD'} has commits that ${this.url} lacks; push them or pull with --rebase first`,
    );
  }
}

class UserTree implements Tree {
  readonly mover: CheckoutMover;

  constructor(
    readonly root: string,
    readonly git: Git,
    readonly gitDir: string,
  ) {
    this.mover = new CheckoutMover(git, root, gitDir);
  }

  async requireClean(paths: readonly string[]): Promise<void> {
    for (const state of ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD', 'REBASE_HEAD']) {
      if (await this.git.commitOf(state)) {
        throw new InputError('a merge, rebase, revert or cherry-pick is under way', { file: this.root });
      }
    }
    const status = ['status', '--porcelain', '-z', '--no-renames', '--untracked-files=all', '--ignored'];
    const entries = await this.git.text(['--literal-pathspecs', '--no-optional-locks', ...status, '--', ...paths]);
    const dirty = entries.split('\0').flatMap((entry) => entry.slice(3) || []);
    if (dirty.length > 0) throw new InputError(`commit or stash the changes to ${listed(dirty, 5)} first`);
  }

  move(from: string, to: string): Promise<void> {
    return this.mover.move(from, to);
  }
}
