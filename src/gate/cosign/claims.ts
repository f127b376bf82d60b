import { jsonOf } from '../../net/http.js';
import { at, listAt, stringAt } from '../../system/shape.js';
import type { Candidate } from './discover.js';
import type { SignatureDemand } from './types.js';

const PLAIN_SIGNATURE = 'https://sigstore.dev/cosign/sign/v1';

/** The in-toto statement in a candidate's envelope. */
export function statementOf({ bundle }: Candidate): unknown {
  if (stringAt(bundle, 'dsseEnvelope', 'payloadType') !== 'application/vnd.in-toto+json') return undefined;
  return jsonOf({ body: Buffer.from(stringAt(bundle, 'dsseEnvelope', 'payload') ?? '', 'base64') });
}

/** An attestation is not a signature, and one type of attestation is not another. What is unreadable stays, to fail. */
export function isWantedType(type: string | undefined, { predicateType = PLAIN_SIGNATURE }: SignatureDemand): boolean {
  return typeof predicateType !== 'string' || type === undefined || type === predicateType;
}

/** Why the signed content does not say what is demanded about this digest, if it does not. */
export function falseClaim(candidate: Candidate, digest: string, demand: SignatureDemand): string | undefined {
  const claims = candidate.payload ? simpleClaims(candidate.payload) : statementClaims(statementOf(candidate));
  if (claims.length === 0) return 'what it signs is not a statement about an image';
  const own = claims.filter((claim) => claim.digest === digest);
  if (own.length === 0) return 'it was made for another digest';

  const demanded = Object.entries(demand.annotations ?? {});
  const lacking = own.map(({ annotations }) => demanded.find(([key, value]) => at(annotations, key) !== value));
  return lacking.every(Boolean) ? `it lacks the annotation ${lacking[0]?.join('=')}` : undefined;
}

interface Claim {
  digest: string;
  annotations: unknown;
}

/** Cosign ignores the name in a signature, so that one copied along with its image stays valid. */
function simpleClaims(payload: Buffer): Claim[] {
  const content = jsonOf({ body: payload });
  const digest = stringAt(content, 'critical', 'image', 'docker-manifest-digest');
  return digest ? [{ digest, annotations: at(content, 'optional') }] : [];
}

function statementClaims(statement: unknown): Claim[] {
  if (!stringAt(statement, 'predicateType')) return [];
  return listAt(statement, 'subject').flatMap((subject) =>
    ['sha256', 'sha384', 'sha512'].flatMap((algorithm) => {
      const hex = stringAt(subject, 'digest', algorithm);
      return hex ? [{ digest: `${algorithm}:${hex}`, annotations: at(subject, 'annotations') }] : [];
    }),
  );
}
