import { InputError } from '../system/errors.js';
import type { GitAccess } from './access.js';
import type { RepositoryUrl } from './url.js';

export interface HttpLogin {
  username: string;
  password: string;
}

/** The user name and password for a repository's host. For an app or a service account, that is a short-lived token. */
export async function httpLogin(url: RepositoryUrl, access: GitAccess): Promise<HttpLogin | undefined> {
  const { login } = access;
  if (login?.kind === 'github-app' || login?.kind === 'google') throw new InputError(`${login.kind} cannot sign in`);
  const given = login?.kind === 'password' ? login : url.login;
  if (!given) return Promise.resolve(undefined);
  // A Secret made from a file often ends in a line feed.
  const [username, password] = [given.username.trim() || 'x-access-token', given.password.replace(/[\r\n]+$/, '')];
  if (/\p{Cc}/u.test(username + password)) {
    throw new InputError(`the user name or password for ${url.text} holds a control character`);
  }
  return { username, password };
}
