// What only the values of sources, and the namespace's Services, can tell. It is read during the quiet period.
import pLimit from 'p-limit';
import type { KubeObject } from '../../kube/objects.js';
import { NETWORK_POLICIES, SERVICES } from '../../kube/resources.js';
import { uniqueBy } from '../../system/collections.js';
import { type Need, needsGraph } from '../../workloads/graph.js';
import { sourceId } from '../../workloads/reads.js';
import { keysOf, valueOf } from '../../workloads/values.js';
import type { Workload } from '../../workloads/workload.js';
import type { Context } from './context.js';
import { resourceOf } from './sources.js';

/** Beyond these, values are left out of the search for the names of Services. */
const MOST_SOURCES = 200;
const MOST_BYTES = 4 * 1024 * 1024;

export async function readNeeds(
  context: Context,
  namespace: string,
  workloads: readonly Workload[],
  members: readonly Workload[],
): Promise<Need[]> {
  const { client } = context;
  const [services, policies] = await Promise.all([
    client.list(SERVICES, { namespace }),
    client.list(NETWORK_POLICIES, { namespace }),
  ]);
  const sources = services.length > 0 ? await readSources(context, namespace, members) : [];
  return needsGraph([...workloads.map(({ object }) => object), ...services, ...policies, ...sources]).needs;
}

export async function readSources(
  { client, view }: Context,
  namespace: string,
  readers: readonly Workload[],
): Promise<KubeObject[]> {
  const wanted = uniqueBy(
    readers.flatMap(({ reads }) => reads.map(({ source }) => source)),
    sourceId,
  );
  const sources: KubeObject[] = [];
  let bytes = 0;
  await pLimit(4).map(wanted.slice(0, MOST_SOURCES), async ({ kind, name }) => {
    const resource = resourceOf({ kind });
    const source =
      resource && view.watches(resource) && bytes < MOST_BYTES && (await client.get(resource, { namespace, name }));
    if (!source) return;
    bytes += keysOf(source).reduce((sum, key) => sum + (valueOf(source, key)?.length ?? 0), 0);
    sources.push({ ...source, metadata: { namespace, name } });
  });
  return sources;
}
