import type { KubeClient } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import { CONFIG_MAPS } from '../kube/resources.js';
import { stringAt } from '../system/shape.js';
import type { RenderOptions } from './render.js';

/** Argo CD's `kustomize.buildOptions`, less those that run plugins. */
export function parseBuildOptions(text: string): RenderOptions['kustomize'] {
  return {
    enableHelm: /--enable-helm(?:=true)?(?:\s|$)/.test(text),
    unrestricted: /--load[-_]restrictor[=\s]+(?:LoadRestrictionsNone|none)\b/.test(text),
  };
}

/** The setting in `argocd-cm`; empty if there is none or it may not be read. */
export async function buildOptionsIn(cluster: KubeClient, namespace: string): Promise<string> {
  try {
    return (
      stringAt(await cluster.get(CONFIG_MAPS, { namespace, name: 'argocd-cm' }), 'data', 'kustomize.buildOptions') ?? ''
    );
  } catch (error) {
    if (hasStatus(error, 403)) return '';
    throw error;
  }
}
