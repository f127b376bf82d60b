import type { KubeClient } from '../kube/client.js';
import { groupOf, type KubeObject } from '../kube/objects.js';
import { liveManifest, type Manifest } from '../manifests/manifest.js';
import { uniqueBy } from '../system/collections.js';
import { InputError } from '../system/errors.js';
import { isPolicy } from './admission/engines.js';
import { readPolicyPath } from './policy-files.js';
import { requireSoundPolicy } from './policy-shape.js';

/** Admission policies, with the objects that they refer to. */
export interface Policies {
  manifests: Manifest[];
  /** Why some of the cluster's policies could not be read. No image passes while there is any. */
  unread: string[];
  cluster?: KubeClient;
}

export interface PolicySources {
  /** Files, folders and kustomizations. An object in them replaces the cluster's of the same name. */
  paths?: readonly string[];
  /** Given only if the cluster's own policies are wanted. */
  cluster?: KubeClient;
}

const SUPPORTING_KINDS =
  /^(?:Namespace|Secret|ConfigMap|TrustRoot|PolicyException|ConstraintTemplate|Config|\w+AdmissionPolicyBinding)$/;
const NO_POLICY = 'it holds no policy of Sigstore policy-controller, Kyverno, Gatekeeper or Kubernetes';

/**
 * @throws InputError if a path cannot be read or holds no policy
 * @throws UnavailableError if the cluster does not answer
 */
export async function loadPolicies({ paths = [], cluster }: PolicySources): Promise<Policies> {
  const read = await Promise.all(paths.map(async (file) => ({ file, manifests: await readPolicyPath(file) })));
  const hasPolicy = (manifests: Manifest[]): boolean => manifests.some(({ object }) => isPolicy(object));
  const anyPolicy = cluster !== undefined || read.some(({ manifests }) => hasPolicy(manifests));
  for (const { file, manifests } of read) {
    // A path may hold only what the policies of another refer to.
    const supports =
      anyPolicy && manifests.length > 0 && manifests.every(({ object }) => SUPPORTING_KINDS.test(object.kind));
    if (!hasPolicy(manifests) && !supports) throw new InputError(NO_POLICY, { file });
  }
  const written = read.flatMap(({ manifests }) => manifests);
  written.forEach(requireSoundPolicy);
  const live = cluster && (await (await import('./cluster-policies.js')).readClusterPolicies(cluster));
  const replaced = new Set(written.map(({ object }) => identityOf(object)));
  const kept = (live?.objects ?? []).filter((object) => !replaced.has(identityOf(object)));
  const manifests = [...uniqueBy(written, ({ object }) => JSON.stringify(object)), ...kept.map(liveManifest)];
  return { manifests, unread: live?.unread ?? [], cluster };
}

function identityOf(object: KubeObject): string {
  return [groupOf(object), object.kind, object.metadata.namespace, object.metadata.name].join('/');
}
