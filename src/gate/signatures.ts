import type { ImageReference } from '../image/reference.js';
import { stringAt } from '../system/shape.js';
import { type Fault, type Outcome, unknown } from './admission/outcome.js';
import type { KeylessSigner, KeySigner, SignatureDemand, SignatureFormat } from './cosign/types.js';
import type { PullAccess, SecretName } from './pull-secrets.js';

export interface IdentityPattern {
  issuer?: string;
  subject?: string;
  issuerRegExp?: string;
  subjectRegExp?: string;
  /** Whether `*` and `?` in `issuer` and `subject` are wildcards. */
  wildcards?: boolean;
}

/** A signature that a policy asks for, as plain data, so that equal ones are verified once. */
export interface WantedSignature extends Omit<SignatureDemand, 'signer'> {
  signer: KeySigner | (Omit<KeylessSigner, 'accepts'> & { identities: IdentityPattern[] });
  /** Pull secrets for the repository that holds the signatures. */
  secrets?: SecretName[];
  /** The engine passes over a fallback tag's entry that lacks the bundle's artifact type. */
  needsArtifactType?: boolean;
  /** Where the policy asks for it. */
  place: string;
  /** What to change in the policy to make it read a format. */
  toRead?: Partial<Record<SignatureFormat, string>>;
}

/** What the engines ask of a registry. */
export interface Signatures {
  /** Undefined offline, and if the registry does not say. */
  digestOf(image: ImageReference, access: PullAccess): Promise<string | undefined>;
  verify(
    image: ImageReference,
    wanted: WantedSignature,
    access: PullAccess,
  ): Promise<Outcome & { statements?: unknown[] }>;
}

/** Stands in for a digest that is not known, where only its form matters. */
export const SOME_DIGEST = `sha256:${'0'.repeat(64)}`;

export const OFFLINE_SIGNATURES: Signatures = {
  digestOf: ({ digest }) => Promise.resolve(digest),
  verify: () =>
    Promise.resolve({
      status: 'unknown',
      reason: 'it asks for a signature, which cannot be verified offline',
      fix: 'Run without --offline.',
    }),
};

export function identityIn(fields: unknown): IdentityPattern {
  const [issuer, subject, issuerRegExp, subjectRegExp] = ['issuer', 'subject', 'issuerRegExp', 'subjectRegExp'].map(
    (key) => stringAt(fields, key) || undefined,
  );
  return { issuer, subject, issuerRegExp, subjectRegExp };
}

/** The PEM blocks in a text. */
export function pemBlocks(text: string): string[] {
  return text.match(/-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----/g) ?? [];
}

export function keyNotFound(namespace: string, name: string): Fault {
  return unknown(
    `its key is in the Secret ${namespace}/${name}, which was not found`,
    'Pass the Secret with --policy too.',
  );
}

export function keyInKms(): Fault {
  return unknown(
    'its key is in a KMS, or is not in PEM form',
    'Give Lockstep a copy of the policy with the public key written out.',
  );
}
