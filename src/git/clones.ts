import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { remember } from '../system/collections.js';
import { harmlessly, InputError, messageOf } from '../system/errors.js';
import { removeFolder } from '../system/temporary.js';
import type { GitAccess } from './access.js';
import { Git, isolatedEnvironment, userEnvironment } from './command.js';
import { checkRefName } from './names.js';
import { Remote, type RemoteAddress } from './remote.js';
import { removeUnusedSlots, type Slot, takeSlot } from './slot.js';
import { tidy } from './tidy.js';
import { OwnTree } from './tree.js';
import { normalizeRepositoryUrl, parseRepositoryUrl } from './url.js';
import { Workspace } from './workspace.js';

export interface ClonesOptions {
  /** Lockstep's cache folder. */
  cache: string;
  /** Whether `file://` URLs and paths are allowed. */
  allowLocal?: boolean;
  /** Where `open` is given no login, use the user's own git configuration and credentials. Never for a tenant's URL. */
  userCredentials?: boolean;
  signal?: AbortSignal;
}

/** A full ref name with its commit, or only a commit ID, which may be shortened. */
interface Target {
  ref?: string;
  commit: string;
}

const FORMAT = 'git-v1';
const NOT_DAMAGE = /was cancelled|unable to access|RPC failed|has no (commit|branch)/;
// Files get exactly the bytes that are in the repository, whatever its .gitattributes say.
const ATTRIBUTES = '* -text -eol -filter -ident -working-tree-encoding\n';
const HOUR = 3_600_000;
/** Long enough for a weekly run. */
const KEPT_UNUSED = 8 * 24 * HOUR;
let nextSweep = 0;

/** The kept clones that one run uses. Each repository and branch is fetched at most once. Close it when the run ends. */
export class Clones {
  private readonly targets = new Map<string, Promise<Target>>();
  private readonly opened = new Map<string, Promise<Workspace>>();
  private readonly releases: (() => void)[] = [];

  constructor(private readonly options: ClonesOptions) {}

  /**
   * The files of a branch, tag or commit; an empty revision or `HEAD` is the default branch. Callers share a workspace
   * if they name the same branch with the same access, so nobody reads through another's credentials.
   */
  async open(url: string, revision = '', access: GitAccess = {}): Promise<Workspace> {
    const { allowLocal, userCredentials, signal, cache } = this.options;
    const repository = parseRepositoryUrl(url, { allowLocal });
    const asUser = userCredentials && !access.login && !repository.login;
    const address = { repository, access: asUser ? undefined : access };
    const git = new Git({
      cwd: tmpdir(),
      env: { ...(asUser ? userEnvironment() : isolatedEnvironment()), GIT_DIR: devNull },
      config: [['core.hooksPath', devNull]],
      signal,
    });
    const name = checkRefName(revision || 'HEAD');
    const place = normalizeRepositoryUrl(url);
    const key = JSON.stringify([place, repository.path, repository.login, access]);
    const target = await remember(this.targets, key + name, () => resolve(new Remote(git, address), name));
    return remember(this.opened, key + (target.ref ?? target.commit), () => {
      // Tags and commits share a clone, so the cache does not grow with each release.
      const id = createHash('sha256').update(`${place} ${repository.path} ${branchOf(target) ?? ''}`);
      const slot = takeSlot(join(cache, FORMAT, id.digest('hex').slice(0, 32)));
      this.releases.push(slot.release);
      return openClone(git, address, target, slot);
    });
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.targets.values());
    await Promise.allSettled([...this.opened.values()].map(async (workspace) => (await workspace).close()));
    this.targets.clear();
    this.opened.clear();
    for (const release of this.releases.splice(0)) release();
    if (Date.now() < nextSweep) return;
    nextSweep = Date.now() + HOUR;
    await removeUnusedClones(this.options.cache);
  }
}

/** Removes the clones that no run has opened for a long time. One that cannot be removed is left. */
export async function removeUnusedClones(cache: string): Promise<void> {
  for (const name of harmlessly(() => readdirSync(join(cache, FORMAT))) ?? []) {
    await removeUnusedSlots(join(cache, FORMAT, name), KEPT_UNUSED).catch(() => undefined);
  }
}

function branchOf({ ref }: Target): string | undefined {
  return ref?.startsWith('refs/heads/') ? ref.slice('refs/heads/'.length) : undefined;
}

async function resolve(remote: Remote, name: string): Promise<Target> {
  const refs = name === 'HEAD' || name.startsWith('refs/') ? [name] : [`refs/heads/${name}`, `refs/tags/${name}`];
  const { commits, defaultBranch } = await remote.list(refs);
  for (const ref of refs) {
    const commit = commits.get(ref);
    if (commit)
      return { ref: ref === 'HEAD' && defaultBranch ? `refs/heads/${checkRefName(defaultBranch)}` : ref, commit };
  }
  if (/^[\da-f]{7,40}$/i.test(name)) return { commit: name.toLowerCase() };
  throw new InputError(`${remote.url} has no ${name === 'HEAD' ? 'default branch' : `branch or tag ${name}`}`);
}

async function openClone(outside: Git, address: RemoteAddress, target: Target, slot: Slot): Promise<Workspace> {
  const folder = join(realpathSync(slot.folder), 'clone');
  const gitDir = join(folder, 'git');
  const git = outside.with({ cwd: folder, env: { GIT_DIR: gitDir } });
  const remote = new Remote(git, address);
  const open = async (): Promise<Workspace> => {
    const head = await obtain(git, remote, target);
    const tree = new OwnTree(git, folder);
    await tree.show(head);
    return new Workspace({ tree, head, branch: branchOf(target), remote });
  };
  // It is written last, and a full disk leaves it empty.
  if (harmlessly(() => readFileSync(join(gitDir, 'info/attributes'), 'utf8')) === ATTRIBUTES) {
    try {
      // A dead run's git may still be writing an older commit's files. It cannot write into a folder that is gone.
      if (slot.wasAbandoned) await removeFolder(join(folder, 'tree'));
      await tidy(git, folder);
      return await open();
    } catch (error) {
      // Anything else may be damage, which a new clone mends.
      if (NOT_DAMAGE.test(messageOf(error))) throw error;
    }
  }
  await removeFolder(folder);
  mkdirSync(join(gitDir, 'info'), { recursive: true });
  await git.text(['init', '--quiet', '--bare', '--template=']);
  writeFileSync(join(gitDir, 'info/attributes'), ATTRIBUTES);
  return open();
}

async function obtain(git: Git, remote: Remote, target: Target): Promise<string> {
  const branch = branchOf(target);
  if (branch) {
    // A ref moves only after a complete fetch. The commit alone may be left from an interrupted one.
    if ((await git.commitOf(`refs/remotes/origin/${branch}`)) === target.commit) return target.commit;
    const head = await remote.fetchBranch(branch);
    if (!head) throw new InputError(`${remote.url} has no branch ${branch}`);
    return head;
  }
  const kept = await git.commitOf(target.commit);
  if (kept) return kept;
  await remote.fetch(
    target.ref ? [`+${target.ref}:refs/wanted`] : ['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*'],
  );
  const fetched = await git.commitOf(target.commit);
  if (!fetched) throw new InputError(`${remote.url} has no commit ${target.commit} on any branch or tag`);
  return fetched;
}
