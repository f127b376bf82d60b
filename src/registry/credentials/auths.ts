// The `auths` map that Docker's config.json and Kubernetes' pull secrets share.
import { normalRegistry } from '../../image/reference.js';
import { InputError } from '../../system/errors.js';
import { type Fields, isFields, stringAt } from '../../system/shape.js';
import type { Credential, Target } from '../types.js';

/** The parser's own message would quote the text, which holds passwords. */
export function parseConfig(text: string, name: string): Fields {
  try {
    const config: unknown = JSON.parse(text.trim() || '{}');
    if (isFields(config)) return config;
  } catch {
    // Reported below.
  }
  throw new InputError(`${name} is not a JSON object`);
}

/** The entries that apply, the most specific first, as the kubelet orders them. */
export function credentialsFor(auths: Fields, target: Target): Credential[] {
  return keysFor(auths, target).flatMap((key) => credentialIn(auths[key]) ?? []);
}

export function keysFor(entries: Fields, { registry, apiHost, path }: Target): string[] {
  const hosts = [normalRegistry(apiHost), registry];
  const fitting = Object.keys(entries).flatMap((key) => {
    const [host = '', ...parts] = key.replace(/^https?:\/\//i, '').split('/');
    const prefix = parts.join('/').replace(/^v[12](\/|$)/, '');
    const fits = hosts.some((one) => hostFits(normalRegistry(host), one)) && `${path}/`.startsWith(prefix);
    return fits ? [{ key, rank: prefix.length * 2 + (host.includes('*') ? 0 : 1) }] : [];
  });
  return fitting.sort((a, b) => b.rank - a.rank).map(({ key }) => key);
}

/** A `*` stands for part of one label, never for a dot or a port. */
function hostFits(pattern: string, host: string): boolean {
  const [patterns, labels] = [pattern.split(/(?=[.:])/), host.split(/(?=[.:])/)];
  return patterns.length === labels.length && patterns.every((one, index) => labelFits(one, labels[index] ?? ''));
}

function labelFits(pattern: string, label: string): boolean {
  const [start = '', ...rest] = pattern.split('*');
  const end = rest.pop();
  if (end === undefined || start.startsWith(':')) return pattern === label;
  let position = start.length;
  for (const middle of rest) {
    const found = label.indexOf(middle, position);
    if (found < 0) return false;
    position = found + middle.length;
  }
  return label.startsWith(start) && label.slice(position).endsWith(end);
}

function credentialIn(entry: unknown): Credential | undefined {
  const [identityToken, bearerToken] = [stringAt(entry, 'identitytoken'), stringAt(entry, 'registrytoken')];
  if (identityToken) return { identityToken };
  if (bearerToken) return { bearerToken };
  const [username, password] = [stringAt(entry, 'username'), stringAt(entry, 'password')];
  const encoded = splitLogin(Buffer.from(stringAt(entry, 'auth') ?? '', 'base64').toString());
  return encoded ?? (username !== undefined && password ? { username, password } : undefined);
}

/** `user:password`, without the line ending that `echo` adds. */
export function splitLogin(text: string): Credential | undefined {
  const colon = text.indexOf(':');
  const password = text.slice(colon + 1).replace(/\r?\n$/, '');
  return colon < 0 || password === '' ? undefined : { username: text.slice(0, colon), password };
}
