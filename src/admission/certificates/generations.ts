// The certificates in the Secret, oldest first, and which of them to keep and to serve.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { UnavailableError } from '../../system/errors.js';
import { listAt, numberAt, stringMapAt } from '../../system/shape.js';

/** PEM texts: a serving certificate, its key, and the CA that signed only it. */
export interface Generation {
  ca: string;
  cert: string;
  key: string;
}

const VERSION = 1;

/** What is damaged is left out, and so gets replaced. */
export function parseGenerations(text: string): Generation[] {
  let stored: unknown;
  try {
    stored = JSON.parse(text);
  } catch {
    return [];
  }
  const version = numberAt(stored, 'version') ?? VERSION;
  if (version !== VERSION) {
    throw new UnavailableError(`the certificates' Secret has format ${version}; delete it, or run a newer Lockstep`);
  }
  return listAt(stored, 'generations').flatMap((entry) => {
    const { ca = '', cert = '', key = '' } = stringMapAt(entry);
    return isSound({ ca, cert, key }) ? [{ ca, cert, key }] : [];
  });
}

export function formatGenerations(generations: readonly Generation[]): string {
  return JSON.stringify({ version: VERSION, generations });
}

/** Those that have not expired, and that name every host. */
export function usable(generations: readonly Generation[], hosts: readonly string[], now: number): Generation[] {
  return generations.filter((generation) => {
    const certificate = new X509Certificate(generation.cert);
    const names = (host: string): unknown => (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host));
    return expiryOf(generation) > now && hosts.every(names);
  });
}

/** A third of the lifetime before the newest expires. */
export function isRenewalDue(generations: readonly Generation[], lifetime: number, now: number): boolean {
  return generations.every((generation) => expiryOf(generation) - now < lifetime / 3);
}

function expiryOf({ cert }: Generation): number {
  return Date.parse(new X509Certificate(cert).validTo);
}

function isSound({ ca, cert, key }: Generation): boolean {
  try {
    const certificate = new X509Certificate(cert);
    return certificate.checkPrivateKey(createPrivateKey(key)) && certificate.verify(new X509Certificate(ca).publicKey);
  } catch {
    return false;
  }
}
