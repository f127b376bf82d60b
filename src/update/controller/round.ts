import { APPLICATIONS } from '../../argocd/application.js';
import { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import type { KubeRequest } from '../../kube/transport.js';
import { remember } from '../../system/collections.js';
import type { Updater } from '../updater.js';

/** Sends its requests through a function. */
export class RelayClient extends KubeClient {
  constructor(
    parent: KubeClient,
    private readonly relay: (request: KubeRequest) => Promise<unknown>,
  ) {
    super(parent.transport.config);
  }

  override json(request: KubeRequest): Promise<unknown> {
    return this.relay(request);
  }
}

const ONE_APPLICATION = new RegExp(`/namespaces/[^/]+/${APPLICATIONS.plural}/`);
let joins = 0;

/**
 * The answers of registries and of the cluster that passes share. Nothing is asked before the first pass, and no work
 * joins a round after that, so every answer is younger than the poll, change or hint that wants it.
 */
export class Round {
  /** Of two rounds, the answers of the higher are young enough for the work of both. */
  number = 0;
  private made?: Promise<Updater>;

  constructor(
    private readonly client: KubeClient,
    private readonly make: (cluster: KubeClient) => Promise<Updater>,
  ) {}

  get hasBegun(): boolean {
    return this.made !== undefined;
  }

  join(): this {
    this.number = ++joins;
    return this;
  }

  updater(): Promise<Updater> {
    return (this.made ??= this.make(remembering(this.client)));
  }
}

/** Credentials, projects and policies are read once. An Application is read again after a lost race. */
function remembering(client: KubeClient): KubeClient {
  const replies = new Map<string, Promise<unknown>>();
  return new RelayClient(client, (request) => {
    const { method = 'GET', path, query, headers } = request;
    if (method !== 'GET' || ONE_APPLICATION.test(path)) return client.json(request);
    const key = JSON.stringify([path, query, headers]);
    return remember(replies, key, () =>
      client.json(request).catch((error: unknown) => {
        if (!hasStatus(error, 403, 404)) replies.delete(key);
        throw error;
      }),
    );
  });
}
