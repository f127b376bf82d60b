import type { GitAccess } from '../git/access.js';
import { callApi } from '../git/api.js';
import { httpLogin } from '../git/login.js';
import { parseRepositoryUrl, type RepositoryUrl } from '../git/url.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { isLoopback } from '../system/proxy.js';
import { gitea } from './gitea.js';
import { github } from './github.js';
import { gitlab } from './gitlab.js';
import type { Call, Forge, ForgeName, Proposal, PullRequest } from './types.js';

export interface PullRequestOptions extends Proposal {
  repository: string;
  /** Its password, token or GitHub App signs in, unless `token` is given. */
  access?: GitAccess;
  token?: string;
  /** Needed where the host's name does not tell. */
  forge?: ForgeName;
  /** Where the API is, if not at its usual place. It must be on the repository's host. */
  apiUrl?: string;
  /** Added to those that it has. */
  labels?: readonly string[];
  signal?: AbortSignal;
}

export interface PullRequestResult {
  action: 'opened' | 'refreshed' | 'unchanged';
  number: number;
  url: string;
  /** Labels that the forge did not apply. Gitea ignores those that the repository does not define. */
  missingLabels: string[];
}

const APIS: Record<ForgeName, Forge> = { github, gitlab, gitea };
const MAX_TITLE = 250;
const MAX_BODY = 60_000;

/**
 * Makes sure that a pull request from `head` to `base` is open, with this title, body and labels. It can be repeated.
 * @throws InputError if the forge refuses, UnavailableError if it gives no clear answer
 */
export async function ensurePullRequest(options: PullRequestOptions): Promise<PullRequestResult> {
  const repository = parseRepositoryUrl(options.repository);
  const forge = APIS[options.forge ?? recognize(repository, options.access)];
  const call = await signIn(forge, repository, options);
  const body = tidy(options.body);
  const proposal = {
    head: options.head,
    base: options.base,
    title: shortened(options.title.replace(/\s+/g, ' ').trim(), MAX_TITLE),
    body: shortened(forge.escape?.(body) ?? body, MAX_BODY),
  };

  const [action, reply] = await propose(forge, call, proposal, repository);
  const { number, url, labels } = complete(forge.read(reply));
  const lacking = (present: string[]): string[] =>
    (options.labels ?? []).filter((label) => !present.some((name) => name.toLowerCase() === label.toLowerCase()));
  const wanted = lacking(labels);
  const missingLabels = wanted.length > 0 ? lacking(await forge.label(call, number, wanted)) : [];
  const labelled = missingLabels.length < wanted.length;
  return { action: action === 'unchanged' && labelled ? 'refreshed' : action, number, url, missingLabels };
}

async function propose(
  forge: Forge,
  call: Call,
  proposal: Proposal,
  repository: RepositoryUrl,
): Promise<[PullRequestResult['action'], unknown]> {
  let found = await forge.find(call, proposal, repository);
  if (found === undefined) {
    try {
      return ['opened', await forge.open(call, proposal)];
    } catch (error) {
      // Another run may have opened it, or only the reply was lost.
      found = await forge.find(call, proposal, repository).catch(() => undefined);
      if (found === undefined) throw error;
    }
  }
  const { number, title, body } = complete(forge.read(found));
  if (title === proposal.title && tidy(body) === proposal.body) return ['unchanged', found];
  return ['refreshed', await forge.edit(call, number, proposal)];
}

function recognize({ hostname }: RepositoryUrl, access: GitAccess = {}): ForgeName {
  if (access.login?.kind === 'github-app' || /github|\.ghe\.com$/.test(hostname)) return 'github';
  if (/gitlab/.test(hostname)) return 'gitlab';
  if (/gitea|forgejo|codeberg/.test(hostname)) return 'gitea';
  throw new InputError(`say whether ${hostname} is github, gitlab or gitea; its name does not tell`);
}

async function signIn(forge: Forge, repository: RepositoryUrl, options: PullRequestOptions): Promise<Call> {
  const { access = {}, apiUrl, signal } = options;
  if (apiUrl) checkOwnHost(apiUrl, repository);
  const login = await httpLogin(
    repository,
    options.token ? { login: { kind: 'bearer', token: options.token } } : access,
  );
  if (!login)
    throw new InputError(
      `a pull request for ${repository.text} needs a token or a GitHub App; in a checkout, set LOCKSTEP_FORGE_TOKEN`,
    );
  // In `https://TOKEN@host`, the token stands where the user would.
  const token = login.password || login.username;
  // Gitea takes a password or a token this way.
  const basic = `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`;
  const headers = {
    authorization: forge === gitea ? basic : `Bearer ${token}`,
    accept: 'application/json',
    'content-type': 'application/json',
  };
  const api = apiUrl?.replace(/\/$/, '') ?? forge.apiOf(repository);
  const root = api + forge.pathOf(repository, api);
  return (method, path, body) =>
    callApi(
      `open or refresh a pull request for ${repository.text}`,
      { method, url: root + path, headers, body: body === undefined ? undefined : JSON.stringify(body), signal },
      access,
    );
}

function checkOwnHost(apiUrl: string, { hostname, protocol }: RepositoryUrl): void {
  const url = URL.canParse(apiUrl) ? new URL(apiUrl) : undefined;
  if (!url || ![hostname, `api.${hostname}`].includes(url.hostname)) {
    throw new InputError(`the forge's API must be on ${hostname}, the only host that gets the token`);
  }
  if (url.protocol !== 'https:' && protocol !== 'http' && !isLoopback(hostname)) {
    throw new InputError("the forge's API must use HTTPS");
  }
}

function complete({ number, url, title = '', body = '', labels = [] }: Partial<PullRequest>): PullRequest {
  if (number === undefined || !url) throw new UnavailableError("the forge's reply names no pull request");
  return { number, url, title, body, labels };
}

function tidy(text: string): string {
  return text.replaceAll('\r\n', '\n').trim();
}

function shortened(text: string, most: number): string {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join('')}…` : text;
}
