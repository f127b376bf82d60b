// How a standby passes hints to the leader: in a ConfigMap that the leader watches. The API server does the
// authenticating, no replica contacts another, and the leader never posts, so nothing can go round.
import { createHash, randomUUID } from 'node:crypto';
import type { KubeClient } from '../../../kube/client.js';
import { hasStatus } from '../../../kube/errors.js';
import { Informer } from '../../../kube/informer.js';
import type { KubeObject } from '../../../kube/objects.js';
import { CONFIG_MAPS } from '../../../kube/resources.js';
import { messageOf } from '../../../system/errors.js';
import { stringMapAt } from '../../../system/shape.js';
import type { Surroundings } from '../settings.js';
import { type Hint, hintOf } from './hint.js';

const FORMAT = 'v1';

export class Mailbox {
  private readonly address: { namespace: string; name: string };
  private next?: { data: Record<string, string>; sent: Promise<void> };
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: Pick<Surroundings, 'namespace' | 'instance' | 'log'>) {
    this.address = { namespace: context.namespace, name: `${context.instance}-hints` };
  }

  /** Ends once the cluster has the hint. Hints that come during one write share the next. */
  post(client: KubeClient, { registry = '', path }: Hint): Promise<void> {
    if (!this.next) {
      const data = {};
      const sent = this.last.then(() => {
        this.next = undefined;
        return this.store(client, data);
      });
      this.next = { data, sent };
      this.last = Promise.allSettled([sent]);
    }
    const key = createHash('sha256').update(`${registry}/${path}`).digest('hex').slice(0, 32);
    this.next.data[key] = [FORMAT, randomUUID(), path, registry].join(' ');
    return this.next.sent;
  }

  /** Hands over each hint once, and empties the box. */
  collect(client: KubeClient, take: (hint: Hint) => void, signal: AbortSignal): Promise<void> {
    let told: string | undefined;
    const onError = (error: unknown): void => {
      if (hasStatus(error, 404, 409) || signal.aborted || told === messageOf(error)) return;
      told = messageOf(error);
      this.context.log.error("cannot collect a standby's hints", { error: told });
    };
    const onChange = (next: KubeObject | undefined, previous: KubeObject | undefined): void => {
      const [data, earlier] = [stringMapAt(next, 'data'), stringMapAt(previous, 'data')];
      for (const [key, value] of Object.entries(data)) {
        const [format, , path, registry] = value.split(' ');
        const hint = format === FORMAT && value !== earlier[key] && hintOf(registry, path);
        if (hint) take(hint);
      }
      if (!next || Object.keys(data).length === 0) return;
      // A hint that came meanwhile makes this fail, and brings another change.
      const emptied = { metadata: { resourceVersion: next.metadata.resourceVersion }, data: null };
      client.patch(CONFIG_MAPS, this.address, emptied).catch(onError);
    };
    const { namespace, name } = this.address;
    const options = { namespace, fieldSelector: `metadata.name=${name}`, onChange, onError };
    return new Informer(client, CONFIG_MAPS, { ...options, keep: (object) => object }).run(signal);
  }

  private async store(client: KubeClient, data: Record<string, string>): Promise<void> {
    const { namespace, name } = this.address;
    const patch = (): Promise<unknown> => client.patch(CONFIG_MAPS, this.address, { data });
    const unless = (status: number, instead: () => Promise<unknown>) => (error: unknown) => {
      if (hasStatus(error, status)) return instead();
      throw error;
    };
    const create = (): Promise<unknown> => client.create(CONFIG_MAPS, { namespace }, { metadata: { name }, data });
    await patch().catch(unless(404, () => create().catch(unless(409, patch))));
  }
}
