// The part of the gate that asks registries, which an offline run does not load.
import type { ImageReference } from '../image/reference.js';
import type { RegistryClient } from '../registry/client.js';
import type { Platform } from '../registry/platform.js';
import type { Trust } from './cosign/trust.js';
import { type Unavailable, whyUnavailable } from './existence.js';
import { Lookup } from './lookup.js';
import type { PullAccess } from './pull-secrets.js';
import type { Signatures } from './signatures.js';
import type { Surroundings } from './surroundings.js';
import { Verifier } from './verifier.js';

export interface Online {
  whyUnavailable(
    image: ImageReference,
    platforms: readonly Platform[],
    pull: PullAccess,
  ): Promise<Unavailable | undefined>;
  signatures: Signatures;
}

export function goOnline(registry: RegistryClient, surroundings: Surroundings, trust?: Trust): Online {
  const lookup = new Lookup(registry, surroundings);
  return {
    whyUnavailable: (image, platforms, pull) => whyUnavailable(image, platforms, pull, lookup),
    signatures: new Verifier(lookup, trust),
  };
}
