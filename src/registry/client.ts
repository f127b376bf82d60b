import { type ImageReference, versionOf } from '../image/reference.js';
import { HttpClient } from '../net/http.js';
import { remember, uniqueBy } from '../system/collections.js';
import { Builds } from './builds.js';
import { Cache } from './cache.js';
import { cloudCredentials } from './credentials/cloud.js';
import { dockerCredentials } from './credentials/docker.js';
import { type Endpoint, locate } from './endpoints.js';
import { answered } from './failure.js';
import { Host, type HostOptions } from './host.js';
import { formatPlatform, type Platform } from './platform.js';
import { type Referrers, Repository } from './repository.js';
import { ANONYMOUS, Session, type Source } from './session.js';
import { SignIn } from './sign-in.js';
import { TagScan } from './tag-scan.js';
import type {
  Access,
  Answer,
  BuildAnswer,
  BuildQuery,
  CredentialSource,
  Descriptor,
  RegistryManifest,
  TagOrder,
  Target,
} from './types.js';

export interface RegistryOptions extends HostOptions {
  endpoints?: readonly Endpoint[];
  caFiles?: readonly string[];
  /** Where build metadata is kept between runs. Only in memory unless given. */
  cacheDir?: string;
  /** Milliseconds for which `builds` may trust where a tag pointed. A day unless given; 0 asks for every tag. */
  tagMemory?: number;
  /** Where Docker's config, proxies and cloud identities are looked up. */
  env?: NodeJS.ProcessEnv;
  /** The repositories for which Docker's config and the cloud identity may be used. All unless given. */
  usesOwnCredentials?: (target: Target) => boolean;
  /** Its requests do not queue behind those of the clients that it shares hosts with. */
  urgent?: boolean;
}

/**
 * Asks container registries. A registry's fault is an answer, never an exception. Equal questions with equal credential
 * sources share one request and its answer, until `forget`.
 */
export class RegistryClient {
  private readonly http: HttpClient;
  private readonly cache: Cache;
  private readonly contents: Builds;
  private readonly ownSources: Source[];
  private readonly hosts: Map<string, SignIn>;
  private readonly repositories = new Map<string, Repository>();
  private readonly sourceNumbers = new Map<CredentialSource, number>();

  constructor(
    private readonly options: RegistryOptions = {},
    parent?: RegistryClient,
  ) {
    const { env = process.env, caFiles, timeout } = options;
    this.http = parent?.http ?? new HttpClient({ env, caFiles, timeout });
    this.cache = parent?.cache ?? new Cache(options.cacheDir);
    this.contents = parent?.contents ?? new Builds(this.cache);
    this.hosts = parent?.hosts ?? new Map<string, SignIn>();
    // A public image in a cloud's registry must not set off a search for an identity.
    this.ownSources = parent?.ownSources ?? [dockerCredentials(env), ANONYMOUS, cloudCredentials(this.http, env)];
  }

  /** A client with no answers yet, for work beside this one's. It shares all that `forget` keeps, and needs no `close`. */
  anew(changed: Pick<RegistryOptions, 'endpoints' | 'usesOwnCredentials' | 'urgent'> = {}): RegistryClient {
    const client = new RegistryClient({ ...this.options, ...changed }, this);
    client.forget();
    return client;
  }

  resolve(image: ImageReference, access?: Access): Promise<Answer<{ digest: string }>> {
    return answered(async () => ({ digest: await this.repository(image, access).resolve(versionOf(image)) }));
  }

  /** The list is empty for what is no image, such as a chart. */
  platforms(image: ImageReference, access?: Access): Promise<Answer<{ digest: string; platforms: Platform[] }>> {
    return answered(async () => {
      const repository = this.repository(image, access);
      const digest = await repository.resolve(versionOf(image));
      return { digest, platforms: uniqueBy(await this.contents.platforms(repository, digest), formatPlatform) };
    });
  }

  /** All of them, in the registry's order, or a failure. */
  tags(image: ImageReference, access?: Access): Promise<Answer<{ tags: readonly string[] }>> {
    return answered(async () => ({ tags: await this.repository(image, access).tags() }));
  }

  tagOrder(image: ImageReference): TagOrder {
    return locate(image, this.options.endpoints ?? []).endpoint.tagOrder ?? 'none';
  }

  /** Always asks where the tag points. */
  build(image: ImageReference, query: BuildQuery = {}): Promise<BuildAnswer> {
    return answered(async () => {
      const repository = this.repository(image, query);
      const digest = await repository.resolve(versionOf(image));
      return { digest, builds: await this.contents.of(repository, digest, query.platforms) };
    });
  }

  /** An answer for each tag, with few requests on later runs: see `TagScan` for what is remembered. */
  async builds(
    image: ImageReference,
    tags: readonly string[],
    query: BuildQuery = {},
  ): Promise<ReadonlyMap<string, BuildAnswer>> {
    const { tagMemory: trustedFor = 86_400_000 } = this.options;
    const result = await answered(async () => {
      const repository = this.repository(image, query);
      const options = { builds: this.contents, cache: this.cache, trustedFor, platforms: query.platforms };
      const key = JSON.stringify([query.platforms, tags]);
      return { answers: await repository.once(key, () => new TagScan(repository, options).run(tags)) };
    });
    return result.status === 'found' ? result.answers : new Map(tags.map((tag) => [tag, result]));
  }

  manifest(image: ImageReference, access?: Access): Promise<Answer<RegistryManifest>> {
    return answered(async () => this.repository(image, access).manifest(versionOf(image)));
  }

  /** A small blob of the image's repository, checked against its digest. */
  blob(image: ImageReference, descriptor: Descriptor, access?: Access): Promise<Answer<{ bytes: Buffer }>> {
    return answered(async () => {
      const repository = this.repository(image, access);
      return { bytes: await repository.once(`blob ${descriptor.digest}`, () => repository.blob(descriptor)) };
    });
  }

  /** What the image's repository holds about a digest. */
  referrers(image: ImageReference, digest: string, access?: Access): Promise<Answer<Referrers>> {
    return answered(async () => this.repository(image, access).referrers(digest));
  }

  /** Requests so far by registry host, and those that got no answer or a passing error. */
  counts(): { registry: string; requests: number; failures: number }[] {
    return [...this.hosts.values()].map(({ host }) => ({ registry: host.base.host, ...host.counts }));
  }

  /** Drops all answers. Connections, tokens and what digests hold are kept. */
  forget(): void {
    this.repositories.clear();
    this.sourceNumbers.clear();
    for (const signIn of this.hosts.values()) {
      signIn.host.revive();
      signIn.dropExpiredTokens();
    }
  }

  close(): Promise<void> {
    return this.http.close();
  }

  private repository(image: ImageReference, { credentials = [] }: Access = {}): Repository {
    const { endpoint, configured, target } = locate(image, this.options.endpoints ?? []);
    const sources = endpoint.credentials ? [...credentials, endpoint.credentials] : credentials;
    const ids = sources.map(
      (source) => source.id ?? remember(this.sourceNumbers, source, () => this.sourceNumbers.size),
    );
    const hostKey = JSON.stringify([endpoint.api, endpoint.tls, endpoint.requestsPerSecond]);
    return remember(this.repositories, JSON.stringify([hostKey, target, ids]), () => {
      const connect = (): SignIn => new SignIn(new Host(this.http, endpoint, configured, this.options));
      const own: Source[] = (this.options.usesOwnCredentials?.(target) ?? true) ? this.ownSources : [ANONYMOUS];
      return new Repository(
        new Session(remember(this.hosts, hostKey, connect), target, [...sources, ...own], this.options.urgent),
      );
    });
  }
}
