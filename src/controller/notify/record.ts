import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { CONFIG_MAPS } from '../../kube/resources.js';
import { RECORD_LABEL } from '../../rotate/record/shards.js';
import { InputError } from '../../system/errors.js';
import { stringAt } from '../../system/shape.js';
import type { Told } from './book.js';

const VERSION = '1';
/** At 61 bytes or less for a row, this is well within a ConfigMap's 1 MiB. */
const MOST_ROWS = 10_000;

/** The ConfigMap that says which findings have been told, a row to a line. It holds digests, and none of their text. */
export class ToldRecord {
  private readonly address: { namespace: string; name: string };
  private resourceVersion?: string;
  private saved = '';

  constructor(
    private readonly client: KubeClient,
    { namespace, instance }: { namespace: string; instance: string },
  ) {
    this.address = { namespace, name: `${instance}-findings` };
  }

  /** A damaged row is left out, so its finding is told again. */
  async load(signal: AbortSignal): Promise<Told[]> {
    const found = await this.client.get(CONFIG_MAPS, { ...this.address, signal });
    const version = stringAt(found, 'data', 'version');
    if (found && version !== VERSION) {
      const { namespace, name } = this.address;
      throw new InputError(
        `ConfigMap ${namespace}/${name} is not a record of version ${VERSION}; upgrade Lockstep, or delete it`,
      );
    }
    this.resourceVersion = found?.metadata.resourceVersion;
    this.saved = stringAt(found, 'data', 'told') ?? '';
    return this.saved
      .split('\n')
      .map((line) => line.trim().split(' '))
      .filter((row): row is Told => row.length > 3);
  }

  /** It fails if someone else has written since, so a deposed leader's last save cannot undo its successor's. */
  async save(rows: Iterable<Told>, signal: AbortSignal): Promise<void> {
    const told = [...rows]
      .slice(0, MOST_ROWS)
      .map((row) => `${row.join(' ')}\n`)
      .join('');
    if (told === this.saved) return;
    const { client, address, resourceVersion } = this;
    const metadata = { ...address, resourceVersion, labels: { [RECORD_LABEL]: 'findings' } };
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { version: VERSION, told } };
    try {
      const written = await (resourceVersion
        ? client.replace(CONFIG_MAPS, object, undefined, signal)
        : client.create(CONFIG_MAPS, { namespace: address.namespace, signal }, object));
      [this.resourceVersion, this.saved] = [written.metadata.resourceVersion, told];
    } catch (error) {
      if (hasStatus(error, 404, 409)) await this.load(signal);
      throw error;
    }
  }
}
