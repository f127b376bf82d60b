import 'reflect-metadata';
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import type { Generation } from './generations.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const CLOCK_SKEW = 3_600_000;

/** A new CA and one certificate from it. The CA's key is then dropped, so it can never sign another. */
export async function issue(hosts: readonly string[], lifetime: number, now: number): Promise<Generation> {
  const [authority, server] = await Promise.all([newKeys(), newKeys()]);
  const issuer = `CN=lockstep-admission-ca-${randomBytes(4).toString('hex')}`;
  const validity = { notBefore: new Date(now - CLOCK_SKEW), notAfter: new Date(now + lifetime) };
  const sign = async (
    subject: string,
    keys: webcrypto.CryptoKeyPair,
    extensions: x509.Extension[],
  ): Promise<string> => {
    const signing = { issuer, signingKey: authority.privateKey, signingAlgorithm: ALGORITHM };
    const fields = { subject, publicKey: keys.publicKey, extensions, ...validity, ...signing };
    return `${(await x509.X509CertificateGenerator.create(fields, webcrypto)).toString('pem')}\n`;
  };
  return {
    ca: await sign(issuer, authority, [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ]),
    cert: await sign('CN=lockstep-admission', server, [
      new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    ]),
    key: KeyObject.from(server.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}
