import pLimit from 'p-limit';
import type { KubeClient } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import type { KubeObject } from '../kube/objects.js';
import { NETWORK_POLICIES, SERVICES } from '../kube/resources.js';
import { liveManifest, type Manifest } from '../manifests/manifest.js';
import { imageUses } from '../workloads/images.js';
import { workloadId } from '../workloads/workload.js';
import type { Part, Release } from './release.js';

const REQUESTS_AT_ONCE = 8;

/** The live counterpart of each object that names an image. Like `kubectl apply`, this knows of no removals. */
export async function liveCounterparts(release: Release, cluster: KubeClient): Promise<Part[]> {
  const limit = pLimit(REQUESTS_AT_ONCE);
  const counterpart = async ({ object }: Manifest): Promise<Manifest[]> => {
    const { name, namespace } = object.metadata;
    const kind = (await cluster.discover(object.apiVersion)).find((served) => served.kind === object.kind);
    const live = kind && name ? await cluster.get(kind, { namespace, name }) : undefined;
    return live ? [liveManifest(live)] : [];
  };
  return Promise.all(
    release.map(async (part) => {
      const withImages = part.manifests.filter(({ object }) => imageUses(object).length > 0);
      return { ...part, manifests: (await limit.map(withImages, counterpart)).flat() };
    }),
  );
}

/** The Services and NetworkPolicies around some objects that the inputs do not hold, as far as they may be read. */
export async function liveContext(
  manifests: readonly Manifest[],
  around: ReadonlySet<KubeObject>,
  cluster: KubeClient,
): Promise<KubeObject[]> {
  const given = new Set(manifests.map(({ object }) => workloadId(object)));
  const found: KubeObject[] = [];
  for (const namespace of new Set([...around].flatMap(({ metadata }) => metadata.namespace ?? []))) {
    for (const kind of [SERVICES, NETWORK_POLICIES]) {
      // They only add detail to a check that has already failed.
      const objects = await cluster.list(kind, { namespace }).catch((error: unknown) => {
        if (hasStatus(error, 403)) return [];
        throw error;
      });
      found.push(...objects.filter((object) => !given.has(workloadId(object))));
    }
  }
  return found;
}
