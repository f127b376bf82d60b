import { type ImageReference, repositoryOf, withVersion } from '../../image/reference.js';
import type { RegistryClient } from '../../registry/client.js';
import { parsePlatform, type Platform } from '../../registry/platform.js';
import type { Access, Build, BuildAnswer } from '../../registry/types.js';
import { remember } from '../../system/collections.js';
import { UnavailableError } from '../../system/errors.js';
import { counted, listed } from '../../system/words.js';
import type { CurrentVersion, TagPolicy, UpdateRule } from '../rules/types.js';
import { isKept, keptVariant, type Sieve, sieveFor } from './candidates.js';
import { FirstSeen } from './first-seen.js';
import { rankByName } from './name-order.js';
import { type Dated, rankByBuild, rankByFirstSeen, rankByListing } from './time-order.js';
import type { Ranking } from './types.js';

export function builtAt(builds: readonly Build[]): number | undefined {
  const dates = builds.flatMap(({ created }) => created ?? []);
  return dates.length > 0 ? Math.max(...dates) : undefined;
}

export function platformsOf({ platforms = [] }: TagPolicy): Platform[] | undefined {
  return platforms.length === 0 ? undefined : platforms.flatMap((text) => parsePlatform(text) ?? []);
}

/** Reads what a rule's order needs, and ranks. Make one for a run: rules that are alike share the work. */
export class Scanner {
  private readonly sieves = new Map<string, Promise<Sieve>>();
  private readonly rankings = new WeakMap<readonly string[], Map<string, Ranking>>();
  private readonly firstSeen: FirstSeen;

  /** `cache` is the folder in which `last-pushed` keeps its record. */
  constructor(
    readonly registry: RegistryClient,
    { cache }: { cache?: string } = {},
  ) {
    this.firstSeen = new FirstSeen(cache);
  }

  /** @throws UnavailableError if a part of what the order needs could not be read */
  async rank(
    { image, policy }: UpdateRule,
    tags: readonly string[],
    current: CurrentVersion,
    { now, ...access }: Access & { now: number },
  ): Promise<Ranking> {
    const policyKey = JSON.stringify(policy);
    const sieve = await remember(this.sieves, policyKey, () => sieveFor(policy));
    const kept = keptVariant(sieve, current.tag);
    if (policy.strategy !== 'newest-build' && policy.strategy !== 'last-pushed') {
      const lineage = { kept, dotted: /^v?\d+\.\d/.test(current.tag ?? '') };
      const shared = this.rankings.get(tags) ?? new Map<string, Ranking>();
      this.rankings.set(tags, shared);
      return remember(shared, policyKey + JSON.stringify(lineage), () => rankByName(sieve, tags, lineage));
    }

    const candidates = tags.filter((tag) => sieve.passes(tag) && isKept(tag, kept));
    const order = this.registry.tagOrder(image);
    if (order !== 'none') return rankByListing(tags, candidates, order);
    const query = { ...access, platforms: platformsOf(policy) };
    const images = datedImages(await this.registry.builds(image, candidates, query));
    if (policy.strategy === 'last-pushed') {
      return rankByFirstSeen(images, this.firstSeen.record(repositoryOf(image), tags, now));
    }
    const scanned = images.get(current.tag ?? '');
    const known = scanned && (current.digest ?? scanned.digest) === scanned.digest;
    return rankByBuild(images, current, known ? scanned : await this.running(image, current, query));
  }

  private async running(image: ImageReference, current: CurrentVersion, query: Access): Promise<Dated | undefined> {
    const version = current.digest ?? current.tag;
    if (version === undefined) return undefined;
    return datedImages(new Map([[version, await this.registry.build(withVersion(image, current), query)]])).get(
      version,
    );
  }
}

/** Leaves out tags that are gone, hold no image, or have none of the platforms. */
function datedImages(answers: ReadonlyMap<string, BuildAnswer>): Map<string, Dated> {
  const images = new Map<string, Dated>();
  const unread = new Map<string, string>();
  for (const [tag, answer] of answers) {
    if (answer.status === 'found') {
      if (answer.builds.length > 0) images.set(tag, { digest: answer.digest, built: builtAt(answer.builds) });
    } else if (answer.status !== 'missing') unread.set(tag, answer.reason);
  }
  const [reason] = unread.values();
  if (reason === undefined) return images;
  throw new UnavailableError(
    `${counted(unread.size, 'tag')} could not be read (${listed([...unread.keys()].sort(), 3)}): ${reason}`,
  );
}
