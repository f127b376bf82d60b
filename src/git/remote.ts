import { InputError, messageOf, UnavailableError } from '../system/errors.js';
import type { RunResult } from '../system/run.js';
import { withTemporaryFolder } from '../system/temporary.js';
import type { GitAccess } from './access.js';
import { complaint, type Git } from './command.js';
import { connection } from './connection.js';
import { forgetToken } from './login.js';
import type { RepositoryUrl } from './url.js';

export type PushOutcome =
  | { kind: 'pushed' }
  /** The branch moved, and nothing landed. Refresh, and plan again. */
  | { kind: 'behind' }
  /** The server said no, and nothing landed. */
  | { kind: 'refused'; reason: string }
  /** No answer came, and the commit could not be seen on the branch afterwards. It may yet have landed. */
  | { kind: 'unknown'; reason: string };

export interface RemoteRefs {
  /** Commits by full ref name. A tag gives the commit that it points to. */
  commits: Map<string, string>;
  defaultBranch?: string;
}

/** A remote of the user's checkout, reached as they configured it; or a URL, reached with `access` where given. */
export type RemoteAddress = { name: string; url: string } | { repository: RepositoryUrl; access?: GitAccess };

const TIMEOUT = 10 * 60_000;
const DENIED =
  /Authentication failed|could not read (Username|Password)|Permission denied|Host key verification failed|returned error: 40[134]|repository.* not found|not appear to be a git repository|certificate (verif|problem|subject)|not allowed|read.only/i;
// What servers say when another push won the race.
const LOST_RACE = /stale info|fetch first|non-fast-forward|but expected|reference already exists|incorrect old value/;

export class Remote {
  /** Without credentials, so it may be printed. */
  readonly url: string;
  private readonly target: string;

  constructor(
    private readonly git: Git,
    private readonly address: RemoteAddress,
  ) {
    this.url = 'name' in address ? address.url : address.repository.text;
    this.target = 'name' in address ? address.name : this.url;
  }

  async list(refs: readonly string[]): Promise<RemoteRefs> {
    const patterns = refs.flatMap((ref) => [ref, `${ref}^{}`]);
    const listing = await this.read(['ls-remote', '--symref', '--', this.target, ...patterns]);
    const lines = [...listing.matchAll(/^([\da-f]+)\t(.+?)(?:\^\{\})?$/gm)];
    return {
      commits: new Map(lines.map(([, commit = '', ref = '']) => [ref, commit])),
      defaultBranch: /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(listing)?.[1],
    };
  }

  async fetch(refspecs: readonly string[]): Promise<void> {
    const quietly = ['--quiet', '--no-tags', '--no-recurse-submodules', '--no-write-fetch-head'];
    await this.read(['fetch', ...quietly, '--', this.target, ...refspecs]);
  }

  /** Fetches a branch and gives its head, or undefined if there is no such branch. */
  async fetchBranch(branch: string): Promise<string | undefined> {
    const local = `refs/remotes/${'name' in this.address ? this.target : 'origin'}/${branch}`;
    try {
      await this.fetch([`+refs/heads/${branch}:${local}`]);
    } catch (error) {
      if (messageOf(error).includes("couldn't find remote ref")) return undefined;
      throw error;
    }
    return this.git.commitOf(local);
  }

  /**
   * Moves a branch from `expected` (undefined: it does not exist) to `commit`, which descends from it. A plain push would
   * also succeed where someone has rewound or deleted the branch, and bring back what they removed.
   */
  async push(commit: string, branch: string, expected: string | undefined): Promise<PushOutcome> {
    if (expected && !(await this.git.isAncestor(expected, commit))) return { kind: 'behind' };
    const ref = `refs/heads/${branch}`;
    const only = ['--no-follow-tags', '--recurse-submodules=no', `--force-with-lease=${ref}:${expected ?? ''}`];
    let outcome: PushOutcome;
    try {
      outcome = outcomeOf(await this.run(['push', '--porcelain', ...only, '--', this.target, `${commit}:${ref}`]));
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      outcome = { kind: 'unknown', reason: error.message };
    }
    // When a reply is lost, curl may send the push again, and the server then rejects it as behind.
    const mayHaveLanded = outcome.kind === 'unknown' || outcome.kind === 'behind';
    return mayHaveLanded && (await this.holds(commit, branch)) ? { kind: 'pushed' } : outcome;
  }

  private async holds(commit: string, branch: string): Promise<boolean> {
    const head = await this.fetchBranch(branch).catch(() => undefined);
    return head !== undefined && this.git.isAncestor(commit, head);
  }

  private async read(args: readonly string[]): Promise<string> {
    const { status, stdout, stderr } = await this.run(args);
    if (status === 0) return stdout.toString();
    const message = `cannot read ${this.url}: ${this.explain(stderr)}`;
    throw DENIED.test(stderr) ? new InputError(message) : new UnavailableError(message);
  }

  private explain(stderr: string): string {
    return /could not read Username/.test(stderr) ? 'it asks for credentials, and none apply' : complaint(stderr);
  }

  private run(args: readonly string[]): Promise<RunResult> {
    const git = this.git.with({
      timeout: TIMEOUT,
      config: [
        ['http.lowSpeedLimit', '1'],
        ['http.lowSpeedTime', '120'],
      ],
    });
    if ('name' in this.address) return git.attempt(args);
    const { repository, access } = this.address;
    const limited = git.with({
      env: { GIT_ALLOW_PROTOCOL: repository.protocol === 'http' ? 'http:https' : repository.protocol },
    });
    if (!access) return limited.attempt(args);
    return withTemporaryFolder('git', async (folder) => {
      const result = await limited.with(await connection(repository, access, folder)).attempt(args);
      if (DENIED.test(result.stderr)) forgetToken(repository, access);
      return result;
    });
  }
}

function outcomeOf({ status, stdout, stderr }: RunResult): PushOutcome {
  const lines = [...stdout.toString().matchAll(/^([ *=!])\t\S+\t(.*)$/gm)];
  const failure = lines.find(([, flag]) => flag === '!')?.[2];
  if (status === 0 && lines.length > 0 && !failure) return { kind: 'pushed' };
  const reason = complaint(`${failure ?? ''}\n${stderr}`);
  // A remote can have several push URLs, of which some took the commit.
  if (lines.some(([, flag]) => flag !== '!'))
    return { kind: 'refused', reason: `only some push URLs took it: ${reason}` };
  if (failure?.includes('rejected]')) return LOST_RACE.test(reason) ? { kind: 'behind' } : { kind: 'refused', reason };
  return { kind: !failure && DENIED.test(stderr) ? 'refused' : 'unknown', reason };
}
