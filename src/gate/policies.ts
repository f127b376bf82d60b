import type { KubeClient } from '../kube/client.js';
import type { Manifest } from '../manifests/manifest.js';

/** Admission policies, with the objects that they refer to. */
export interface Policies {
  manifests: Manifest[];
}

export interface PolicySources {
  /** Files and folders. */
  paths?: readonly string[];
  /** Given only if the cluster's own policies are wanted. */
  cluster?: KubeClient;
}

/**
 * @throws InputError if a path cannot be read or holds no policy
 * @throws UnavailableError if the cluster's policies cannot be read
 */
export function loadPolicies(sources: PolicySources): Promise<Policies> {
  return Promise.reject(new Error(`policies cannot be read yet: ${sources.paths?.join(', ')}`));
}
