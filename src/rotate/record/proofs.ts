import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { CONFIG_MAPS } from '../../kube/resources.js';
import { groupBy } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';
import { endsWith, type History, historyId, isHistory, judgeRead, type Proof } from './history.js';
import { type DigestKey, KEY_SECRET, readKey } from './key.js';
import { RECORD_LABEL, Shards } from './shards.js';

export const HISTORIES = 'values';

export interface Proofs {
  /** Why a record that exists could not be used. */
  faults: string[];
  /**
   * Whether a container that read `key` (undefined: every key) at `readAt` holds what `source` holds now.
   * Undefined if no record covers that time, or if the record has not caught up with the source.
   */
  judge(source: KubeObject, key: string | undefined, readAt: number): Proof | undefined;
}

interface Witness {
  key: DigestKey;
  histories: Shards<History>;
}

/** Reads the controller's record, from any namespace unless one is given. No record, or no right to it, proves nothing. */
export async function readProofs(client: KubeClient, namespace?: string): Promise<Proofs> {
  const faults: string[] = [];
  const witnesses: Witness[] = [];
  for (const [home = '', shards] of groupBy(await findShards(client, namespace), (shard) => shard.metadata.namespace)) {
    try {
      const witness = await readWitness(client, home, shards);
      if (witness.histories.faults.length > 0) faults.push(`a part of the record in namespace ${home} is unreadable`);
      witnesses.push(witness);
    } catch (error) {
      if (!(error instanceof InputError) && !hasStatus(error, 403)) throw error;
      faults.push(error.message);
    }
  }
  const found = new WeakMap<KubeObject, History | undefined>();
  return {
    faults,
    judge(source, key, readAt) {
      if (!found.has(source)) found.set(source, historyOf(source, witnesses));
      const history = found.get(source);
      return history && judgeRead(history, key, readAt);
    },
  };
}

async function findShards(client: KubeClient, namespace: string | undefined): Promise<KubeObject[]> {
  try {
    return await client.list(CONFIG_MAPS, { namespace, labelSelector: `${RECORD_LABEL}=${HISTORIES}` });
  } catch (error) {
    if (hasStatus(error, 403)) return [];
    throw error;
  }
}

async function readWitness(client: KubeClient, namespace: string, shards: KubeObject[]): Promise<Witness> {
  const key = await readKey(client, namespace);
  if (!key) throw new InputError(`the record in namespace ${namespace} has lost its key, Secret ${KEY_SECRET}`);
  // The shards of every controller in the namespace go into one map, which is only read.
  const histories = new Shards({ namespace, instance: '', part: HISTORIES, keyId: key.id, isEntry: isHistory });
  for (const shard of shards) histories.load(shard);
  return { key, histories };
}

function historyOf(source: KubeObject, witnesses: readonly Witness[]): History | undefined {
  const id = historyId(source.metadata.namespace ?? '', { kind: source.kind, name: source.metadata.name });
  for (const { key, histories } of witnesses) {
    const history = histories.get(id);
    if (history && endsWith(history, key.digestsOf(source))) return history;
  }
  return undefined;
}
