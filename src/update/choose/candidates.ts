import type { RE2JS } from 're2js';
import { parseRange, type VersionRange } from '../../image/range.js';
import { compileGlob } from '../../patterns/glob.js';
import { InputError } from '../../system/errors.js';
import { expandSortKey } from '../rules/sort-key.js';
import type { TagPolicy } from '../rules/types.js';
import { partsOf } from './variant.js';

/** Signatures, attestations and referrer lists, which registries keep under tags. */
const ATTACHMENT = /^sha256-[0-9a-f]{64}(?:\.\w+)?$/;

/** A policy with its patterns compiled. */
export interface Sieve {
  policy: TagPolicy;
  range: VersionRange;
  /** Whether the filter takes it, and nothing ignores it. */
  passes(tag: string): boolean;
  /** The extracted sort key. Undefined if the policy has none, or the filter does not match. */
  extract(tag: string): string | undefined;
}

/** The variant that candidates must have: exactly, or whatever its numbers are. */
export interface KeptVariant {
  part: 'variant' | 'family';
  text: string;
}

export async function sieveFor(policy: TagPolicy): Promise<Sieve> {
  const filter = policy.filter === undefined ? undefined : await regexpOf(policy.filter);
  const ignored = [
    ATTACHMENT,
    ...(policy.ignoreGlobs ?? []).map((glob) => sound(compileGlob(glob))),
    ...(await Promise.all((policy.ignoreRegexps ?? []).map(regexpOf))),
  ];
  return {
    policy,
    range: sound(parseRange(policy.range ?? '*')),
    passes: (tag) => !ignored.some((pattern) => pattern.test(tag)) && (filter?.test(tag) ?? true),
    extract: (tag) => {
      if (policy.sortKey === undefined) return undefined;
      const match = filter?.matcher(tag);
      return match?.find() ? expandSortKey(policy.sortKey, (group) => match.group(group)) : undefined;
    },
  };
}

async function regexpOf(pattern: string): Promise<RE2JS> {
  const { compileRegexp } = await import('../../patterns/regexp.js');
  return sound(compileRegexp(pattern));
}

function sound<Compiled extends object>(result: Compiled | { fault: string }): Compiled {
  if ('fault' in result) throw new InputError(`a rule has a broken pattern or range: ${result.fault}`);
  return result;
}

export function keptVariant(sieve: Sieve, currentTag: string | undefined): KeptVariant | undefined {
  const { suffix, filter, strategy } = sieve.policy;
  if (currentTag === undefined || suffix === 'any') return undefined;
  const { variant, family } = partsOf(currentTag);
  if (suffix === 'keep') return { part: 'variant', text: variant };
  if (variant === '' || (filter !== undefined && !sieve.passes(currentTag))) return undefined;
  // These rules already reach suffixed tags, whose numbers may well be build counters.
  const reachesSuffixes = strategy !== 'semver' || filter !== undefined || sieve.range.namesPrerelease;
  return reachesSuffixes ? { part: 'family', text: family } : { part: 'variant', text: variant };
}

export function isKept(tag: string, kept: KeptVariant | undefined): boolean {
  return !kept || partsOf(tag)[kept.part] === kept.text;
}
