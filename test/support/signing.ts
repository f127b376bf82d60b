// Signs in process, in Cosign's formats, for a fakeRegistry. test/real/cosign.test.ts holds these shapes to the real tool's.
import { createHash, generateKeyPairSync, sign } from 'node:crypto';
import { OCI_INDEX, OCI_MANIFEST, part } from './images.js';

const BUNDLE = 'application/vnd.dev.sigstore.bundle.v0.3+json';
const IN_TOTO = 'application/vnd.in-toto+json';
const EMPTY = part('application/vnd.oci.empty.v1+json', {});

const base64 = (bytes) => Buffer.from(bytes).toString('base64');
const hash = (bytes) => ({ algorithm: 'sha256', value: createHash('sha256').update(bytes).digest('hex') });

export function newKey() {
  const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return { ...pair, pem: pair.publicKey.export({ type: 'spki', format: 'pem' }) };
}

/**
 * Adds a signature for `digest` to a repository. `key` comes from `newKey` or from a Sigstore's `certify`.
 *
 * Options: `format` ('sig-tag' or 'bundle'), `annotations`, `predicateType` (makes an attestation), `tagPrefix`,
 * `sigstore` (logs it there), `timestamp` (a signed one from that Sigstore), `claims` (another digest to sign), and
 * `untyped` (lists a bundle in the fallback tag under the empty type, as Cosign 3.0 does).
 */
export async function signWithKey(registry, repository, digest, key, options = {}) {
  const { format = 'sig-tag', claims = digest, annotations, predicateType } = options;
  const subject = [{ digest: { sha256: claims.slice(7) }, annotations }];
  const statement = { subject, predicateType: predicateType ?? 'https://sigstore.dev/cosign/sign/v1' };
  const critical = { image: { 'docker-manifest-digest': claims }, type: 'cosign container image signature' };
  const signed =
    format === 'bundle' || predicateType
      ? enveloped(JSON.stringify({ _type: 'https://in-toto.io/Statement/v1', ...statement }), key)
      : plain(JSON.stringify({ critical, optional: annotations ?? null }), key);
  const proofs = {
    certificate: key.certificate,
    logged: await options.sigstore?.log(signed.entry),
    stamp: await options.timestamp?.stamp(signed.signature),
  };
  (format === 'bundle' ? addBundle : addLayer)(registry, repository, digest, { ...signed, ...proofs }, options);
}

function plain(payload, key) {
  const signature = sign('sha256', Buffer.from(payload), key.privateKey);
  const publicKey = { content: base64(key.certificate ?? key.pem) };
  const spec = { data: { hash: hash(payload) }, signature: { content: base64(signature), publicKey } };
  const blob = part('application/vnd.dev.cosign.simplesigning.v1+json', payload);
  return { signature, blob, entry: { apiVersion: '0.0.1', kind: 'hashedrekord', spec } };
}

function enveloped(payload, key) {
  const message = `DSSEv1 ${IN_TOTO.length} ${IN_TOTO} ${Buffer.byteLength(payload)} ${payload}`;
  const signature = sign('sha256', Buffer.from(message), key.privateKey);
  const envelope = { payload: base64(payload), payloadType: IN_TOTO, signatures: [{ sig: base64(signature) }] };
  const signatures = [{ signature: base64(signature), verifier: base64(key.certificate ?? key.pem) }];
  const entry = { apiVersion: '0.0.1', kind: 'dsse', spec: { payloadHash: hash(payload), signatures } };
  return { signature, envelope, entry, blob: part('application/vnd.dsse.envelope.v1+json', envelope) };
}

function addLayer(registry, repository, digest, signed, { tagPrefix = '', chain }) {
  const { signature, envelope, blob, certificate, logged, stamp } = signed;
  const { verification, ...Payload } = logged ?? {};
  const annotations = {
    'dev.cosignproject.cosign/signature': envelope ? '' : base64(signature),
    'dev.sigstore.cosign/certificate': certificate,
    'dev.sigstore.cosign/chain': chain,
    'dev.sigstore.cosign/bundle':
      logged && JSON.stringify({ SignedEntryTimestamp: verification.signedEntryTimestamp, Payload }),
    'dev.sigstore.cosign/rfc3161timestamp': stamp && JSON.stringify({ SignedRFC3161Timestamp: stamp }),
  };
  const tag = `${tagPrefix}${digest.replace(':', '-')}.${envelope ? 'att' : 'sig'}`;
  const layers = [...(tagged(registry, repository, tag).layers ?? []), { ...blob.descriptor, annotations }];
  const manifest = part(OCI_MANIFEST, { schemaVersion: 2, config: EMPTY.descriptor, layers });
  registry.store(`${repository}:${tag}`, { blobs: [blob], manifests: [manifest] });
}

function addBundle(registry, repository, digest, { envelope, certificate, logged, stamp }, { untyped }) {
  const rawBytes = certificate?.replace(/-----[^-]+-----|\s/g, '');
  const verificationMaterial = {
    ...(certificate ? { certificate: { rawBytes } } : { publicKey: { hint: 'key' } }),
    tlogEntries: logged ? [bundledEntry(logged)] : [],
    timestampVerificationData: { rfc3161Timestamps: stamp ? [{ signedTimestamp: stamp }] : [] },
  };
  const blob = part(BUNDLE, { mediaType: BUNDLE, verificationMaterial, dsseEnvelope: envelope });
  const fields = { artifactType: BUNDLE, config: EMPTY.descriptor, layers: [blob.descriptor], subject: { digest } };
  const manifest = part(OCI_MANIFEST, { schemaVersion: 2, ...fields });
  registry.store(repository, { blobs: [blob], manifests: [manifest] });
  if (registry.referrersApi) return;

  const tag = digest.replace(':', '-');
  const entry = { ...manifest.descriptor, artifactType: untyped ? EMPTY.descriptor.mediaType : BUNDLE };
  const manifests = [...(tagged(registry, repository, tag).manifests ?? []), entry];
  registry.store(`${repository}:${tag}`, { manifests: [part(OCI_INDEX, { schemaVersion: 2, manifests })] });
}

function bundledEntry({ body, integratedTime, logID, logIndex, verification }) {
  const fromHex = (hex) => base64(Buffer.from(hex, 'hex'));
  const { rootHash, checkpoint, ...proof } = verification.inclusionProof;
  return {
    logIndex,
    integratedTime,
    logId: { keyId: fromHex(logID) },
    kindVersion: { kind: 'dsse', version: '0.0.1' },
    canonicalizedBody: body,
    inclusionPromise: { signedEntryTimestamp: verification.signedEntryTimestamp },
    inclusionProof: { ...proof, rootHash: fromHex(rootHash), checkpoint: { envelope: checkpoint } },
  };
}

function tagged(registry, repository, tag) {
  const stored = registry.repositories.get(repository);
  return JSON.parse(stored?.manifests.get(stored.tags.get(tag))?.bytes ?? '{}');
}
