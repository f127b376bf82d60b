import type { KubeClient } from '../../kube/client.js';
import { CONFIG_MAPS } from '../../kube/resources.js';
import { trickle } from '../../kube/trickle.js';
import { messageOf } from '../../system/errors.js';
import { listed } from '../../system/words.js';
import { type History, isHistory } from './history.js';
import { DigestKey, KEY_SECRET, readKey, readOrCreateKey } from './key.js';
import { isPending, type Pending } from './pending.js';
import { HISTORIES } from './proofs.js';
import { refuseNewer, Shards } from './shards.js';

const PENDING = 'restarts';

interface Home {
  namespace: string;
  instance: string;
}

/** All that the controller must remember: what each source held, and which restarts it owes. */
export class RotationRecord {
  readonly histories: Shards<History>;
  readonly pending: Shards<Pending>;
  /** Why the last save failed. */
  fault?: string;
  private saving: Promise<void> = Promise.resolve();
  private next?: Promise<void>;

  private constructor(
    readonly key: DigestKey,
    { namespace, instance }: Home,
    /** Without one, nothing is written. */
    private readonly writer?: KubeClient,
  ) {
    this.histories = new Shards({ namespace, instance, part: HISTORIES, keyId: key.id, isEntry: isHistory });
    this.pending = new Shards({ namespace, instance, part: PENDING, keyId: key.id, isEntry: isPending });
  }

  /** @throws NewerRecordError */
  static async open(client: KubeClient, home: Home, { readOnly = false } = {}): Promise<RotationRecord> {
    const { namespace, instance } = home;
    // Not by label: a shard that has lost its label still holds its name.
    const shards = [];
    for await (const { items } of trickle(client, CONFIG_MAPS, { namespace })) {
      const ours = items.filter(({ metadata }) => partOf(metadata.name, instance));
      ours.forEach(refuseNewer);
      shards.push(...ours);
    }
    const key = await (readOnly ? readKey : readOrCreateKey)(client, namespace);
    const record = new RotationRecord(key ?? new DigestKey(), home, readOnly ? undefined : client);
    for (const shard of shards) {
      const part = partOf(shard.metadata.name, instance);
      if (part) (part === HISTORIES ? record.histories : record.pending).load(shard);
    }
    return record;
  }

  /** What could not be read when it was opened. */
  losses(): string[] {
    const faults = [...this.histories.faults, ...this.pending.faults];
    const reasons = { damaged: 'damaged', 'other-key': `not written with the key in Secret ${KEY_SECRET}` };
    return Object.entries(reasons).flatMap(([reason, words]) => {
      const names = faults.filter((fault) => fault.reason === reason).map(({ name }) => name);
      return names.length > 0 ? [`the record in ConfigMap ${listed(names, 3)} is ${words}`] : [];
    });
  }

  /** Resolves once all that is set now is stored. Calls that come during a write share the next one. */
  save(): Promise<void> {
    const { writer } = this;
    if (!writer) return Promise.resolve();
    this.next ??= this.saving.then(async () => {
      this.next = undefined;
      // In this order a crash between the two finds the change again. In the other it would lose the restart.
      for (const write of [this.pending.prepareSave(), this.histories.prepareSave()]) await write(writer);
    });
    this.saving = this.next.then(
      () => void (this.fault = undefined),
      (error: unknown) => void (this.fault = `the record cannot be saved: ${messageOf(error)}`),
    );
    return this.next;
  }
}

function partOf(name: string, instance: string): string | undefined {
  return [HISTORIES, PENDING].find((part) => name.replace(/-\d+$/, '-') === `${instance}-${part}-`);
}
