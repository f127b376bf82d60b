import { DOCKER_HUB, type ImageReference } from '../../image/reference.js';
import { matchesPathWildcard } from '../../patterns/wildcard.js';

const SHORTHANDS = new Map([
  ['*', 'index.docker.io/library/*'],
  ['*/*', 'index.docker.io/*/*'],
]);

export function isValidGlob(glob: string): boolean {
  return /^[\w:/*.@-]+$/.test(glob);
}

export function matchesGlob(glob: string, name: string): boolean {
  return matchesPathWildcard(SHORTHANDS.get(glob) ?? glob, name);
}

/** The repository as policy-controller spells it. */
export function repositoryName({ registry, path, name }: ImageReference): string {
  if (registry !== DOCKER_HUB) return `${registry}/${path}`;
  // It knows two of Docker Hub's hosts, and takes the others for registries of their own.
  return /^registry(?:-1|\.hub)\.docker\.(?:io|com)\//.test(name) ? name : `index.docker.io/${path}`;
}

/** Whether a glob fits the image as people write it, which is not what admission tests. */
export function fitsAsWritten(glob: string, image: ImageReference): boolean {
  const names = [repositoryName(image), `${image.registry}/${image.path}`, image.name];
  return names.some((name) => matchesGlob(glob, name) || matchesGlob(glob, `${name}:${image.tag ?? 'latest'}`));
}
