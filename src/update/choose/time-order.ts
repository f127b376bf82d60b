import { compareValues } from '../../image/version.js';
import type { TagOrder } from '../../registry/types.js';
import { listed } from '../../system/words.js';
import type { CurrentVersion } from '../rules/types.js';
import type { Doubt, Ranking } from './types.js';

/** What a tag holds. */
export interface Dated {
  digest: string;
  /** Epoch milliseconds. Unset for an image that says nothing true about when it was built. */
  built?: number;
}

const ADD_A_DATE =
  'Give builds the annotation org.opencontainers.image.created, or use the last-pushed strategy, or tags that sort.';

/** Of equal tags the greatest name wins, but any name beats `latest`, which will not stay on this image. */
function compareNames(a: string, b: string): number {
  return Number(b === 'latest') - Number(a === 'latest') || compareValues(a, b);
}

/** `running` is the current version's own image, which need not be a candidate. */
export function rankByBuild(images: ReadonlyMap<string, Dated>, current: CurrentVersion, running?: Dated): Ranking {
  const builtAt = (tag: string | undefined): number | undefined => images.get(tag ?? '')?.built;
  const undated = [...images.keys()].filter((tag) => builtAt(tag) === undefined).sort();
  const tags = [...images.keys()]
    .filter((tag) => builtAt(tag) !== undefined)
    .sort((a, b) => (builtAt(b) ?? 0) - (builtAt(a) ?? 0) || compareNames(b, a));

  const doubts: Doubt[] = [];
  const newest = tags.filter((tag) => builtAt(tag) === builtAt(tags[0]));
  if (undated.length > 0) {
    doubts.push({ message: `no real build date is known for ${listed(undated, 3)}, so no rank`, fix: ADD_A_DATE });
  }
  if (new Set(newest.map((tag) => images.get(tag)?.digest)).size > 1) {
    doubts.push({ message: `${listed(newest, 3)} are different images with one build date`, fix: ADD_A_DATE });
  }
  const runsUndated = running !== undefined && running.built === undefined;
  if (runsUndated && !undated.includes(current.tag ?? '')) {
    doubts.push({
      message: 'the current image has no real build date, so nothing is known to be newer',
      fix: ADD_A_DATE,
    });
  }
  return {
    tags,
    doubts,
    compare: (tag, other) => {
      if (other === current && runsUndated) return -1;
      const then = other === current ? running?.built : builtAt(other.tag);
      return then === undefined ? undefined : (builtAt(tag) ?? 0) - then;
    },
  };
}

/** For a registry whose tag list is known to be in the order of time. */
export function rankByListing(all: readonly string[], candidates: readonly string[], order: TagOrder): Ranking {
  const places = new Map(all.map((tag, index) => [tag, order === 'latest-first' ? -index : index]));
  return {
    tags: order === 'latest-first' ? candidates : candidates.toReversed(),
    doubts: [],
    compare: (tag, other) => {
      const then = places.get(other.tag ?? '');
      return then === undefined ? undefined : (places.get(tag) ?? 0) - then;
    },
  };
}

/** Registries do not say when a tag was pushed, so the scan that first saw it stands in, and then its build date. */
export function rankByFirstSeen(images: ReadonlyMap<string, Dated>, firstSeen: ReadonlyMap<string, number>): Ranking {
  const firstScan = [...firstSeen.values()].reduce((a, b) => Math.min(a, b), Infinity);
  const seen = (tag: string): number => firstSeen.get(tag) ?? firstScan;
  const compare = (a: string, b: string): number =>
    seen(a) - seen(b) || (images.get(a)?.built ?? 0) - (images.get(b)?.built ?? 0);
  const tags = [...images.keys()].sort((a, b) => compare(b, a) || compareNames(b, a));
  const unordered = tags.length > 1 && tags.every((tag) => seen(tag) === firstScan);
  const doubt = {
    message: 'every candidate was already there at the first scan, so the order of their pushes is not known',
    fix: 'The next push will be noticed, if the cache folder is kept between runs.',
  };
  return {
    tags,
    firstSeen,
    doubts: unordered ? [doubt] : [],
    compare: (tag, { tag: other }) => {
      if (other === undefined || !firstSeen.has(other)) return undefined;
      return seen(tag) === firstScan && seen(other) === firstScan ? 0 : compare(tag, other);
    },
  };
}
