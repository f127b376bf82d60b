export const DOCKER_HUB = 'docker.io';

/** An image reference by the distribution grammar. Compare `registry` and `path`; write `name`. */
export interface ImageReference {
  /** Host and port, in lower case unless only a capital makes it a host. Every spelling of Docker Hub is `docker.io`. */
  readonly registry: string;
  /** The repository's path, with Docker Hub's implied `library/`. */
  readonly path: string;
  /** Only if one was written: no tag and no digest means `latest`. */
  readonly tag?: string;
  readonly digest?: string;
  /** The part before the tag and digest, as the user spelled it. */
  readonly name: string;
}

export class InvalidReferenceError extends Error {
  override readonly name = 'InvalidReferenceError';

  constructor(
    readonly text: string,
    readonly reason: string,
  ) {
    super(
      `${JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}…` : text)} is not an image reference: ${reason}`,
    );
  }
}

const MAX_LENGTH = 1024;
const MAX_PATH_LENGTH = 255;
const HUB_HOSTS = new Set([DOCKER_HUB, 'index.docker.io', 'registry-1.docker.io', 'registry.hub.docker.com']);
const LABEL = '[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?';
const HOST = new RegExp(`^(?:${LABEL}(?:\\.${LABEL})*|\\[[a-fA-F0-9:]+\\])(?::[0-9]+)?$`);
const PATH_PART = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$/;

export function isTag(text: string): boolean {
  return TAG.test(text);
}

export function isDigest(text: string): boolean {
  return DIGEST.test(text);
}

/** A registry's host in the form that `ImageReference.registry` has. */
export function normalRegistry(host: string): string {
  const lower = host.toLowerCase();
  return HUB_HOSTS.has(lower) ? DOCKER_HUB : lower;
}

/** @throws InvalidReferenceError */
export function parseReference(text: string): ImageReference {
  const result = read(text);
  if (typeof result === 'string') throw new InvalidReferenceError(text, result);
  return result;
}

export function tryParseReference(text: string): ImageReference | undefined {
  const result = read(text);
  return typeof result === 'string' ? undefined : result;
}

/** The reference, or why the text is not one. */
function read(text: string): ImageReference | string {
  if (text === '') return 'it is empty';
  if (text.length > MAX_LENGTH) return `it is longer than ${MAX_LENGTH} characters`;
  if (/\s/.test(text)) return 'it holds white space';
  if (text.includes('://')) return 'it starts with a URL scheme';
  if (/^[0-9a-f]{64}$/.test(text)) return 'it is an image ID, not a name';

  const [tagged, digest] = cut(text, text.indexOf('@'));
  const colon = tagged.lastIndexOf(':');
  const [name, tag] = cut(tagged, colon > tagged.lastIndexOf('/') ? colon : -1);
  if (digest !== undefined && !isDigest(digest)) {
    return 'a digest is sha256, sha384 or sha512, a colon, and 64, 96 or 128 lower-case hex digits';
  }
  if (tag === '') return 'its tag is empty';
  if (tag !== undefined && !isTag(tag)) {
    return 'a tag has up to 128 letters, digits, "_", "." and "-", and starts with neither "." nor "-"';
  }

  const host = writtenHost(name);
  if (host !== undefined && !HOST.test(host)) return `${JSON.stringify(host)} is not a host, or a host and port`;
  const writtenPath = host === undefined ? name : name.slice(host.length + 1);
  if (/[A-Z]/.test(writtenPath)) return 'the repository must be in lower case';
  if (!writtenPath.split('/').every((part) => PATH_PART.test(part))) {
    return 'each part of a repository is lower-case letters and digits, joined by ".", "_", "__" or "-"';
  }

  // In lower case, a host such as `Mirror` would read as a namespace of Docker Hub.
  const registry =
    host !== undefined && /^(?!localhost$)[^.:]+$/i.test(host) ? host : normalRegistry(host ?? DOCKER_HUB);
  const path = registry === DOCKER_HUB && !writtenPath.includes('/') ? `library/${writtenPath}` : writtenPath;
  if (path.length > MAX_PATH_LENGTH) return `the repository is longer than ${MAX_PATH_LENGTH} characters`;
  return withVersion({ registry, path, name }, { tag, digest });
}

function cut(text: string, index: number): [string, string | undefined] {
  return index < 0 ? [text, undefined] : [text.slice(0, index), text.slice(index + 1)];
}

/** The host that a name starts with, as written, if it has one. */
export function writtenHost(name: string): string | undefined {
  const [first, rest] = cut(name, name.indexOf('/'));
  return rest !== undefined && (first === 'localhost' || /[.:A-Z]/.test(first)) ? first : undefined;
}

/** The same repository with exactly this tag and digest. */
export function withVersion(
  { registry, path, name }: ImageReference,
  { tag, digest }: { tag?: string; digest?: string },
): ImageReference {
  return { registry, path, name, ...(tag !== undefined && { tag }), ...(digest !== undefined && { digest }) };
}

/** `docker.io/library/redis`: equal for all spellings of one repository. */
export function repositoryOf({ registry, path }: ImageReference): string {
  return `${registry}/${path}`;
}

/** What a registry is asked for: the digest, else the tag, else `latest`. */
export function versionOf({ tag, digest }: ImageReference): string {
  return digest ?? tag ?? 'latest';
}

/** The normal form, such as `docker.io/library/redis:latest`. */
export function formatReference(image: ImageReference): string {
  return repositoryOf(image) + (suffixOf(image) || ':latest');
}

/** The user's own spelling, such as `redis:7`. */
export function spellReference(image: ImageReference): string {
  return image.name + suffixOf(image);
}

function suffixOf({ tag, digest }: ImageReference): string {
  return (tag === undefined ? '' : `:${tag}`) + (digest === undefined ? '' : `@${digest}`);
}
