import { DOCKER_HUB, type ImageReference, normalRegistry, writtenHost } from '../image/reference.js';
import type { TlsSettings } from '../net/connections.js';
import type { CredentialSource, TagOrder, Target } from './types.js';

/** How the images under one prefix are reached. */
export interface Endpoint {
  /** A host in its normal form, or a host and the start of a path. */
  prefix?: string;
  /** What `/v2/` is appended to. */
  api: string;
  /** Whether it serves the images that name no host. */
  isDefault?: boolean;
  /** Goes before a one-part repository. */
  defaultNamespace?: string;
  credentials?: CredentialSource;
  tls?: TlsSettings;
  requestsPerSecond?: number;
  tagOrder?: TagOrder;
}

export interface Place {
  endpoint: Endpoint;
  /** False if the endpoint only follows from the image's host. */
  configured: boolean;
  target: Target;
}

const HUB_API = 'registry-1.docker.io';

export function locate(image: ImageReference, endpoints: readonly Endpoint[]): Place {
  const host = writtenHost(image.name);
  const found = (host === undefined && endpoints.find(({ isDefault }) => isDefault)) || byPrefix(image, endpoints);
  const endpoint = found ?? { api: `https://${image.registry === DOCKER_HUB ? HUB_API : image.registry}` };
  const apiHost = endpoint.api.split('/')[2] ?? '';
  const registry = normalRegistry(endpoint.prefix?.split('/')[0] ?? apiHost);
  const written = image.name.slice(host === undefined ? 0 : host.length + 1);
  const namespace = endpoint.defaultNamespace ?? (registry === DOCKER_HUB ? 'library' : undefined);
  const path = namespace && !written.includes('/') ? `${namespace}/${written}` : written;
  return { endpoint, configured: found !== undefined, target: { registry, path, apiHost } };
}

/** As in argocd-image-updater, an entry for the whole host comes before the longest prefix. */
function byPrefix({ registry, path }: ImageReference, endpoints: readonly Endpoint[]): Endpoint | undefined {
  const fitting = endpoints.filter(({ prefix }) => prefix?.includes('/') && `${registry}/${path}`.startsWith(prefix));
  const [longest] = fitting.sort((a, b) => (b.prefix?.length ?? 0) - (a.prefix?.length ?? 0));
  return endpoints.find(({ prefix }) => prefix === registry) ?? longest;
}
