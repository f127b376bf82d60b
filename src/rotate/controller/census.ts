import type { KubeClient } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { pathOf, PODS, resource } from '../../kube/resources.js';
import { groupBy, remember } from '../../system/collections.js';
import { listAt, stringAt } from '../../system/shape.js';
import type { Workload } from '../../workloads/workload.js';
import { NEAR_TIE } from '../estimate.js';
import { listPods, ownerOf, podsOf, timeAt } from '../pods.js';

/** When a source changed. */
export interface Moment {
  /** The change was made between these times. */
  from: number;
  at: number;
  /** `at` is by the API server's clock, as the creation of a pod is. */
  dated: boolean;
  resourceVersion?: string;
}

const LISTS_BY_SELECTOR = 3;
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** The pods of each workload, by its id. */
export async function podsByWorkload(
  client: KubeClient,
  namespace: string,
  workloads: readonly Workload[],
): Promise<Map<string, KubeObject[]>> {
  if (workloads.length <= LISTS_BY_SELECTOR) {
    return new Map(
      await Promise.all(workloads.map(async ({ id, object }) => [id, await listPods(client, object)] as const)),
    );
  }
  const pods: KubeObject[] = [];
  for await (const { items } of client.pages(PODS, { namespace, pageSize: 100 })) {
    for (const { apiVersion, kind, metadata, status } of items) {
      pods.push({
        apiVersion,
        kind,
        metadata: { ...metadata, managedFields: undefined, annotations: undefined },
        status,
      });
    }
  }
  const byOwner = groupBy(pods, (pod) => ownerOf(pod)?.name);
  return new Map(workloads.map(({ id, object }) => [id, podsOf(object, byOwner.get(object.metadata.name) ?? [])]));
}

/**
 * Tells whether an object of the namespace was there before a change. Timestamps are whole seconds, and a release
 * writes a Secret and a Deployment within one. So a near tie is settled by a list as of the change's own version.
 * Whatever cannot be settled counts as earlier, which costs at most a restart.
 */
export function predating(
  client: KubeClient,
  namespace: string,
  moment: Moment,
): (object: KubeObject) => Promise<boolean> {
  const snapshots = new Map<string, Promise<Set<string | undefined> | undefined>>();
  return async (object) => {
    const created = timeAt(object, 'metadata', 'creationTimestamp') ?? 0;
    if (created < moment.from - 1000 - NEAR_TIE) return true;
    if (moment.dated && created > moment.at + NEAR_TIE) return false;
    const uids = await remember(snapshots, object.kind, () =>
      uidsAt(client, object, namespace, moment.resourceVersion),
    );
    return uids?.has(object.metadata.uid) ?? true;
  };
}

async function uidsAt(
  client: KubeClient,
  { apiVersion, kind }: KubeObject,
  namespace: string,
  resourceVersion: string | undefined,
): Promise<Set<string | undefined> | undefined> {
  if (!resourceVersion) return undefined;
  const request = { path: pathOf(resource(apiVersion, kind), { namespace }), headers: { accept: METADATA_LIST } };
  const uids = new Set<string | undefined>();
  try {
    for (let from: Record<string, string> | undefined = { resourceVersion, resourceVersionMatch: 'Exact' }; from;) {
      const page = await client.json({ ...request, query: { ...from, limit: 250 } });
      for (const item of listAt(page, 'items')) uids.add(stringAt(item, 'metadata', 'uid'));
      const token = stringAt(page, 'metadata', 'continue');
      from = token ? { continue: token } : undefined;
    }
    return uids;
  } catch (error) {
    // The API server forgets a version after some minutes.
    if (error instanceof KubeError) return undefined;
    throw error;
  }
}
