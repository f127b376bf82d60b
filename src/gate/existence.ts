import type { Finding } from '../findings/types.js';
import { formatReference, type ImageReference, repositoryOf, spellReference, withVersion } from '../image/reference.js';
import { nearestTags } from '../registry/nearest-tags.js';
import { fitsPlatform, formatPlatform, type Platform } from '../registry/platform.js';
import type { Access, Failure } from '../registry/types.js';
import { listed } from '../system/words.js';
import type { Located, Lookup } from './lookup.js';
import type { PullAccess } from './pull-secrets.js';

export interface Unavailable {
  finding: Finding;
  /** The registry said that it has no such image, rather than refusing to say. */
  certain: boolean;
}

/** What keeps an image from being pulled and run on the platforms, if anything does. */
export async function whyUnavailable(
  image: ImageReference,
  platforms: readonly Platform[],
  pull: PullAccess,
  lookup: Lookup,
): Promise<Unavailable | undefined> {
  const located = await lookup.locate(image, pull);
  const { answer, access } = located;
  if (answer.status === 'missing') return { finding: await missing(image, access, lookup), certain: true };
  if (answer.status !== 'found') return { finding: unanswered(image, answer, located), certain: false };
  if (platforms.length === 0) return undefined;

  const offer = await lookup.registry.platforms(image, access);
  if (offer.status !== 'found')
    return { finding: unanswered(image, { ...offer, status: 'unknown' }, located), certain: false };
  const lacking = platforms.filter((wanted) => !offer.platforms.some((offered) => fitsPlatform(offered, wanted)));
  if (lacking.length === 0) return undefined;
  const [needed, offered] = [lacking, offer.platforms].map((some) => listed(some.map(formatPlatform)));
  const message = `${formatReference(image)} is not built for ${needed}; it has ${offered || 'no platform at all'}.`;
  const fix = `Use an image that is built for ${needed}, or keep the pod off those nodes with a nodeSelector on kubernetes.io/arch.`;
  return { finding: { code: 'platform-missing', severity: 'error', message, fix }, certain: true };
}

async function missing(image: ImageReference, access: Access, { registry }: Lookup): Promise<Finding> {
  const finding = (why: string, fix: string): Finding => ({
    code: 'image-missing',
    severity: 'error',
    message: `${formatReference(image)} does not exist: ${why}.`,
    fix,
  });
  if (image.digest) {
    return finding(
      'the registry has no such digest',
      'Correct the digest, or copy the image to this repository with its digest unchanged.',
    );
  }
  const listing = await registry.tags(image, access);
  if (listing.status === 'missing') {
    return finding(`the registry has no repository ${repositoryOf(image)}`, 'Correct the name, or push the image.');
  }
  const near = listing.status === 'found' ? nearestTags(image.tag ?? 'latest', listing.tags) : [];
  const fix =
    near.length > 0
      ? `Did you mean ${near.join(' or ')}? Correct the tag, or push the image.\nimage: ${spellReference(withVersion(image, { tag: near[0] }))}`
      : 'Correct the tag, or push the image.';
  return finding('the repository has no such tag', fix);
}

function unanswered(image: ImageReference, { status, reason }: Failure, { absentSecrets }: Located): Finding {
  const name = formatReference(image);
  const unverifiable = (message: string, fix: string): Finding => ({
    code: 'image-unverifiable',
    severity: 'unknown',
    message,
    fix,
  });
  if (status === 'blocked') {
    return unverifiable(
      `${name} is blocked by registry policy: ${reason}.`,
      "Meet the registry's rule, such as a signature or a scan, or have it waived. Nodes are likely to be refused too.",
    );
  }
  if (status !== 'denied') {
    return unverifiable(
      `${name} could not be checked: ${reason}.`,
      `Try again when ${image.registry} answers, or pass --offline to ask no registry.`,
    );
  }
  const logIn = `docker login ${image.registry}`;
  if (absentSecrets.length > 0) {
    return unverifiable(
      `${name} is missing or private, and the pull secret ${listed(absentSecrets)} could not be read: ${reason}.`,
      `Add the Secret to the inputs, or log in:\n${logIn}`,
    );
  }
  const fix = `Correct the name. If the image is private, give the pod a pull secret, or log in:\n${logIn}`;
  return { code: 'image-missing', severity: 'error', message: `${name} is missing or private: ${reason}.`, fix };
}
