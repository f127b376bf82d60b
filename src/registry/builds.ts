import { jsonOf } from '../net/http.js';
import { isFields, stringAt, stringMapAt } from '../system/shape.js';
import type { Cache } from './cache.js';
import { promised, RegistryError } from './failure.js';
import { fitsPlatform, type Platform, platformIn } from './platform.js';
import type { Repository } from './repository.js';
import type { Build, RegistryManifest } from './types.js';

/** All that is kept of a digest. It cannot go out of date. */
interface Content {
  /** An index's images. */
  entries?: { digest: string; platform?: Platform }[];
  platform?: Platform;
  created?: number;
  labels?: Record<string, string>;
}

const CREATED = 'org.opencontainers.image.created';
const IMAGE_CONFIGS = new Set([
  'application/vnd.oci.image.config.v1+json',
  'application/vnd.docker.container.image.v1+json',
]);
/** Reproducible builds date an image 0001, 1970 or, with buildpacks, 1980. */
const EARLIEST_REAL_DATE = Date.UTC(1981, 0);
const MAX_NESTING = 4;
const MAX_ENTRIES = 256;

/** What digests hold, read once. Callers first prove that their repository has the digest. */
export class Builds {
  private readonly reading = new Map<string, Promise<Content>>();

  constructor(private readonly cache: Cache) {}

  /** An index says this by itself, so its images are not read. */
  async platforms(repository: Repository, digest: string, depth = 0): Promise<Platform[]> {
    const { entries, platform } = await this.content(repository, digest, depth);
    if (!entries) return platform ? [platform] : [];
    const lists = entries.map(async (entry) =>
      entry.platform ? [entry.platform] : this.platforms(repository, entry.digest, depth + 1),
    );
    return (await Promise.all(lists)).flat();
  }

  async of(repository: Repository, digest: string, wanted: readonly Platform[] = []): Promise<Build[]> {
    const fits = (offered: Platform): boolean =>
      wanted.length === 0 || wanted.some((one) => fitsPlatform(offered, one));
    const collect = async (at: string, depth: number, inherited: Content): Promise<Build[]> => {
      const content = await this.content(repository, at, depth);
      const [platform, created] = [inherited.platform ?? content.platform, content.created ?? inherited.created];
      if (!content.entries)
        return platform && fits(platform) ? [{ platform, created, labels: content.labels ?? {} }] : [];
      const entries = content.entries.filter((entry) => !entry.platform || fits(entry.platform));
      const lists = entries.map((entry) => collect(entry.digest, depth + 1, { platform: entry.platform, created }));
      return (await Promise.all(lists)).flat();
    };
    return collect(digest, 0, {});
  }

  private async content(repository: Repository, digest: string, depth: number): Promise<Content> {
    if (depth > MAX_NESTING) throw new RegistryError('unknown', 'its indexes are nested too deeply');
    // With the host in the key, a registry cannot learn another's labels by claiming its digest.
    const key = `content ${repository.host} ${digest}`;
    const known = this.cache.get<Content>(key);
    if (known) return known;
    // Another caller's failure may be due to its credentials, so only its success is shared.
    const underWay = this.reading.get(key);
    const shared = underWay && (await underWay.catch(() => undefined));
    if (shared) return shared;
    return repository.once(key, async () => {
      const reading = promised('a manifest or its config', read(repository, digest));
      this.reading.set(key, reading);
      const content = await reading.finally(() => this.reading.delete(key));
      this.cache.set(key, content);
      return content;
    });
  }
}

async function read(repository: Repository, digest: string): Promise<Content> {
  const manifest = await repository.readManifest(digest);
  const annotated = realDate(manifest.annotations[CREATED]);
  if (manifest.manifests) return { entries: imagesOf(manifest), created: annotated };
  if (!manifest.config || !IMAGE_CONFIGS.has(manifest.config.mediaType)) return {};

  const config = jsonOf({ body: await repository.blob(manifest.config) });
  if (!isFields(config)) throw new RegistryError('unknown', 'its config is not JSON');
  const labels = stringMapAt(config, 'config', 'Labels');
  // A label may be inherited from the base image, so it comes last.
  const created = realDate(stringAt(config, 'created')) ?? annotated ?? realDate(labels[CREATED]);
  return { platform: platformIn(config), created, labels };
}

function imagesOf({ manifests = [] }: RegistryManifest): Content['entries'] {
  const images = manifests.filter(
    ({ annotations, artifactType, platform }) =>
      annotations['vnd.docker.reference.type'] !== 'attestation-manifest' && (platform || !artifactType),
  );
  if (images.length > MAX_ENTRIES) throw new RegistryError('unknown', `its index has over ${MAX_ENTRIES} entries`);
  return images.map(({ digest, platform }) => ({ digest, platform }));
}

function realDate(text = ''): number | undefined {
  const time = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN;
  return time >= EARLIEST_REAL_DATE ? time : undefined;
}
