import { type ImageReference, repositoryOf, withVersion } from '../image/reference.js';
import type { Access } from '../registry/types.js';
import { remember } from '../system/collections.js';
import { fail, type Fault, type Outcome, unknown } from './admission/outcome.js';
import type { Trust } from './cosign/trust.js';
import type { SignatureDemand, SignatureFormat, SignatureVerdict } from './cosign/types.js';
import type { Lookup } from './lookup.js';
import type { PullAccess } from './pull-secrets.js';
import type { Signatures, WantedSignature } from './signatures.js';

type Verified = Outcome & { statements?: unknown[] };

/** Verifies each signature once for all the workloads that share an image. */
export class Verifier implements Signatures {
  private readonly outcomes = new Map<string, Promise<Verified>>();
  private readonly sourceNumbers = new Map<unknown, number>();

  constructor(
    private readonly lookup: Lookup,
    private trust?: Trust,
  ) {}

  async digestOf(image: ImageReference, pull: PullAccess): Promise<string | undefined> {
    const { answer } = await this.lookup.locate(image, pull);
    return answer.status === 'found' ? answer.digest : image.digest;
  }

  async verify(image: ImageReference, wanted: WantedSignature, pull: PullAccess): Promise<Verified> {
    const { answer, access } = await this.lookup.locate(image, pull, wanted.secrets);
    if (answer.status !== 'found') {
      return unknown(
        `its signature cannot be looked up: ${answer.reason}`,
        'Run again once the image itself can be read.',
      );
    }
    const pinned = withVersion(image, { digest: answer.digest });
    const sources = access.credentials?.map(
      (source) => source.id ?? remember(this.sourceNumbers, source, () => this.sourceNumbers.size),
    );
    const key = JSON.stringify([repositoryOf(pinned), pinned.digest, { ...wanted, secrets: undefined }, sources]);
    return remember(this.outcomes, key, () => this.ask(pinned, wanted, access));
  }

  private async ask(image: ImageReference, wanted: WantedSignature, access: Access): Promise<Verified> {
    const [{ verifyImage }, { Trust }] = await Promise.all([import('./cosign/verify.js'), import('./cosign/trust.js')]);
    const signer = await signerOf(wanted);
    if ('status' in signer) return signer;
    const context = { registry: this.lookup.registry, trust: (this.trust ??= new Trust()), access };
    return outcomeOf(await verifyImage(image, { ...wanted, signer }, context), image, wanted);
  }
}

async function signerOf({ signer }: WantedSignature): Promise<SignatureDemand['signer'] | Fault> {
  if (signer.kind === 'key') return signer;
  const accepts = (await import('./identities.js')).compileIdentities(signer.identities);
  return typeof accepts === 'function' ? { ...signer, accepts } : accepts;
}

function outcomeOf(verdict: SignatureVerdict, image: ImageReference, wanted: WantedSignature): Verified {
  const { place, formats } = wanted;
  const command = signingCommand(image, wanted, formats[0]);
  switch (verdict.status) {
    case 'verified': {
      const passed = { status: 'pass', statements: verdict.statements } as const;
      if (!verdict.untypedFallback || !wanted.needsArtifactType) return passed;
      const caution = fail(
        "its bundle is good, but the registry's fallback tag lists it without the bundle's artifact type, and Kyverno's SigstoreBundle filters such entries out",
        `Verify it with an ImageValidatingPolicy, or set type: Cosign at ${place} and sign in that format:\n${signingCommand(image, wanted, 'sig-tag')}`,
      );
      return { ...passed, caution };
    }
    case 'other-format': {
      const change = wanted.toRead?.[verdict.format];
      const lead = change ? `At ${place} ${change}, or sign` : 'Sign';
      return fail(
        `the signature's format does not match: ${verdict.reason}`,
        `${lead} it in the format that the policy reads:\n${command}`,
      );
    }
    case 'unknown':
      return unknown(verdict.reason, 'Remove the cause that the message names, and run again.');
    default:
      return fail(
        verdict.reason,
        `Use an image that the signer at ${place} has signed, or have it sign this one:\n${command}`,
      );
  }
}

function signingCommand(
  image: ImageReference,
  { signer, predicateType }: WantedSignature,
  format?: SignatureFormat,
): string {
  return [
    typeof predicateType === 'string' ? `cosign attest --type ${predicateType} --predicate FILE` : 'cosign sign',
    ...(signer.kind === 'key' ? ['--key KEY'] : []),
    ...(format === 'sig-tag' ? ['--new-bundle-format=false'] : []),
    `${repositoryOf(image)}@${image.digest}`,
  ].join(' ');
}
