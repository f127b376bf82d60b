import type { ImageReference } from '../../image/reference.js';
import type { RegistryClient } from '../../registry/client.js';
import { isExpected } from '../../registry/failure.js';
import type { Access } from '../../registry/types.js';
import { stringAt } from '../../system/shape.js';
import { falseClaim, isWantedType, statementOf } from './claims.js';
import { type Candidate, discover, type Search } from './discover.js';
import type { Trust } from './trust.js';
import type { SignatureDemand, SignatureFormat, SignatureVerdict } from './types.js';

export interface VerifyContext {
  registry: RegistryClient;
  trust: Trust;
  access?: Access;
}

const FORMAT_NAMES: Record<SignatureFormat, string> = { bundle: 'a Cosign 3 bundle', 'sig-tag': 'a .sig tag' };
const FORMATS: SignatureFormat[] = ['bundle', 'sig-tag'];
const MOST_REASONS = 3;

/** Whether the image has a signature that meets the demand. One is enough. An image without a digest is resolved. */
export async function verifyImage(
  image: ImageReference,
  demand: SignatureDemand,
  { registry, trust, access }: VerifyContext,
): Promise<SignatureVerdict> {
  let { digest } = image;
  if (!digest) {
    const resolved = await registry.resolve(image, access);
    if (resolved.status !== 'found') return { status: 'unknown', reason: resolved.reason };
    ({ digest } = resolved);
  }
  const search = { registry, access, demand, digest, source: demand.repository ?? image };

  const verdicts: SignatureVerdict[] = [];
  for (const format of demand.formats) {
    const verdict = await judge(format, search, trust);
    if (verdict.status === 'verified') return verdict;
    verdicts.push(verdict);
  }
  // What could not be read might have verified.
  const unknown = verdicts.find(({ status }) => status === 'unknown');
  if (unknown) return unknown;
  for (const format of FORMATS.filter((one) => !demand.formats.includes(one))) {
    if ((await judge(format, search, trust)).status !== 'verified') continue;
    const reason = `it is signed only as ${FORMAT_NAMES[format]}, which the policy does not read`;
    return { status: 'other-format', format, reason };
  }
  return verdicts.find(({ status }) => status === 'rejected') ?? unsigned(demand);
}

async function judge(format: SignatureFormat, search: Search, trust: Trust): Promise<SignatureVerdict> {
  const valid: Candidate[] = [];
  const [faults, doubts] = [new Set<string>(), new Set<string>()];
  for (const found of await discover(format, search)) {
    if ('status' in found) doubts.add(`a signature could not be read: ${found.reason}`);
    else if (isWantedType(stringAt(statementOf(found), 'predicateType'), search.demand)) {
      try {
        const { invalidity } = await import('./signature.js');
        const fault =
          falseClaim(found, search.digest, search.demand) ?? (await invalidity(found, search.demand, trust));
        if (fault === undefined) valid.push(found);
        else faults.add(fault);
      } catch (error) {
        if (!isExpected(error)) throw error;
        doubts.add(error.message);
      }
    }
  }

  // A policy's conditions hold for every attestation of a type, so none of those may be left unread.
  if (valid.length > 0 && (doubts.size === 0 || typeof search.demand.predicateType !== 'string')) {
    const statements = valid.flatMap((candidate) => statementOf(candidate) ?? []);
    return { status: 'verified', format, untypedFallback: valid.every((one) => one.untypedFallback), statements };
  }
  if (doubts.size > 0) return { status: 'unknown', reason: summary(doubts) };
  if (faults.size > 0) return { status: 'rejected', reason: `no signature is acceptable: ${summary(faults)}` };
  return unsigned(search.demand);
}

function unsigned({ predicateType }: SignatureDemand): SignatureVerdict {
  const wanted = typeof predicateType === 'string' ? `attestation of type ${predicateType}` : 'signature';
  return { status: 'unsigned', reason: `it has no ${wanted}` };
}

function summary(reasons: Set<string>): string {
  return [...reasons].slice(0, MOST_REASONS).join('; ');
}
