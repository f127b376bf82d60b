// All cryptography is @sigstore/verify's. This file chooses what it checks, and against which trust.
import { createHash } from 'node:crypto';
import { bundleFromJSON } from '@sigstore/bundle';
import { TransparencyLogEntry } from '@sigstore/protobuf-specs';
import { type SignedEntity, toSignedEntity, type TrustMaterial, Verifier } from '@sigstore/verify';
import { InputError, messageOf, UnavailableError } from '../../system/errors.js';
import { fieldsAt, isFields } from '../../system/shape.js';
import type { Candidate } from './discover.js';
import { materialFor, type Part, publicKeyIn } from './material.js';
import type { Trust } from './trust.js';
import type { KeylessSigner, KeySigner, SignatureDemand } from './types.js';

type Demand = Pick<SignatureDemand, 'signer' | 'requireLog' | 'trust'>;

const HASHES = new Map([
  ['sha256', 'SHA2_256'],
  ['sha384', 'SHA2_384'],
  ['sha512', 'SHA2_512'],
]);
const NO_LOG_ENTRY = 'it has no transparency log entry, which the policy requires';

/**
 * Why the candidate is not a valid signature by the demanded signer, if it is not. What it signs is not looked at.
 * @throws InputError or UnavailableError if that cannot be told
 */
export async function invalidity(candidate: Candidate, demand: Demand, trust: Trust): Promise<string | undefined> {
  const { signer } = demand;
  const hash = (signer.kind === 'key' && signer.hashAlgorithm?.toLowerCase()) || 'sha256';
  if (!HASHES.has(hash)) throw new InputError(`the hash algorithm ${hash} is not supported`);
  if (hash !== 'sha256' && !candidate.payload) throw new UnavailableError(`a bundle cannot be checked with ${hash}`);
  try {
    const entity = entityOf(candidate, hash);
    if (signer.kind === 'key') return await byKey(entity, signer, demand, trust);
    return await byCertificate(entity, signer, demand, trust, candidate.chain);
  } catch (error) {
    if (error instanceof InputError || error instanceof UnavailableError) throw error;
    const message = messageOf(error);
    if (/^unsupported /.test(message)) throw new UnavailableError(`its log entry cannot be judged (${message})`);
    return `it is not valid (${message})`;
  }
}

function entityOf({ bundle, payload }: Candidate, hash: string): SignedEntity {
  if (!isFields(bundle)) throw new Error('not a JSON object');
  // The statement that is judged is the envelope's, so the envelope must be what is verified.
  if (bundle.dsseEnvelope !== undefined && bundle.messageSignature !== undefined) throw new Error('two contents');
  if (!payload || bundle.dsseEnvelope) return toSignedEntity(bundleFromJSON(bundle));
  // The log entry is compared with this digest, so it comes from the payload and not from the signer.
  const messageDigest = { algorithm: HASHES.get(hash), digest: createHash(hash).update(payload).digest('base64') };
  const messageSignature = { messageDigest, ...fieldsAt(bundle, 'messageSignature') };
  if (messageSignature.messageDigest.digest !== messageDigest.digest) throw new Error('digest mismatch');
  return toSignedEntity(bundleFromJSON({ ...bundle, messageSignature }), payload);
}

async function byKey(
  found: SignedEntity,
  signer: KeySigner,
  demand: Demand,
  trust: Trust,
): Promise<string | undefined> {
  const key = publicKeyIn(signer.pem);
  if (!found.signature.verifySignature(key)) return 'it was not made with that key';
  if (!demand.requireLog) return undefined;
  if (found.tlogEntries.length === 0) return NO_LOG_ENTRY;

  const material = await materialFor(['tlogs'], demand, trust, found);
  const publicKey: TrustMaterial['publicKey'] = () => ({ publicKey: key, validFor: () => true });
  const entity: SignedEntity = { ...found, key: { $case: 'public-key', hint: '' }, timestamps: [] };
  new Verifier({ ...material, publicKey }, { timestampThreshold: 0 }).verify(entity);
  return undefined;
}

async function byCertificate(
  found: SignedEntity,
  signer: KeylessSigner,
  demand: Demand,
  trust: Trust,
  chain?: string,
): Promise<string | undefined> {
  if (found.key.$case !== 'certificate') return 'it was made with a key, not a certificate';
  if (demand.requireLog && found.tlogEntries.length === 0) return NO_LOG_ENTRY;
  const entity = demand.requireLog ? found : withoutLog(found);
  if (signer.ignoreSct) hideSct(found.key.certificate);

  const parts: Part[] = ['certificateAuthorities'];
  if (demand.requireLog) parts.push('tlogs');
  if (!signer.ignoreSct) parts.push('ctlogs');
  if (entity.timestamps.some(({ $case }) => $case === 'timestamp-authority')) parts.push('timestampAuthorities');
  const thresholds = { tlogThreshold: demand.requireLog ? 1 : 0, ctlogThreshold: signer.ignoreSct ? 0 : 1 };
  const material = await materialFor(parts, demand, trust, { ...entity, chain });
  const { identity } = new Verifier(material, thresholds).verify(entity);

  const [issuer, subject] = [identity?.extensions?.issuer ?? '', identity?.subjectAlternativeName ?? ''];
  if (signer.accepts({ issuer, subject })) return undefined;
  return `it was made by ${subject || 'no named subject'} (issuer ${issuer || 'not named'})`;
}

/** As in Cosign, with the log ignored a certificate must be valid at a signed timestamp, or else now. */
function withoutLog(entity: SignedEntity): SignedEntity {
  const stamps = entity.timestamps.filter(({ $case }) => $case === 'timestamp-authority');
  const now = { integratedTime: Math.floor(Date.now() / 1000), inclusionPromise: {}, logId: {} };
  const clock = { $case: 'transparency-log', tlogEntry: TransparencyLogEntry.fromJSON(now) };
  return {
    ...entity,
    tlogEntries: [],
    timestamps: stamps.length > 0 ? stamps : [clock as SignedEntity['timestamps'][0]],
  };
}

/** The verifier fails on a proof from a log that it does not know, even if none is required. It reads them from a clone. */
function hideSct(certificate: Extract<SignedEntity['key'], { $case: 'certificate' }>['certificate']): void {
  const bare = certificate.clone();
  bare.extensions.length = 0;
  certificate.clone = () => bare;
}
