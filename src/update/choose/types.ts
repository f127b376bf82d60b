import type { Finding } from '../../findings/types.js';
import type { ImageReference } from '../../image/reference.js';
import type { CurrentVersion } from '../rules/types.js';

export interface Choice {
  /**
   * `update`: write `next`. `held`: something newer exists, but nothing may be written now. `failed`: the rule cannot
   * work. `unknown`: an outside system gave no clear answer. The findings say why.
   */
  status: 'update' | 'up-to-date' | 'held' | 'failed' | 'unknown';
  current: CurrentVersion;
  /** Only for `update`. It has a tag, and a digest where one is to be written. */
  next?: ImageReference;
  /** The best tag by the rule's order, whether or not it was taken. */
  newest?: string;
  /** Better tags that were passed over, best first. */
  held: { tag: string; reason: string }[];
  /** They carry the rule's subject and location. */
  findings: Finding[];
}

export interface Checks {
  /** The gate's findings for a candidate. An error holds it back, and an unknown stops the choice. */
  gate?: (candidate: ImageReference) => Promise<Finding[]>;
  /** The versions that a person has rolled back from. It is asked only when there is something to update to. */
  rolledBackFrom?: () => Promise<CurrentVersion[]>;
}

/** Something that a person should know about an order, because it may hide the right choice. */
export interface Doubt {
  message: string;
  fix: string;
}

export interface Ranking {
  /** The candidates, best first. */
  tags: readonly string[];
  /** Above zero if a candidate is newer than some version. Undefined if that version has no place in the order. */
  compare(tag: string, other: CurrentVersion): number | undefined;
  doubts: Doubt[];
  /** A higher version that exists only without the kept suffix. */
  otherVariant?: string;
  /** When each tag was first seen, for the order that rests on it. */
  firstSeen?: ReadonlyMap<string, number>;
}
