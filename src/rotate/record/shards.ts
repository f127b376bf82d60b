import { createHash } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { CONFIG_MAPS } from '../../kube/resources.js';
import { remember } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';
import { stringAt } from '../../system/shape.js';

export const RECORD_LABEL = 'lockstep/record';
const FORMAT_VERSION = 1;
const SHARDS = 32;
/** Each further one would open a connection, which costs more than a write. */
const SAVES_AT_ONCE = 4;
const MAX_UNPACKED_BYTES = 64 * 1024 * 1024;

export class NewerRecordError extends InputError {}

export interface ShardOptions<Entry> {
  namespace: string;
  /** Each ConfigMap is named `INSTANCE-PART-N`, and labelled with the part. */
  instance: string;
  part: string;
  keyId: string;
  isEntry: (value: unknown) => value is Entry;
}

interface Shard<Entry> {
  name: string;
  entries: Map<string, Entry>;
  unsaved: Set<string>;
  resourceVersion?: string;
}

/** A map that is kept in ConfigMaps. Each id begins with `NAMESPACE/`. Entries are replaced, never changed in place. */
export class Shards<Entry> {
  /** Shards that could not be used, and so count as empty. */
  readonly faults: { name: string; reason: 'damaged' | 'other-key' }[] = [];
  private readonly shards = new Map<string, Shard<Entry>>();
  private readonly byNamespace = new Map<string, Map<string, Entry>>();
  private readonly dirty = new Set<Shard<Entry>>();

  constructor(private readonly options: ShardOptions<Entry>) {}

  /** @throws NewerRecordError */
  load(stored: KubeObject): void {
    const shard = this.shardNamed(stored.metadata.name);
    const entries = this.decode(stored);
    shard.resourceVersion = stored.metadata.resourceVersion;
    if (typeof entries === 'string') {
      this.faults.push({ name: shard.name, reason: entries });
      this.dirty.add(shard);
      return;
    }
    for (const [id, entry] of entries) {
      if (shard.unsaved.has(id)) continue;
      shard.entries.set(id, entry);
      this.groupOf(id).set(id, entry);
    }
  }

  get(id: string): Entry | undefined {
    return this.byNamespace.get(namespaceOf(id))?.get(id);
  }

  within(namespace: string): [string, Entry][] {
    return [...(this.byNamespace.get(namespace) ?? [])];
  }

  namespaces(): string[] {
    return [...this.byNamespace.keys()];
  }

  /** Undefined removes the entry. */
  set(id: string, entry: Entry | undefined): void {
    if (this.get(id) === entry) return;
    const index = createHash('sha256').update(id).digest().readUInt8(0) % SHARDS;
    const shard = this.shardNamed(`${this.options.instance}-${this.options.part}-${index}`);
    for (const map of [this.groupOf(id), shard.entries]) {
      if (entry === undefined) map.delete(id);
      else map.set(id, entry);
    }
    if (this.groupOf(id).size === 0) this.byNamespace.delete(namespaceOf(id));
    shard.unsaved.add(id);
    this.dirty.add(shard);
  }

  /** Fixes what is unsaved now, and gives the function that writes just that. One save at a time. */
  prepareSave(): (client: KubeClient) => Promise<void> {
    const snapshots = [...this.dirty].map((shard) => ({ shard, entries: new Map(shard.entries) }));
    return async (client) => {
      const limit = pLimit(SAVES_AT_ONCE);
      const results = await Promise.allSettled(
        snapshots.map(({ shard, entries }) => limit(() => this.save(client, shard, entries))),
      );
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    };
  }

  private async save(client: KubeClient, shard: Shard<Entry>, entries: Map<string, Entry>): Promise<void> {
    const { namespace, part, keyId } = this.options;
    const { name, resourceVersion } = shard;
    const object = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace, name, resourceVersion, labels: { [RECORD_LABEL]: part } },
      data: { version: String(FORMAT_VERSION), key: keyId },
      binaryData: { entries: gzipSync(JSON.stringify([...entries])).toString('base64') },
    };
    try {
      const written = await (resourceVersion
        ? client.replace(CONFIG_MAPS, object)
        : client.create(CONFIG_MAPS, { namespace }, object));
      shard.resourceVersion = written.metadata.resourceVersion;
    } catch (error) {
      // Someone else wrote or deleted it. The next save starts from what is there, unless that is newer.
      if (hasStatus(error, 404, 409)) await this.reload(client, shard);
      throw error;
    }
    for (const id of shard.unsaved) if (entries.get(id) === shard.entries.get(id)) shard.unsaved.delete(id);
    if (shard.unsaved.size === 0) this.dirty.delete(shard);
  }

  private async reload(client: KubeClient, shard: Shard<Entry>): Promise<void> {
    const stored = await client.get(CONFIG_MAPS, { namespace: this.options.namespace, name: shard.name });
    if (stored) this.load(stored);
    else shard.resourceVersion = undefined;
  }

  private decode(stored: KubeObject): [string, Entry][] | 'damaged' | 'other-key' {
    refuseNewer(stored);
    try {
      const packed = Buffer.from(stringAt(stored, 'binaryData', 'entries') ?? '', 'base64');
      const pairs: unknown = JSON.parse(gunzipSync(packed, { maxOutputLength: MAX_UNPACKED_BYTES }).toString());
      const isPair = (pair: unknown): pair is [string, Entry] =>
        Array.isArray(pair) && typeof pair[0] === 'string' && this.options.isEntry(pair[1]);
      if (!Array.isArray(pairs) || !pairs.every(isPair) || versionOf(stored) !== FORMAT_VERSION) return 'damaged';
      return stringAt(stored, 'data', 'key') === this.options.keyId ? pairs : 'other-key';
    } catch {
      return 'damaged';
    }
  }

  private groupOf(id: string): Map<string, Entry> {
    return remember(this.byNamespace, namespaceOf(id), () => new Map<string, Entry>());
  }

  private shardNamed(name: string): Shard<Entry> {
    return remember(this.shards, name, () => ({ name, entries: new Map(), unsaved: new Set() }));
  }
}

/** @throws NewerRecordError */
export function refuseNewer(stored: KubeObject): void {
  if (!(versionOf(stored) > FORMAT_VERSION)) return;
  const { namespace, name } = stored.metadata;
  throw new NewerRecordError(
    `ConfigMap ${namespace}/${name} has record format ${versionOf(stored)}, and this Lockstep knows only ` +
      `${FORMAT_VERSION}; upgrade Lockstep, or delete the ConfigMaps labelled ${RECORD_LABEL} to start afresh`,
  );
}

function versionOf(stored: KubeObject): number {
  return Number(stringAt(stored, 'data', 'version'));
}

function namespaceOf(id: string): string {
  return id.slice(0, id.indexOf('/'));
}
