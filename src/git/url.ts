import { isAbsolute } from 'node:path';
import { InputError } from '../system/errors.js';

export interface RepositoryUrl {
  protocol: 'https' | 'http' | 'ssh' | 'git' | 'file';
  /** What git is given and people are shown: the URL as written, less any password or token. */
  text: string;
  hostname: string;
  /** The host name, with the port unless it is the protocol's own. */
  host: string;
  /** Such as `team/config`: no slash at either end, and no `.git`. */
  path: string;
  /** What was written before the host of an HTTP URL. */
  login?: { username: string; password: string };
}

const SCP_LIKE = /^(?:([^@/:]+)@)?(\[[\da-f:]+\]|[^@/:]+):(?!\/\/|:)(.+)$/i;
const HOST = /^(?:\w[\w.-]*|\[[\da-f:]+\])$/i;
const MAX_URL_LENGTH = 2048;

/** The form in which Argo CD compares repository URLs. It is for comparing only. */
export function normalizeRepositoryUrl(url: string): string {
  return url
    .trim()
    .toLowerCase()
    .replace(/^(https?:\/\/)[^/\\?#]*@/, '$1')
    .replace(/^([^@/:]+@[^/:]+):\/?/, '$1/')
    .replace(/^ssh:\/\//, '')
    .replace(/(?<!\/)\/$/, '')
    .replace(/\.git$/, '');
}

/** Whether two URLs name one repository, also where one is for SSH and the other for HTTPS. */
export function sameRepository(one: string, other: string): boolean {
  const place = (url: string): string =>
    normalizeRepositoryUrl(url)
      .replace(/^\w+:\/\//, '')
      .replace(/^[^/]*@/, '')
      .replace(/^([^/:]+):(?:22|80|443)\//, '$1/');
  return place(one) === place(other);
}

/** The text with the password or token of each URL in it left out. */
export function redactUrls(text: string): string {
  return text.replace(/(https?:\/\/)[^/\s]*@/gi, '$1').replace(/(:\/\/[^/\s:@]*):[^/\s]*@/g, '$1@');
}

/** Accepts only what git would read as the address of a repository, and never as an option or a command. */
export function parseRepositoryUrl(written: string, { allowLocal = false } = {}): RepositoryUrl {
  const text = written.trim();
  const refuse = (why: string): never => {
    // In a URL that does not parse, a password may hold any character.
    const shown = text.slice(0, MAX_URL_LENGTH).replace(/:\/\/.*@/s, '://');
    throw new InputError(`the repository URL ${JSON.stringify(shown.slice(0, 200))} cannot be used: ${why}`);
  };
  if (text.length > MAX_URL_LENGTH) refuse(`it is longer than ${MAX_URL_LENGTH} characters`);
  if (/\p{Cc}/u.test(text)) refuse('it holds a control character');
  if (/^file:\/\//.test(text) || isAbsolute(text)) {
    if (!allowLocal) refuse('it is on this machine, which needs --allow-local-repositories');
    return { protocol: 'file', text, hostname: '', host: '', path: trimPath(text.replace(/^file:\/\//, '')) };
  }

  const [, user, host, path] = SCP_LIKE.exec(text) ?? [];
  const asUrl = host ? `ssh://${user ? `${user}@` : ''}${host}/${path}` : text;
  const protocol = (['https', 'http', 'ssh', 'git'] as const).find((name) => asUrl.startsWith(`${name}://`));
  if (!protocol) return refuse('it must start with https://, http://, ssh:// or git://, or read user@host:path');
  // Git and Node disagree about these, and must agree about the host. Node 20's `canParse` is unsteady beyond ASCII.
  if (/[\\?#]|:\/\/.*:\/\/|^\w+:\/\/\/|^[^/]*\/\/[^/]*(\s|@[^/]*@)/.test(asUrl) || !URL.parse(asUrl))
    refuse('it is malformed');
  if (/\/(\.|%2e){2}(\/|$)/i.test(asUrl)) refuse('its path holds ..');
  const url = new URL(asUrl);
  if (!HOST.test(url.hostname) || /^(-|%2d)/i.test(url.username) || path?.startsWith('-')) {
    refuse('its host, user or path is malformed');
  }
  const hasLogin = protocol.startsWith('http') && (url.username !== '' || url.password !== '');
  return {
    protocol,
    text: redactUrls(text),
    hostname: url.hostname.toLowerCase(),
    host: url.host.toLowerCase(),
    path: trimPath(url.pathname),
    ...(hasLogin && { login: { username: unescaped(url.username), password: unescaped(url.password) } }),
  };
}

function trimPath(path: string): string {
  return path
    .split('/')
    .filter(Boolean)
    .join('/')
    .replace(/\.git$/, '');
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
