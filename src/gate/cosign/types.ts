import type { ImageReference } from '../../image/reference.js';

/** `sig-tag` is Cosign's `sha256-….sig` tag; `bundle` is Cosign 3's referrer. */
export type SignatureFormat = 'sig-tag' | 'bundle';

/** What a verified certificate says about who signed. */
export interface Identity {
  issuer: string;
  subject: string;
}

export interface KeySigner {
  kind: 'key';
  /** One PEM public key. */
  pem: string;
  /** `sha256` unless given. */
  hashAlgorithm?: string;
}

export interface KeylessSigner {
  kind: 'keyless';
  /** Each engine compares identities in its own way. */
  accepts: (identity: Identity) => boolean;
  /** PEM certificates that replace the trust root's certificate authorities. */
  roots?: string;
  /** Whether the certificate needs no proof from a certificate transparency log. */
  ignoreSct?: boolean;
}

/** Trust that a policy brings along. Each part replaces the same part of the usual root. */
export interface OwnTrust {
  /** The text of a whole `trusted_root.json`. */
  root?: string;
  /** PEM public keys of transparency logs, and of certificate transparency logs. */
  logKeys?: string;
  ctLogKeys?: string;
  /** A timestamp authority's PEM certificates, its own first. */
  timestampChain?: string;
}

/** One signature that a policy asks for. */
export interface SignatureDemand {
  signer: KeySigner | KeylessSigner;
  /** The formats that the engine reads. */
  formats: readonly SignatureFormat[];
  /** Whether the signature must be in a transparency log. */
  requireLog: boolean;
  trust?: OwnTrust;
  /** Where the signatures are kept, if not beside the image. */
  repository?: ImageReference;
  tagPrefix?: string;
  /** What the signer must have added with `cosign sign -a`. */
  annotations?: Record<string, string>;
  /** A type asks for an attestation in place of a signature. `any` lets every bundle count as a signature. */
  predicateType?: string | { any: true };
}

/** `reason` is a clause for people, and does not name the image. */
export type SignatureVerdict =
  | {
      status: 'verified';
      format: SignatureFormat;
      /** Only a fallback tag's entry without the bundle's artifact type leads to it. Kyverno skips such entries. */
      untypedFallback: boolean;
      /** The in-toto statement of each bundle or attestation that verified. */
      statements: unknown[];
    }
  /** There are signatures, but none is valid, by this signer and for this digest. */
  | { status: 'rejected'; reason: string }
  | { status: 'unsigned'; reason: string }
  /** It would verify, but only in a format that the engine does not read. */
  | { status: 'other-format'; format: SignatureFormat; reason: string }
  | { status: 'unknown'; reason: string };
