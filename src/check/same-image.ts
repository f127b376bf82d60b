import { type ImageReference, versionOf } from '../image/reference.js';

export function lastPartOf({ path }: ImageReference): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/**
 * Whether two registries hold what looks like one image. A mirror keeps the path, perhaps under a prefix of its own;
 * otherwise the last part and a telling version must both agree, since many teams have an `api`.
 */
export function isSameImageElsewhere(a: ImageReference, b: ImageReference): boolean {
  if (a.registry === b.registry || lastPartOf(a) !== lastPartOf(b)) return false;
  const mirrors = (long: ImageReference, short: ImageReference): boolean => `/${long.path}`.endsWith(`/${short.path}`);
  return mirrors(a, b) || mirrors(b, a) || (versionOf(a) === versionOf(b) && versionOf(a) !== 'latest');
}
