// A layer of Cosign's `.sig` or `.att` tag holds the same parts as a Sigstore bundle, in annotations.
import { certificatesIn } from '../../net/connections.js';
import { jsonOf } from '../../net/http.js';
import type { Descriptor } from '../../registry/types.js';
import { at, stringAt } from '../../system/shape.js';
import type { Candidate } from './discover.js';

export const SIGNATURE_LAYER = 'application/vnd.dev.cosign.simplesigning.v1+json';
export const ATTESTATION_LAYER = 'application/vnd.dsse.envelope.v1+json';

export function asBundle({ mediaType, annotations }: Descriptor, blob: Buffer): Candidate {
  const json = (name: string): unknown =>
    jsonOf({ body: Buffer.from(annotations[`dev.sigstore.cosign/${name}`] ?? '') });
  const [certificate] = certificatesIn(annotations['dev.sigstore.cosign/certificate'] ?? '');
  const [logged, signedTimestamp] = [json('bundle'), stringAt(json('rfc3161timestamp'), 'SignedRFC3161Timestamp')];
  const verificationMaterial = {
    ...(certificate
      ? { x509CertificateChain: { certificates: [{ rawBytes: certificate.replace(/-----[^-]+-----|\s/g, '') }] } }
      : { publicKey: { hint: '' } }),
    tlogEntries: logged ? [logEntry(logged)] : [],
    timestampVerificationData: { rfc3161Timestamps: signedTimestamp ? [{ signedTimestamp }] : [] },
  };
  const bundle = { mediaType: 'application/vnd.dev.sigstore.bundle+json;version=0.1', verificationMaterial };
  const chain = annotations['dev.sigstore.cosign/chain'];
  if (mediaType === ATTESTATION_LAYER) return { bundle: { ...bundle, dsseEnvelope: jsonOf({ body: blob }) }, chain };
  const messageSignature = { signature: annotations['dev.cosignproject.cosign/signature'] };
  return { bundle: { ...bundle, messageSignature }, payload: blob, chain };
}

function logEntry(logged: unknown): unknown {
  const body = stringAt(logged, 'Payload', 'body') ?? '';
  const record = jsonOf({ body: Buffer.from(body, 'base64') });
  return {
    logIndex: at(logged, 'Payload', 'logIndex'),
    logId: { keyId: Buffer.from(stringAt(logged, 'Payload', 'logID') ?? '', 'hex').toString('base64') },
    kindVersion: { kind: at(record, 'kind'), version: at(record, 'apiVersion') },
    integratedTime: at(logged, 'Payload', 'integratedTime'),
    inclusionPromise: { signedEntryTimestamp: at(logged, 'SignedEntryTimestamp') },
    canonicalizedBody: body,
  };
}
