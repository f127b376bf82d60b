import { DOCKER_HUB, type ImageReference, normalRegistry, writtenHost } from '../../../image/reference.js';

/** Word that something was pushed to a repository. It picks rules to check, and is never an address to contact. */
export interface Hint {
  /** Unset if the sender did not say. */
  registry?: string;
  path: string;
}

const PATH = /^[a-z0-9][a-z0-9._/-]{0,254}$/;
const HOST = /^[a-z0-9[][a-z0-9.:[\]-]{0,259}$/;

/** `where` is a host, or a URL or an image that begins with one. Undefined if `repository` cannot be one. */
export function hintOf(where: string | undefined, repository: string | undefined): Hint | undefined {
  const path = repository?.toLowerCase() ?? '';
  const host = normalRegistry(where?.replace(/^https?:\/\//i, '').split('/')[0] ?? '').replace(/:443$/, '');
  return PATH.test(path) ? { ...(HOST.test(host) && { registry: host }), path } : undefined;
}

/** An image that names no host may come from any registry that registries.conf makes the default. */
export function concerns({ registry, path }: Hint, image: ImageReference): boolean {
  if (writtenHost(image.name) === undefined) return path === image.path || path === image.name;
  if (registry !== undefined && registry !== image.registry.replace(/:443$/, '')) return false;
  return path === image.path || (image.registry === DOCKER_HUB && `library/${path}` === image.path);
}
