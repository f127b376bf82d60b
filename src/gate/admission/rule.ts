// What the engines have in common. Each translates its policies into rules, which object to images.
import { locationName } from '../../findings/names.js';
import type { Manifest } from '../../manifests/manifest.js';
import type { Path } from '../../system/shape.js';
import type { Signatures } from '../signatures.js';
import type { Surroundings } from '../surroundings.js';
import { type Fault, type Outcome, unknown } from './outcome.js';
import { type AdmissionRequest, containerImages, type Review, type ReviewedImage } from './review.js';
import type { Truth } from './truth.js';

export interface Objection extends Fault {
  image: ReviewedImage;
  /** The policy reports the fault and admits the object. */
  auditOnly?: boolean;
  /** The image meets the policy, and the engine may still refuse it. */
  cautionOnly?: true;
}

export type Test = (request: AdmissionRequest, review: Review) => Objection[] | Promise<Objection[]>;

export interface Rule {
  /** Such as `Kyverno ClusterPolicy registries (rule approved)`. */
  name: string;
  /** The rule changes images, so the other rules would see something else than what was written. */
  rewrites?: true;
  judge: Test;
}

export interface EngineContext {
  surroundings: Surroundings;
  signatures: Signatures;
}

/** Gets every policy and setting that was loaded, and picks its own. */
export type Engine = (manifests: readonly Manifest[], context: EngineContext) => Rule[] | Promise<Rule[]>;

/** The objections of a rule, as far as it applies. Where that is in doubt, a failure is unknown and a pass stands. */
export async function where(
  applies: Truth,
  review: Review,
  objections: () => Objection[] | Promise<Objection[]>,
): Promise<Objection[]> {
  if (applies === false) return [];
  if (applies === true) return objections();
  if (applies.aboutNamespace) {
    review.assumeOptedIn();
    return objections();
  }
  return (await objections()).map((objection) =>
    objection.status === 'fail'
      ? {
          ...objection,
          status: 'unknown',
          reason: `${objection.reason}, but the rule may not apply: ${applies.reason}`,
        }
      : objection,
  );
}

/** Tests each image by itself. */
export async function eachImage(
  images: readonly ReviewedImage[],
  test: (image: ReviewedImage) => Outcome | Promise<Outcome>,
): Promise<Objection[]> {
  const tested = images.map(async (image): Promise<Objection[]> => {
    const outcome = await test(image);
    if (outcome.status !== 'pass') return [{ ...outcome, image }];
    return outcome.caution ? [{ ...outcome.caution, image, cautionOnly: true }] : [];
  });
  return (await Promise.all(tested)).flat();
}

/** The test of a rule that changes images. */
export const rewriting: Test = (_, review) =>
  eachImage(containerImages(review), () =>
    unknown('it may rewrite the image, so what the other rules would see is not known'),
  );

/** A policy's own message, to follow a reason. One with variables says nothing until they are filled in. */
export function quoted(message: string | undefined): string {
  return message && !message.includes('{{') ? ` ("${message.trim().replace(/\s+/g, ' ')}")` : '';
}

export function withAudit(auditOnly: boolean, objections: readonly Objection[]): Objection[] {
  return objections.map((objection) => ({ ...objection, auditOnly }));
}

/** `policy.yaml:12`, or for a policy from a cluster `spec.images of ClusterImagePolicy signed`. */
export function placeIn(policy: Manifest, path: Path): string {
  const location = policy.locate(path);
  if (location) return locationName(location);
  const field = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
  return `${field.slice(1)} of ${policyName(policy)}`;
}

export function policyName({ object: { kind, metadata } }: Manifest): string {
  return `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
}
