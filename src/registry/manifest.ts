import { createHash } from 'node:crypto';
import { isDigest } from '../image/reference.js';
import { jsonOf } from '../net/http.js';
import { at, listAt, numberAt, stringAt, stringMapAt } from '../system/shape.js';
import { RegistryError } from './failure.js';
import { platformIn } from './platform.js';
import type { Descriptor, RegistryManifest } from './types.js';

export const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';

/** A registry may answer 404 for an image whose type is left out. */
export const MANIFEST_TYPES = [
  OCI_INDEX,
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

export function digestOf(bytes: Buffer | string, algorithm = 'sha256'): string {
  return `${algorithm}:${createHash(algorithm).update(bytes).digest('hex')}`;
}

export function verified(bytes: Buffer, digest: string, host: string): Buffer {
  if (digestOf(bytes, digest.split(':')[0]) === digest) return bytes;
  throw new RegistryError('unknown', `${host} sent content that does not match its digest`);
}

/** Reads a manifest's bytes, and holds them to the digest that was asked for or announced. */
export function readManifest(body: Buffer, expected: string | undefined, host: string): RegistryManifest {
  const digest = expected ?? digestOf(body);
  const fields = jsonOf({ body });
  // Schema 1 is hashed without its signature. No runtime pulls it any more, so it counts as holding nothing.
  if (at(fields, 'schemaVersion') === 1 && at(fields, 'fsLayers') && !at(fields, 'layers')) {
    if (at(fields, 'signatures')) return { digest, layers: [], annotations: {} };
  }
  verified(body, digest, host);
  const [isIndex, config] = [Array.isArray(at(fields, 'manifests')), at(fields, 'config')];
  if (!isIndex && !config && numberAt(fields, 'schemaVersion') === undefined) {
    throw new RegistryError('unknown', `${host} sent something that is not a manifest`);
  }
  return {
    digest,
    manifests: isIndex ? descriptorsAt(fields, 'manifests', host) : undefined,
    config: config ? descriptor(config, host) : undefined,
    layers: descriptorsAt(fields, 'layers', host),
    annotations: stringMapAt(fields, 'annotations'),
  };
}

export function descriptorsAt(fields: unknown, key: string, host: string): Descriptor[] {
  return listAt(fields, key).map((entry) => descriptor(entry, host));
}

function descriptor(fields: unknown, host: string): Descriptor {
  const digest = stringAt(fields, 'digest') ?? '';
  // A digest becomes part of a URL.
  if (!isDigest(digest)) throw new RegistryError('unknown', `${host} sent a manifest with a malformed digest`);
  return {
    mediaType: stringAt(fields, 'mediaType') ?? '',
    digest,
    size: numberAt(fields, 'size') ?? 0,
    artifactType: stringAt(fields, 'artifactType'),
    platform: platformIn(at(fields, 'platform')),
    annotations: stringMapAt(fields, 'annotations'),
  };
}
