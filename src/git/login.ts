import { createHash } from 'node:crypto';
import { remember } from '../system/collections.js';
import { InputError } from '../system/errors.js';
import type { GitAccess, GitLogin } from './access.js';
import type { Token } from './tokens.js';
import type { RepositoryUrl } from './url.js';

export interface HttpLogin {
  username: string;
  password: string;
}

/** Longer than a push may take. */
const RENEW_BEFORE = 11 * 60_000;
/** In memory only. */
const tokens = new Map<string, { token: Promise<Token>; renewAt: number }>();

/** The user name and password for a repository's host. For an app or a service account, that is a short-lived token. */
export async function httpLogin(url: RepositoryUrl, access: GitAccess): Promise<HttpLogin | undefined> {
  const { login } = access;
  if (login?.kind === 'github-app') {
    return cached(keyOf(url, login), async () => (await import('./tokens.js')).gitHubAppToken(login, url, access));
  }
  if (login?.kind === 'google') {
    return cached(keyOf(url, login), async () =>
      (await import('./tokens.js')).googleToken(login.serviceAccountKey, access),
    );
  }
  if (login?.kind === 'bearer') return checked(url, { username: '', password: login.token });
  const given = login?.kind === 'password' ? login : url.login;
  return given && checked(url, given);
}

/** After a refusal: the token may have been revoked. */
export function forgetToken(url: RepositoryUrl, { login }: GitAccess): void {
  if (login) tokens.delete(keyOf(url, login));
}

function checked(url: RepositoryUrl, given: HttpLogin): HttpLogin {
  // A Secret made from a file often ends in a line feed.
  const [username, password] = [given.username.trim() || 'x-access-token', given.password.replace(/\r?\n$/, '')];
  if (/\p{Cc}/u.test(username + password)) {
    throw new InputError(`the user name or password for ${url.text} holds a control character`);
  }
  return { username, password };
}

function keyOf({ host, path }: RepositoryUrl, login: GitLogin): string {
  // A GitHub App has one installation for each owner.
  return createHash('sha256')
    .update(JSON.stringify([host, path.split('/')[0], login]))
    .digest('hex');
}

async function cached(key: string, fetch: () => Promise<Token>): Promise<Token> {
  for (const [name, { renewAt }] of tokens) if (renewAt < Date.now()) tokens.delete(name);
  const entry = remember(tokens, key, () => ({ token: fetch(), renewAt: Infinity }));
  try {
    const token = await entry.token;
    entry.renewAt = token.expires - RENEW_BEFORE;
    return token;
  } catch (error) {
    tokens.delete(key);
    throw error;
  }
}
