import { compareNumbers, compareValues, compareVersions, parseVersion, type Version } from '../../image/version.js';
import { isKept, type KeptVariant, type Sieve } from './candidates.js';
import { calendarFields, compareFields, compareNaturally, decimalFields, numericFields } from './numbers.js';
import type { Ranking } from './types.js';
import { partsOf } from './variant.js';

interface Order<Key> {
  /** Undefined for a tag that has no place in the order. */
  keyOf(tag: string): Key | undefined;
  compare(a: Key, b: Key): number;
  admits?(tag: string, key: Key): boolean;
}

/** What of the current tag bears on the ranking. Rules that agree in this can share one. */
export interface Lineage {
  kept?: KeptVariant;
  /** Whether it is a version with dots, beside which a long bare number is a date or a commit. */
  dotted: boolean;
}

/** `version` is the tag without its variant. Beside other variants it stands as `rank`: a prerelease named for its own. */
interface VersionKey {
  version: Version;
  rank: Version;
}

/** Ranks tags by their names alone. */
export function rankByName(sieve: Sieve, tags: readonly string[], lineage: Lineage): Ranking {
  const { strategy, dialect, filter, suffix, sortKey } = sieve.policy;
  const { kept } = lineage;
  const passing = tags.filter((tag) => sieve.passes(tag));
  if (strategy === 'semver') return rankByVersion(sieve, passing, lineage);
  if (strategy === 'alphabetical') {
    // Outside the filter a name says nothing: `latest` is not newer than `2026-01-30`.
    const keyOf = (tag: string): string | undefined => (sieve.passes(tag) ? (sieve.extract(tag) ?? tag) : undefined);
    return ranked(sieve, { keyOf, compare: compareValues }, passing, kept);
  }
  const read = strategy === 'calendar' ? calendarFields : dialect === 'flux' ? decimalFields : numericFields;
  const bare = kept !== undefined || filter !== undefined || suffix === 'any';
  const textOf = (tag: string): string => (sortKey ? (sieve.extract(tag) ?? '') : bare ? partsOf(tag).base : tag);
  return ranked(sieve, { keyOf: (tag) => read(textOf(tag)), compare: compareFields }, passing, kept);
}

function rankByVersion(sieve: Sieve, tags: readonly string[], { kept, dotted }: Lineage): Ranking {
  const order = versionOrder(sieve, { kept, dotted });
  const ranking = ranked(sieve, order, tags, kept);
  const [other] = kept ? ranked(sieve, versionOrder(sieve, { dotted }), tags).tags : [];
  const [ours, theirs] = [ranking.tags[0], other].map((tag) => order.keyOf(tag ?? '')?.version);
  return ours && theirs && compareNumbers(theirs, ours) > 0 ? { ...ranking, otherVariant: other } : ranking;
}

function versionOrder(sieve: Sieve, { kept, dotted }: Lineage): Order<VersionKey> {
  const { dialect, sortKey } = sieve.policy;
  const textOf = (tag: string): string => (sortKey ? (sieve.extract(tag) ?? '') : tag);
  return {
    keyOf: (tag) => {
      const { base, family } = partsOf(textOf(tag));
      const version = parseVersion(base);
      return version && { version, rank: family && !kept ? { ...version, prerelease: [family] } : version };
    },
    compare: (a, b) => compareVersions(a.rank, b.rank) || compareVersions(a.version, b.version),
    admits: (tag, { version }) => {
      const text = textOf(tag);
      if (dialect === 'flux' && !/^v?\d+\.\d+\.\d/.test(text)) return false;
      if (dotted && !sortKey && /^\d{5,}(?:-|$)/.test(text)) return false;
      // Where the variant is kept, a range may be written for the version alone: `~6.2` takes 6.2.5-alpine.
      const whole = parseVersion(text);
      return (whole !== undefined && sieve.range.admits(whole)) || (kept !== undefined && sieve.range.admits(version));
    },
  };
}

function ranked<Key>({ policy }: Sieve, order: Order<Key>, tags: readonly string[], kept?: KeptVariant): Ranking {
  interface Entry {
    tag: string;
    key: Key;
  }
  const entryOf = (tag: string | undefined): Entry | undefined => {
    const key = tag === undefined ? undefined : order.keyOf(tag);
    return tag === undefined || key === undefined ? undefined : { tag, key };
  };
  const compare = (a: Entry, b: Entry): number =>
    (policy.reversed ? -1 : 1) * (order.compare(a.key, b.key) || compareSuffixes(a.tag, b.tag));

  const entries = tags
    .flatMap((tag) => (isKept(tag, kept) && entryOf(tag)) || [])
    .filter(({ tag, key }) => order.admits?.(tag, key) ?? true)
    .sort((a, b) => compare(b, a) || compareValues(b.tag, a.tag));
  return {
    tags: entries.map(({ tag }) => tag),
    doubts: [],
    compare: (tag, other) => {
      const [a, b] = [entryOf(tag), entryOf(other.tag)];
      if (!a || !b) return undefined;
      return compare(a, b) < 0 && differInVariantOnly(a.tag, b.tag) ? 0 : compare(a, b);
    },
  };
}

/** Orders the rebuilds of one version: `-debian-12-r10` is above `-debian-12-r9`. */
function compareSuffixes(a: string, b: string): number {
  return compareNaturally(a.slice(partsOf(a).base.length), b.slice(partsOf(b).base.length));
}

/** Changing from `6.2.5` to `6.2.5-alpine` is no downgrade. */
function differInVariantOnly(a: string, b: string): boolean {
  const [left, right] = [partsOf(a), partsOf(b)];
  return left.base === right.base && left.family !== right.family;
}
