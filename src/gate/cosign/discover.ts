import { type ImageReference, withVersion } from '../../image/reference.js';
import { jsonOf } from '../../net/http.js';
import type { RegistryClient } from '../../registry/client.js';
import type { Access, Descriptor, Failure } from '../../registry/types.js';
import { isWantedType } from './claims.js';
import { asBundle, ATTESTATION_LAYER, SIGNATURE_LAYER } from './sig-tag.js';
import type { SignatureDemand, SignatureFormat } from './types.js';

/** A signature as it was found. Nothing about it has been checked. */
export interface Candidate {
  /** In Sigstore's bundle form, whatever the format. */
  bundle: unknown;
  /** What a `.sig` signs. Other signatures carry their own statement. */
  payload?: Buffer;
  /** PEM certificates that the signer says lead to a root. */
  chain?: string;
  untypedFallback?: boolean;
}

export interface Search {
  registry: RegistryClient;
  access?: Access;
  /** Where the signatures are kept. */
  source: ImageReference;
  digest: string;
  demand: SignatureDemand;
}

/** A signature, or why one could not be read. */
export type Found = Candidate | Failure;

const BUNDLE_TYPE = 'application/vnd.dev.sigstore.bundle';
const EMPTY_TYPE = 'application/vnd.oci.empty.v1+json';
const MAX_SIGNATURES = 200;

export function discover(format: SignatureFormat, search: Search): Promise<Found[]> {
  return format === 'bundle' ? bundles(search) : sigTag(search);
}

async function sigTag({ registry, access, source, digest, demand }: Search): Promise<Found[]> {
  const [suffix, type] =
    typeof demand.predicateType === 'string' ? ['att', ATTESTATION_LAYER] : ['sig', SIGNATURE_LAYER];
  const tag = `${demand.tagPrefix ?? ''}${digest.replace(':', '-')}.${suffix}`;
  const manifest = await registry.manifest(withVersion(source, { tag }), access);
  if (manifest.status !== 'found') return manifest.status === 'missing' ? [] : [manifest];
  const layers = manifest.layers.filter(({ mediaType }) => mediaType === type);
  return readEach(layers, async (layer) => {
    const blob = await registry.blob(source, layer, access);
    return [blob.status === 'found' ? asBundle(layer, blob.bytes) : blob];
  });
}

async function bundles({ registry, access, source, digest, demand }: Search): Promise<Found[]> {
  const list = await registry.referrers(source, digest, access);
  if (list.status !== 'found') return [list];
  // Some signers list a bundle under its config's type, so only the manifest can tell.
  const entries = list.referrers.filter(({ artifactType: type }) => !type || type === EMPTY_TYPE || isBundle(type));
  return readEach(entries, async (entry) => {
    const manifest = await registry.manifest(withVersion(source, { digest: entry.digest }), access);
    // A fallback tag still lists what has since been deleted.
    if (manifest.status !== 'found') return manifest.status === 'missing' ? [] : [manifest];
    const layer = manifest.layers.find(({ mediaType }) => isBundle(mediaType));
    // The annotation is not signed. It only spares the download of a large attestation that would not count.
    if (!layer || !isWantedType(manifest.annotations['dev.sigstore.bundle.predicateType'], demand)) return [];
    const blob = await registry.blob(source, layer, access);
    if (blob.status !== 'found') return [blob];
    return [{ bundle: jsonOf({ body: blob.bytes }), untypedFallback: list.fallback && !isBundle(entry.artifactType) }];
  });
}

function isBundle(type = ''): boolean {
  return type.startsWith(BUNDLE_TYPE);
}

/** Signers append, so the last are the newest. */
async function readEach(entries: Descriptor[], read: (entry: Descriptor) => Promise<Found[]>): Promise<Found[]> {
  const found = (await Promise.all(entries.slice(-MAX_SIGNATURES).map(read))).flat();
  if (entries.length <= MAX_SIGNATURES) return found;
  return [...found, { status: 'unknown', reason: `only the last ${MAX_SIGNATURES} of ${entries.length} were read` }];
}
