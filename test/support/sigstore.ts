import { createHash, X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { initializeCA, initializeCTLog, initializeTLog, initializeTSA } from '@sigstore/mock';
import { vi } from 'vitest';
import { scratch } from './files.js';
import { newKey } from './signing.js';

const bytesOf = (view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength);
const pemOf = (view) => new X509Certificate(bytesOf(view)).toString();

/**
 * Stand-ins for Fulcio, Rekor, a certificate log and a timestamp authority, whose clocks stand `age` ago. Certificates
 * last ten minutes. `rootFile` is their trusted_root.json.
 */
export async function mockSigstore({ age = 3_600_000, loggedAfter = 0 } = {}) {
  // The mock writes a fraction of a second that ends in 0 in a form that DER forbids.
  const now = new Date(Math.floor((Date.now() - age) / 1000) * 1000);
  const keys = { ca: newKey(), ctLog: newKey(), log: newKey(), tsa: newKey() };
  // The mock dates its roots by the system's clock.
  vi.setSystemTime(now.getTime() - 60_000);
  const ca = await initializeCA(keys.ca, await initializeCTLog(keys.ctLog, now), now);
  const log = await initializeTLog('https://rekor.example', keys.log, new Date(now.getTime() + loggedAfter));
  const tsa = await initializeTSA(keys.tsa, now);
  vi.useRealTimers();

  const chain = (...certificates) => ({
    certChain: { certificates: certificates.map((one) => ({ rawBytes: bytesOf(one).toString('base64') })) },
  });
  const root = JSON.stringify({
    mediaType: 'application/vnd.dev.sigstore.trustedroot+json;version=0.1',
    certificateAuthorities: [chain(ca.rootCertificate)],
    timestampAuthorities: [chain(tsa.intCertificate, tsa.rootCertificate)],
    tlogs: [logInstance(keys.log)],
    ctlogs: [logInstance(keys.ctLog)],
  });
  return {
    root,
    rootFile: join(scratch({ 'trusted_root.json': root }), 'trusted_root.json'),
    roots: pemOf(ca.rootCertificate),
    logKeys: keys.log.pem,
    ctLogKeys: keys.ctLog.pem,
    timestampChain: pemOf(tsa.intCertificate) + pemOf(tsa.rootCertificate),
    log: async (entry) => Object.values(await log.log(entry))[0],
    async stamp(signature) {
      const artifactHash = createHash('sha256').update(signature).digest();
      const request = { artifactHash, hashAlgorithmOID: '2.16.840.1.101.3.4.2.1', nonce: 1, policyOID: '1.2.3' };
      return bytesOf(await tsa.timestamp(request)).toString('base64');
    },
    /** A key with a certificate for this identity. */
    async certify({ subject, issuer }) {
      const key = newKey();
      const publicKey = key.publicKey.export({ type: 'spki', format: 'der' });
      const extensions = [{ oid: '1.3.6.1.4.1.57264.1.8', value: issuer }];
      return {
        ...key,
        certificate: pemOf(await ca.issueCertificate({ publicKey, subjectAltName: subject, extensions })),
      };
    },
  };
}

function logInstance({ publicKey }) {
  const der = publicKey.export({ type: 'spki', format: 'der' });
  return {
    baseUrl: 'https://rekor.example',
    logId: { keyId: createHash('sha256').update(der).digest('base64') },
    publicKey: { rawBytes: der.toString('base64') },
  };
}
