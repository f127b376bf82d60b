/** A kind of object as the API server names it. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export function resource(apiVersion: string, kind: string, { namespaced = true } = {}): Resource {
  return { apiVersion, kind, plural: pluralOf(kind), namespaced };
}

/** The usual plural of a kind. `KubeClient.discover` gives the real one. */
export function pluralOf(kind: string): string {
  const lower = kind.toLowerCase();
  if (/[^aeiou]y$/.test(lower)) return `${lower.slice(0, -1)}ies`;
  return /(s|x|ch|sh)$/.test(lower) ? `${lower}es` : `${lower}s`;
}

export const NAMESPACES = resource('v1', 'Namespace', { namespaced: false });
export const NODES = resource('v1', 'Node', { namespaced: false });
export const PODS = resource('v1', 'Pod');
export const SECRETS = resource('v1', 'Secret');
export const CONFIG_MAPS = resource('v1', 'ConfigMap');
export const SERVICES = resource('v1', 'Service');
export const SERVICE_ACCOUNTS = resource('v1', 'ServiceAccount');
export const EVENTS = resource('v1', 'Event');
export const DEPLOYMENTS = resource('apps/v1', 'Deployment');
export const STATEFUL_SETS = resource('apps/v1', 'StatefulSet');
export const DAEMON_SETS = resource('apps/v1', 'DaemonSet');
export const REPLICA_SETS = resource('apps/v1', 'ReplicaSet');
export const JOBS = resource('batch/v1', 'Job');
export const CRON_JOBS = resource('batch/v1', 'CronJob');
export const NETWORK_POLICIES = resource('networking.k8s.io/v1', 'NetworkPolicy');
export const LEASES = resource('coordination.k8s.io/v1', 'Lease');
export const ROLLOUTS = resource('argoproj.io/v1alpha1', 'Rollout');

export interface Address {
  namespace?: string;
  name?: string;
  subresource?: string;
  /** Cancels the request. */
  signal?: AbortSignal;
}

export function apiPath(apiVersion: string): string {
  return apiVersion.includes('/')
    ? `/apis/${apiVersion.split('/').map(segment).join('/')}`
    : `/api/${segment(apiVersion)}`;
}

export function pathOf(kind: Resource, { namespace, name, subresource }: Address = {}): string {
  const scope = kind.namespaced && namespace ? ['namespaces', namespace] : [];
  const rest = [...scope, kind.plural, name, subresource].filter((part) => part !== undefined);
  return `${apiPath(kind.apiVersion)}/${rest.map(segment).join('/')}`;
}

// Names come from users' annotations and files, and must stay one segment of the path.
function segment(text: string): string {
  return /^\.{0,2}$/.test(text) ? encodeURIComponent(`"${text}"`) : encodeURIComponent(text);
}
