import { KubeClient } from '../kube/client.js';
import type { KubeRequest } from '../kube/transport.js';

/** A client for one term as the leader. When the term ends, requests under way are cut off and no other is sent. */
export class TermClient extends KubeClient {
  constructor(
    parent: KubeClient,
    private readonly term: AbortSignal,
  ) {
    super(parent.transport.config);
    // An exec does not pass through `json`, but cannot connect without these.
    const options = this.transport.options.bind(this.transport);
    this.transport.options = async (renew) => {
      const found = await options(renew);
      term.throwIfAborted();
      return found;
    };
    term.addEventListener('abort', () => this.close());
  }

  override async json(request: KubeRequest): Promise<unknown> {
    this.term.throwIfAborted();
    return super.json({ ...request, signal: request.signal ?? this.term });
  }
}
