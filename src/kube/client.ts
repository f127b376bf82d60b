import { remember } from '../system/collections.js';
import { pause } from '../system/pause.js';
import { at, listAt, stringAt } from '../system/shape.js';
import { type ClusterChoice, type ClusterConfig, loadClusterConfig } from './config.js';
import { hasStatus, KubeError, namingMissingRight } from './errors.js';
import type { KubeObject } from './objects.js';
import { type Address, apiPath, pathOf, type Resource } from './resources.js';
import { type KubeRequest, Transport } from './transport.js';

export interface ListOptions {
  /** All namespaces unless given. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  pageSize?: number;
  /** Leaves out everything but the metadata, such as a Secret's values. */
  metadataOnly?: boolean;
  signal?: AbortSignal;
}

export interface Page {
  items: KubeObject[];
  resourceVersion: string;
}

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
};
export type PatchType = keyof typeof PATCH_TYPES;

const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
const WRITE = { fieldManager: 'lockstep' };
const READ_RETRY_DELAYS = [200, 1000];

export async function connect(choice: ClusterChoice = {}): Promise<KubeClient> {
  return new KubeClient(await loadClusterConfig(choice));
}

/** Requests to one cluster. Every failure is a KubeError; a missing right is named with the rule to add. */
export class KubeClient {
  readonly transport: Transport;
  /** The context's namespace, or the pod's own. */
  readonly namespace: string;
  private readonly discovered = new Map<string, Promise<Resource[]>>();

  constructor(config: ClusterConfig) {
    this.transport = new Transport(config);
    this.namespace = config.namespace;
  }

  /** Undefined if there is no such object. */
  get(kind: Resource, address: Address & { name: string }): Promise<KubeObject | undefined> {
    return orAbsent(this.call('get', kind, address, {}));
  }

  async list(kind: Resource, options: ListOptions = {}): Promise<KubeObject[]> {
    const items: KubeObject[] = [];
    for await (const page of this.pages(kind, options)) items.push(...page.items);
    return items;
  }

  /** Like `list`, but a kind that the cluster does not have gives nothing. */
  async listIfServed(kind: Resource, options: ListOptions = {}): Promise<KubeObject[]> {
    return (await orAbsent(this.list(kind, options))) ?? [];
  }

  /** One consistent list, a page at a time. */
  async *pages(kind: Resource, options: ListOptions = {}): AsyncGenerator<Page> {
    const { namespace, labelSelector, fieldSelector, pageSize = 250, metadataOnly, signal } = options;
    const headers = metadataOnly ? { accept: METADATA_LIST } : undefined;
    let token: string | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: pageSize, continue: token };
      const page = await this.call('list', kind, { namespace }, { query, headers, signal });
      const items = listAt(page, 'items') as KubeObject[];
      // The items of a built-in list do not say what they are.
      for (const item of items) [item.apiVersion, item.kind] = [kind.apiVersion, kind.kind];
      yield { items, resourceVersion: page.metadata.resourceVersion ?? '' };
      token = stringAt(page, 'metadata', 'continue') || undefined;
    } while (token);
  }

  /** With a name and a subresource, this posts to it: an eviction, for example. */
  create(kind: Resource, address: Address, body: unknown): Promise<KubeObject> {
    return this.call('create', kind, address, { method: 'POST', query: WRITE, body });
  }

  /** Fails with 409 if the object changed since its `resourceVersion`. */
  replace(kind: Resource, object: KubeObject, subresource?: string, signal?: AbortSignal): Promise<KubeObject> {
    const { namespace, name } = object.metadata;
    return this.call(
      'update',
      kind,
      { namespace, name, subresource, signal },
      { method: 'PUT', query: WRITE, body: object },
    );
  }

  patch(kind: Resource, address: Address, body: unknown, type: PatchType = 'merge'): Promise<KubeObject> {
    const headers = { 'content-type': PATCH_TYPES[type] };
    return this.call('patch', kind, address, { method: 'PATCH', query: WRITE, headers, body });
  }

  /** `options` are the API's DeleteOptions. False if the object was already gone. */
  async delete(kind: Resource, address: Address & { name: string }, options?: unknown): Promise<boolean> {
    return (await orAbsent(this.call('delete', kind, address, { method: 'DELETE', body: options }))) !== undefined;
  }

  /** The kinds that the cluster serves in one API version; none if it lacks the version. Asked once per client. */
  discover(apiVersion: string): Promise<Resource[]> {
    return remember(this.discovered, apiVersion, async () => {
      try {
        const reply = await orAbsent(this.json({ path: apiPath(apiVersion) }));
        return listAt(reply, 'resources').flatMap((entry) => {
          const [plural, kind] = [stringAt(entry, 'name'), stringAt(entry, 'kind')];
          const namespaced = at(entry, 'namespaced') === true;
          return plural && kind && !plural.includes('/') ? [{ apiVersion, kind, plural, namespaced }] : [];
        });
      } catch (error) {
        this.discovered.delete(apiVersion);
        throw error;
      }
    });
  }

  /** Any request with a JSON reply. A read is retried twice; a write never, since it may have been carried out. */
  async json(request: KubeRequest): Promise<unknown> {
    const delays = (request.method ?? 'GET') === 'GET' ? READ_RETRY_DELAYS : [];
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.once(request);
      } catch (error) {
        const delay = delays[attempt];
        if (!(error instanceof KubeError) || !error.transient || !delay || request.signal?.aborted) throw error;
        await pause(Math.min(error.retryAfter ?? delay, 10_000), request.signal);
      }
    }
  }

  close(): void {
    this.transport.close();
  }

  private async once(request: KubeRequest): Promise<unknown> {
    const response = await this.transport.open(request);
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of response) chunks.push(chunk as Buffer);
      return JSON.parse(Buffer.concat(chunks).toString());
    } catch (error) {
      // The JSON parser's message quotes the text, which may hold a Secret.
      throw this.transport.broken(error instanceof SyntaxError ? 'its reply is not JSON' : error);
    }
  }

  private async call(
    verb: string,
    kind: Resource,
    address: Address,
    request: Omit<KubeRequest, 'path'>,
  ): Promise<KubeObject> {
    try {
      return (await this.json({ signal: address.signal, ...request, path: pathOf(kind, address) })) as KubeObject;
    } catch (error) {
      throw namingMissingRight(error, verb, kind, address);
    }
  }
}

async function orAbsent<Result>(request: Promise<Result>): Promise<Result | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}
