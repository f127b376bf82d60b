import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus, type KubeError } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { CONFIG_MAPS, type Resource, SECRETS } from '../../kube/resources.js';
import { uniqueBy } from '../../system/collections.js';
import type { Source } from '../../workloads/reads.js';

export interface SourceAddress extends Source {
  namespace?: string;
}

const MOST_SINGLE_READS = 40;

export function resourceOf({ kind }: { kind: string }): Resource {
  return kind === 'Secret' ? SECRETS : CONFIG_MAPS;
}

export function addressId({ kind, namespace, name }: { kind: string; namespace?: string; name: string }): string {
  return `${kind}/${namespace}/${name}`;
}

/** Secrets and ConfigMaps as they were read. One that is in neither map does not exist. */
export class Sources {
  readonly found = new Map<string, KubeObject>();
  readonly forbidden = new Map<string, KubeError>();

  add(object: KubeObject): void {
    this.found.set(addressId({ kind: object.kind, ...object.metadata }), object);
  }

  get(address: SourceAddress): KubeObject | undefined {
    return this.found.get(addressId(address));
  }

  refusal(address: SourceAddress): KubeError | undefined {
    return this.forbidden.get(addressId(address));
  }
}

/** Reads a few one by one and many as a list, of which it keeps only those wanted. */
export async function readSources(
  client: KubeClient,
  wanted: readonly SourceAddress[],
  namespace?: string,
): Promise<Sources> {
  const sources = new Sources();
  const limit = pLimit(8);
  const readOne = async (address: SourceAddress): Promise<void> => {
    try {
      const object = await client.get(resourceOf(address), { namespace: address.namespace, name: address.name });
      if (object) sources.add(object);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      sources.forbidden.set(addressId(address), error);
    }
  };
  const readKind = async (kind: Resource): Promise<void> => {
    const addresses = uniqueBy(
      wanted.filter((address) => address.kind === kind.kind),
      addressId,
    );
    if (addresses.length > MOST_SINGLE_READS) {
      const ids = new Set(addresses.map(addressId));
      try {
        for await (const { items } of client.pages(kind, { namespace })) {
          for (const item of items) if (ids.has(addressId({ kind: kind.kind, ...item.metadata }))) sources.add(item);
        }
        return;
      } catch (error) {
        if (!hasStatus(error, 403)) throw error;
      }
    }
    await Promise.all(addresses.map((address) => limit(readOne, address)));
  };
  await Promise.all([SECRETS, CONFIG_MAPS].map(readKind));
  return sources;
}
