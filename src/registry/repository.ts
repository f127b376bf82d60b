import { isDigest, isTag } from '../image/reference.js';
import { type HttpResponse, jsonOf, mayLeadTo, nextPage } from '../net/http.js';
import { remember } from '../system/collections.js';
import { at, stringsAt } from '../system/shape.js';
import { failureIn, promised, RegistryError } from './failure.js';
import type { HostRequest } from './host.js';
import { descriptorsAt, MANIFEST_TYPES, OCI_INDEX, readManifest, verified } from './manifest.js';
import type { Session } from './session.js';
import type { Descriptor, RegistryManifest } from './types.js';

export interface Referrers {
  referrers: Descriptor[];
  /** The registry has no referrers API, so they come from the `sha256-…` tag that signers keep up. */
  fallback: boolean;
}

const MAX_MANIFEST_BYTES = 4 * 2 ** 20;
const MAX_BLOB_BYTES = 16 * 2 ** 20;
const MAX_TAG_PAGE_BYTES = 64 * 2 ** 20;
const MAX_PAGES = 5000;
const MAX_TAGS = 500_000;
/** The most that every common registry allows. */
const PAGE_SIZE = 1000;

/** The distribution API of one repository, as one caller may see it. Equal questions share one request. */
export class Repository {
  private readonly shared = new Map<string, Promise<unknown>>();
  readonly host: string;
  readonly path: string;

  constructor(private readonly session: Session) {
    ({ apiHost: this.host, path: this.path } = session.target);
  }

  once<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    return remember(this.shared, key, work) as Promise<Result>;
  }

  /** HEAD comes first, because Docker Hub counts a GET as a pull. */
  resolve(version: string): Promise<string> {
    return this.once(`resolve ${version}`, async () => {
      const response = await this.session.send({ ...this.manifestRequest(version), method: 'HEAD' });
      if (response.status === 404) throw failureIn(response);
      const digest = announcedDigest(response);
      if (response.status === 200 && digest && (digest === version || !isDigest(version))) return digest;
      // The digest header is optional, some registries refuse HEAD, and only a body says why an image is blocked.
      return (await this.manifest(version)).digest;
    });
  }

  manifest(version: string): Promise<RegistryManifest> {
    return this.once(`manifest ${version}`, () => this.readManifest(version));
  }

  /** Not kept, for callers that keep what they need of it. */
  async readManifest(version: string): Promise<RegistryManifest> {
    const response = await this.get(this.manifestRequest(version));
    return readManifest(response.body, isDigest(version) ? version : announcedDigest(response), this.host);
  }

  async blob({ digest, size }: Descriptor): Promise<Buffer> {
    if (size > MAX_BLOB_BYTES)
      throw new RegistryError('unknown', `a blob is over the limit of ${MAX_BLOB_BYTES} bytes`);
    const { body } = await this.get({ url: `./${this.path}/blobs/${digest}`, maxBytes: MAX_BLOB_BYTES });
    return verified(body, digest, this.host);
  }

  tags(): Promise<string[]> {
    return this.once('tags', async () => {
      const list = { url: `./${this.path}/tags/list`, maxBytes: MAX_TAG_PAGE_BYTES };
      let first = await this.session.send({ ...list, url: `${list.url}?n=${PAGE_SIZE}` });
      if (first.status === 400) first = await this.session.send(list);
      const tags = new Set<string>();
      await this.eachPage(first, list, (page) => {
        const reply = jsonOf(page);
        const listed = at(reply, 'tags');
        // An emptied repository has `null`, or only its name.
        if (!Array.isArray(listed) && (listed || (listed !== null && !at(reply, 'name')))) {
          throw new RegistryError('unknown', `${this.host} sent something that is not a list of tags`);
        }
        const [names, before] = [stringsAt(reply, 'tags'), tags.size];
        for (const name of names) if (isTag(name)) tags.add(name);
        if (tags.size > MAX_TAGS) throw new RegistryError('unknown', `it has more than the limit of ${MAX_TAGS} tags`);
        // A full page with no link may still have been cut short.
        if (names.length !== PAGE_SIZE || tags.size === before) return undefined;
        return `${list.url}?n=${PAGE_SIZE}&last=${encodeURIComponent(names.at(-1) ?? '')}`;
      });
      return [...tags];
    });
  }

  referrers(digest: string): Promise<Referrers> {
    return this.once(`referrers ${digest}`, async () => {
      const request = { url: `./${this.path}/referrers/${digest}`, headers: { accept: OCI_INDEX } };
      const first = await this.session.send(request);
      const isIndex = (page: HttpResponse): boolean => at(jsonOf(page), 'manifests') !== undefined;
      if ([400, 404, 405, 406, 501].includes(first.status) || (first.status === 200 && !isIndex(first))) {
        return { referrers: await this.fallbackReferrers(digest), fallback: true };
      }
      const referrers: Descriptor[] = [];
      await this.eachPage(first, request, (page) => {
        if (!isIndex(page)) throw new RegistryError('unknown', `${this.host} sent a page that is not an index`);
        for (const entry of descriptorsAt(jsonOf(page), 'manifests', this.host)) referrers.push(entry);
        return undefined;
      });
      return { referrers, fallback: false };
    });
  }

  private async fallbackReferrers(digest: string): Promise<Descriptor[]> {
    try {
      return (await this.manifest(digest.replace(':', '-').slice(0, 71))).manifests ?? [];
    } catch (error) {
      if (error instanceof RegistryError && error.status === 'missing') return [];
      throw error;
    }
  }

  /** `read` may name a page to try if the reply links to none. A list is whole, or an error. */
  private async eachPage(
    first: HttpResponse,
    request: HostRequest,
    read: (page: HttpResponse) => string | undefined,
  ): Promise<void> {
    if (first.status !== 200) throw failureIn(first);
    const seen = new Set<string>();
    for (let page = first; ;) {
      const guess = read(page);
      const url = nextPage(page) ?? guess;
      if (!url) return;
      if (seen.has(String(url)) || seen.add(String(url)).size > MAX_PAGES) {
        throw new RegistryError('unknown', `the pages that ${this.host} lists do not end`);
      }
      if (url instanceof URL && !mayLeadTo(page.url, url)) {
        throw new RegistryError('unknown', `${this.host} links to a next page at an address that is not safe`);
      }
      page = await promised('a further page', this.get({ ...request, url }));
    }
  }

  private manifestRequest(version: string): HostRequest {
    const url = `./${this.path}/manifests/${isDigest(version) ? version : encodeURIComponent(version)}`;
    return { url, headers: { accept: MANIFEST_TYPES }, maxBytes: MAX_MANIFEST_BYTES };
  }

  private async get(request: HostRequest): Promise<HttpResponse> {
    const response = await this.session.send(request);
    if (response.status !== 200) throw failureIn(response);
    return response;
  }
}

function announcedDigest({ headers }: HttpResponse): string | undefined {
  const digest = headers['docker-content-digest'];
  return digest && isDigest(digest) ? digest : undefined;
}
