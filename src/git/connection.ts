import { writeFile } from 'node:fs/promises';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { InputError } from '../system/errors.js';
import type { GitAccess } from './access.js';
import type { Config, GitOptions } from './command.js';
import { httpLogin } from './login.js';
import type { RepositoryUrl } from './url.js';

type Store = (name: string, text: string) => Promise<string>;

// Git asks a helper only about the host in the helper's setting, also after a redirect.
const HELPER = `!f() { test "$1" != get || printf 'username=%s\\npassword=%s\\n' "$LOCKSTEP_GIT_USER" "$LOCKSTEP_GIT_PASSWORD"; }; f`;

/**
 * What one git command needs to reach a repository with `access` and nothing else: not the user's .netrc, SSH agent or
 * keys. Keys that git can only read from a file go into `folder`, which the caller removes after the command.
 */
export async function connection(url: RepositoryUrl, access: GitAccess, folder: string): Promise<GitOptions> {
  const store: Store = async (name, text) => {
    const path = join(folder, name);
    // OpenSSH refuses a key with a BOM, with CRLF or without a final line feed.
    await writeFile(path, `${text.trim().replaceAll('\r\n', '\n')}\n`, { mode: 0o600 });
    return path;
  };
  const own = url.protocol === 'ssh' ? await overSsh(url, access, store) : await overHttp(url, access, store);
  return {
    ...own,
    env: { HOME: folder, NETRC: undefined, SSH_AUTH_SOCK: undefined, SSH_ASKPASS: undefined, ...own.env },
  };
}

async function overSsh(url: RepositoryUrl, access: GitAccess, store: Store): Promise<GitOptions> {
  const { login, knownHosts, insecure, proxy } = access;
  if (login?.kind !== 'ssh') throw new InputError(`${url.text} is reached by SSH, but its credentials hold no SSH key`);
  if (proxy) throw new InputError(`${url.text} is reached by SSH, which cannot go through a proxy; use HTTPS`);
  const hosts = insecure ? devNull : knownHosts && `"${await store('known_hosts', knownHosts)}"`;
  const options = [
    `IdentityFile="${await store('key', login.privateKey)}"`,
    'IdentitiesOnly=yes',
    'IdentityAgent=none',
    'BatchMode=yes',
    'ConnectTimeout=30',
    'UpdateHostKeys=no',
    'LogLevel=ERROR',
    `StrictHostKeyChecking=${insecure ? 'no' : 'yes'}`,
    ...(hosts ? [`UserKnownHostsFile=${hosts}`] : []),
  ];
  const words = ['ssh', '-F', devNull, ...options.flatMap((option) => ['-o', option])];
  const command = words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
  return { env: { GIT_SSH_COMMAND: command, GIT_SSH_VARIANT: 'ssh' } };
}

async function overHttp(url: RepositoryUrl, access: GitAccess, store: Store): Promise<GitOptions> {
  if (!url.protocol.startsWith('http')) return {};
  const { login, ca, clientCertificate, proxy, noProxy, insecure } = access;
  const origin = `${url.protocol}://${url.host}`;
  const config: Config[number][] = [];
  const env: NodeJS.ProcessEnv = {};
  if (insecure) config.push([`http.${origin}.sslVerify`, 'false']);
  if (ca) env.GIT_SSL_CAINFO = await store('ca.pem', ca);
  if (clientCertificate) {
    env.GIT_SSL_CERT = await store('client.pem', clientCertificate.cert);
    env.GIT_SSL_KEY = await store('client.key', clientCertificate.key);
  }
  if (proxy) {
    config.push(['http.proxy', proxy]);
    env.no_proxy = env.NO_PROXY = noProxy;
  }

  const user = await httpLogin(url, access);
  if (user && (login?.kind === 'bearer' || (login?.kind === 'password' && login.forceBasic))) {
    const basic = Buffer.from(`${user.username}:${user.password}`).toString('base64');
    const value = login.kind === 'bearer' ? `Bearer ${user.password}` : `Basic ${basic}`;
    // A header would follow a redirect to any host.
    config.push([`http.${origin}.extraHeader`, `Authorization: ${value}`], ['http.followRedirects', 'false']);
  } else if (user) {
    config.push([`credential.${origin}.helper`, HELPER]);
    env.LOCKSTEP_GIT_USER = user.username;
    env.LOCKSTEP_GIT_PASSWORD = user.password;
  }
  return { config, env };
}
