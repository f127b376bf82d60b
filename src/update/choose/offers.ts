import type { CurrentVersion, TagPolicy } from '../rules/types.js';
import type { Ranking } from './types.js';

export function pinsDigest(policy: TagPolicy, current: CurrentVersion): boolean {
  return policy.strategy === 'digest' || policy.pinDigest !== undefined || current.digest !== undefined;
}

/** The tags worth writing, best first. The current tag comes last, and only if its name or digest may need a change. */
export function offersOf(ranking: Ranking, current: CurrentVersion, policy: TagPolicy): string[] {
  const isCandidate = current.tag !== undefined && ranking.tags.includes(current.tag);
  const worthIt = (tag: string): boolean => {
    const order = ranking.compare(tag, current);
    if (order === undefined) return tag !== current.tag;
    // Among equals the current tag stays, or two names of one image would take turns.
    return order > 0 || (!isCandidate && (order === 0 || policy.allowDowngrade === true));
  };
  const end = ranking.tags.findIndex((tag) => !worthIt(tag));
  const offers = ranking.tags.slice(0, end < 0 ? undefined : end);
  const repins = policy.pinDigest === 'always' || (policy.pinDigest === 'once' && current.digest === undefined);
  const rewrites = isCandidate && (repins || current.elsewhere);
  return current.tag !== undefined && rewrites ? [...new Set([...offers, current.tag])] : offers;
}

/** The version, among those that a person rolled back from, that taking this candidate would bring back. */
export function undoneRollback(
  candidate: { tag: string; digest: string },
  rolledBackFrom: readonly CurrentVersion[],
  current: CurrentVersion,
  ranking?: Ranking,
): CurrentVersion | undefined {
  return rolledBackFrom.find((left) => {
    if (left.digest === candidate.digest) return true;
    if (!ranking || candidate.tag === current.tag || left.tag === undefined) return false;
    // A change to something newer was no rollback, and a tag between the two was passed over on purpose.
    if ((ranking.compare(left.tag, current) ?? 1) < 0) return false;
    return left.tag === candidate.tag || (ranking.compare(candidate.tag, left) ?? 1) <= 0;
  });
}
