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

/** Ranks tags by their names alone. */
export function rankByName(sieve: Sieve, tags: readonly string[], lineage: Lineage): Ranking {
  const { strategy, dialect, filter, suffix, sortKey } = sieve.policy;
  const { kept } = lineage;
  const textOf = (tag: string, bare: boolean): string | undefined =>
    sortKey === undefined ? (bare ? partsOf(tag).base : tag) : sieve.extract(tag);
  const passing = tags.filter((tag) => sieve.passes(tag));

  if (strategy === 'semver') {
    const order = (bare: boolean): Order<Version> => semverOrder(sieve, (tag) => textOf(tag, bare), lineage);
    const ranking = ranked(sieve, order(kept !== undefined), passing, kept);
    const [best] = ranking.tags;
    const [other] = kept ? ranked(sieve, order(false), passing).tags : [];
    const [ours, theirs] = [best, other].map((tag) => order(true).keyOf(tag ?? ''));
    return ours && theirs && compareNumbers(theirs, ours) > 0 ? { ...ranking, otherVariant: other } : ranking;
  }
  if (strategy === 'alphabetical') {
    // Outside the filter a name says nothing: `latest` is not newer than `2026-01-30`.
    const keyOf = (tag: string): string | undefined => (sieve.passes(tag) ? textOf(tag, false) : undefined);
    return ranked(sieve, { keyOf, compare: compareValues }, passing, kept);
  }
  const read = strategy === 'calendar' ? calendarFields : dialect === 'flux' ? decimalFields : numericFields;
  const bare = kept !== undefined || filter !== undefined || suffix === 'any';
  return ranked(sieve, { keyOf: (tag) => read(textOf(tag, bare) ?? ''), compare: compareFields }, passing, kept);
}

function semverOrder(
  { policy, range }: Sieve,
  textOf: (tag: string) => string | undefined,
  { dotted }: Lineage,
): Order<Version> {
  return {
    keyOf: (tag) => parseVersion(textOf(tag) ?? ''),
    compare: compareVersions,
    admits: (tag, version) => {
      const text = textOf(tag) ?? '';
      if (policy.dialect === 'flux' && !/^v?\d+\.\d+\.\d/.test(text)) return false;
      if (dotted && policy.sortKey === undefined && /^\d{5,}(?:-|$)/.test(text)) return false;
      // A range may be written for the version alone (`~6.2`) or for the tag with its suffix (`=6.2.5-alpine`).
      const whole = text === tag || policy.sortKey !== undefined ? undefined : parseVersion(tag);
      return range.admits(version) || (whole !== undefined && range.admits(whole));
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
    (policy.reversed ? -1 : 1) * (order.compare(a.key, b.key) || (kept ? compareSuffixes(a.tag, b.tag) : 0));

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
