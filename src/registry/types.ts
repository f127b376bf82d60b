import type { Platform } from './platform.js';

/**
 * Why there is no result. `denied` means missing or private: many registries answer both alike. `blocked` is the
 * registry's own policy. `reason` is a clause for people, and does not name the image.
 */
export interface Failure {
  status: 'missing' | 'denied' | 'blocked' | 'unknown';
  reason: string;
}

export type Answer<Found> = ({ status: 'found' } & Found) | Failure;

export type Credential =
  { username: string; password: string } | { identityToken: string } | { /** Sent as it is. */ bearerToken: string };

/** A repository, and the host that is really asked for it. */
export interface Target {
  registry: string;
  path: string;
  apiHost: string;
}

export interface CredentialSource {
  /** Equal for sources that always give equal credentials. Without it a source equals only itself. */
  readonly id?: string;
  /** The credentials to try, in order. `refused` is an earlier result that the registry turned down. */
  load(target: Target, refused?: readonly Credential[]): Promise<readonly Credential[]>;
}

/** What one caller adds to a request. Results are shared only between callers whose sources are equal. */
export interface Access {
  /** Tried before the client's own. */
  credentials?: readonly CredentialSource[];
}

export interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
  artifactType?: string;
  platform?: Platform;
  annotations: Record<string, string>;
}

/** An image manifest, an index or an artifact. Its bytes have been checked against `digest`. */
export interface RegistryManifest {
  digest: string;
  /** An index's entries. */
  manifests?: Descriptor[];
  config?: Descriptor;
  layers: Descriptor[];
  annotations: Record<string, string>;
}

/** One platform's image. */
export interface Build {
  platform: Platform;
  /** Epoch milliseconds: the config's date or, where a reproducible build has blanked that, the OCI annotation's. */
  created?: number;
  labels: Record<string, string>;
}

/** `builds` is empty for what is no image (a chart, a signature), or has none of the wanted platforms. */
export type BuildAnswer = Answer<{ digest: string; builds: Build[] }>;

export interface BuildQuery extends Access {
  /** Reads only the images that fit one of these. All unless given. */
  platforms?: readonly Platform[];
}

/** Whether the order of a registry's tag list stands in for build dates. */
export type TagOrder = 'none' | 'latest-first' | 'latest-last';
