import type { Manifest } from '../../manifests/manifest.js';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { at, stringMapAt } from '../../system/shape.js';
import { type Namespace, namespaceNamed, namespaceSelected } from '../admission/namespace.js';
import type { AdmissionRequest } from '../admission/review.js';
import type { EngineContext } from '../admission/rule.js';
import { KYVERNO_CONFIG } from '../admission/settings.js';
import { all, any, not, type Truth } from '../admission/truth.js';
import { matchesKind } from './match.js';

/** Kyverno's own settings: from its ConfigMap, else those of its chart. */
export interface Installation extends EngineContext {
  manifests: readonly Manifest[];
  namespace: string;
  /** Empty if Kyverno is set to add none. */
  defaultRegistry: string;
  /** Each is a kind, a namespace and a name. */
  filters: string[][];
  namespaceSelector: unknown;
}

const DEFAULT_FILTERS =
  '[*/*,kube-system,*] [*/*,kube-public,*] [*/*,kube-node-lease,*] [*/*,kyverno,*] [ReplicaSet,*,*]';

export function installationOf(manifests: readonly Manifest[], context: EngineContext): Installation {
  const config = manifests.find(
    ({ object }) => object.kind === 'ConfigMap' && object.metadata.name === KYVERNO_CONFIG,
  )?.object;
  const settings = stringMapAt(config, 'data');
  const filters = config ? (settings.resourceFilters ?? '') : DEFAULT_FILTERS;
  return {
    ...context,
    manifests,
    namespace: config?.metadata.namespace ?? 'kyverno',
    defaultRegistry: settings.enableDefaultRegistryMutation === 'false' ? '' : settings.defaultRegistry || 'docker.io',
    filters: [...filters.matchAll(/\[([^[\]]*)\]/g)].map(([, fields = '']) =>
      fields.split(',').map((field) => field.trim()),
    ),
    namespaceSelector: webhookSelector(settings.webhooks ?? '{}'),
  };
}

function webhookSelector(json: string): unknown {
  try {
    // Older releases wrap it in a list.
    return at([JSON.parse(json) as unknown].flat(), 0, 'namespaceSelector');
  } catch {
    // Kyverno ignores it too, and then sees every namespace.
    return undefined;
  }
}

/** Whether Kyverno looks at a request at all. */
export function isWatched({ object }: AdmissionRequest, namespace: Namespace, installation: Installation): Truth {
  const filtered = installation.filters.map(
    ([kind = '', inNamespace = '', name = '']) =>
      matchesKind(kind, object) &&
      matchesWildcard(name, object.metadata.name) &&
      (inNamespace === '*' || namespaceNamed(namespace, (own) => matchesWildcard(inNamespace, own))),
  );
  return all([not(any(filtered)), namespaceSelected(namespace, installation.namespaceSelector)]);
}
