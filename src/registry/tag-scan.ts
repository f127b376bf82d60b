import pLimit from 'p-limit';
import type { Builds } from './builds.js';
import type { Cache } from './cache.js';
import { answered } from './failure.js';
import type { Platform } from './platform.js';
import type { Repository } from './repository.js';
import type { BuildAnswer, Failure } from './types.js';

/** Where a tag pointed, and when that was last confirmed. */
interface Sighting {
  digest: string;
  at: number;
  moves?: true;
}

export interface ScanOptions {
  builds: Builds;
  cache: Cache;
  /** Milliseconds for which a sighting may stand in for a request. */
  trustedFor: number;
  platforms?: readonly Platform[];
}

/** So few tags are all asked for. */
const FEW_TAGS = 16;
const SPOT_CHECKS = 8;
const AT_A_TIME = 16;
const GIVE_UP_AFTER = 8;
/** A full version, a commit, or a build number or date: names that are pushed once by convention. */
const NAMES_ONE_BUILD = /\d+\.\d+\.\d+|(?:^|[^a-z0-9]|\bg)[0-9a-f]{7,}(?:$|[^a-z0-9])|(?:^|[-_])[a-z]?\d+$/i;
const FLOATS = /^v?\d{1,2}$|latest|snapshot|^(?:pr|mr)[-_]?\d+$/i;

/**
 * The builds behind many tags, without a request for each. A tag can be pushed again, so memory stands in only for
 * tags that are named for one build and were never seen to move. The newest build and the tags confirmed longest ago
 * are asked for anyway, and if one of them has moved, all are.
 */
export class TagScan {
  private readonly key: string;
  private readonly answers = new Map<string, BuildAnswer>();
  private readonly confirmed = new Map<string, Sighting>();
  private readonly failures: Failure[] = [];
  private readonly slots = pLimit(AT_A_TIME);

  constructor(
    private readonly repository: Repository,
    private readonly options: ScanOptions,
  ) {
    this.key = `tags ${repository.host}/${repository.path}`;
  }

  async run(tags: readonly string[]): Promise<Map<string, BuildAnswer>> {
    // The list proves that this caller may see the repository, and that a remembered tag is still there.
    const listed = new Set(await this.repository.tags());
    // All scans of a run start from the same memory, so that they make, and share, the same spot checks.
    const memory = await this.repository.once(this.key, () => Promise.resolve(this.recall()));
    const trusted = tags
      .flatMap((tag) => {
        const sighting = memory.get(tag);
        return sighting && listed.has(tag) && this.trusts(tag, sighting) ? [{ tag, ...sighting }] : [];
      })
      .sort((a, b) => a.at - b.at);

    const unasked = trusted.length > FEW_TAGS ? trusted.slice(SPOT_CHECKS) : [];
    const assumed = new Map(unasked.map(({ tag, digest }) => [tag, digest]));
    await Promise.all(tags.map((tag) => this.ask(tag, assumed.get(tag))));
    const doubted = [...assumed.keys()].filter((tag) => this.answers.get(tag)?.status !== 'found');
    await Promise.all([...doubted, ...this.newest()].map((tag) => this.ask(tag)));
    if (trusted.some(({ tag, digest }) => (this.confirmed.get(tag)?.digest ?? digest) !== digest)) {
      await Promise.all([...assumed.keys()].map((tag) => this.ask(tag)));
    }
    this.store(listed);
    return new Map(tags.flatMap((tag) => [this.answers.get(tag) ?? []].flat().map((answer) => [tag, answer] as const)));
  }

  private trusts(tag: string, { at, moves }: Sighting): boolean {
    const age = Date.now() - at;
    return !moves && age >= 0 && age < this.options.trustedFor && NAMES_ONE_BUILD.test(tag) && !FLOATS.test(tag);
  }

  private ask(tag: string, assumed?: string): Promise<void> {
    return this.slots(async () => {
      // The scan is incomplete by now, and more requests would only use up the quota.
      const hopeless = this.failures[GIVE_UP_AFTER - 1];
      const answer =
        hopeless ??
        (await answered(async () => {
          const digest = assumed ?? (await this.repository.resolve(tag));
          if (!assumed) this.confirmed.set(tag, { digest, at: Date.now() });
          return { digest, builds: await this.options.builds.of(this.repository, digest, this.options.platforms) };
        }));
      if (answer.status === 'unknown' && !assumed) this.failures.push(answer);
      this.answers.set(tag, answer);
    });
  }

  private newest(): string[] {
    let best: { tag: string; created: number } | undefined;
    for (const [tag, answer] of this.answers) {
      for (const { created = 0 } of answer.status === 'found' ? answer.builds : []) {
        if (!best || created > best.created || (created === best.created && tag > best.tag)) best = { tag, created };
      }
    }
    return best ? [best.tag] : [];
  }

  private recall(): Map<string, Sighting> {
    return new Map(this.options.cache.get<[string, Sighting][]>(this.key));
  }

  private store(listed: ReadonlySet<string>): void {
    const memory = this.recall();
    for (const [tag, sighting] of this.confirmed) {
      const earlier = memory.get(tag);
      const moves = earlier && (earlier.moves || earlier.digest !== sighting.digest);
      memory.set(tag, moves ? { ...sighting, moves } : sighting);
    }
    const kept = [...memory].filter(([tag]) => listed.has(tag) && this.answers.get(tag)?.status !== 'missing');
    this.options.cache.set(this.key, kept);
  }
}
