import type { ImageReference } from '../../image/reference.js';
import type { Manifest } from '../../manifests/manifest.js';
import { listAt, stringAt } from '../../system/shape.js';
import { fail, type Fault } from '../admission/outcome.js';
import { placeIn, policyName } from '../admission/rule.js';
import { fitsAsWritten, repositoryName } from './glob.js';

export function globsOf({ object }: Manifest): string[] {
  return listAt(object, 'spec', 'images').map((entry) => stringAt(entry, 'glob') ?? '');
}

/** A policy's globs take the image, but its `match` leaves this object out. */
export function filteredOut(policy: Manifest, kind: string): Fault {
  return fail(
    `no policy matches it in a ${kind}, since spec.match of ${policyName(policy)} leaves that out`,
    `Add the ${kind} to spec.match at ${placeIn(policy, ['spec', 'match'])}, or remove spec.match.`,
  );
}

/** Why no glob takes an image, and which to add where. */
export function unmatched(policies: readonly Manifest[], image: ImageReference): Fault {
  const repository = repositoryName(image);
  const line = `- glob: "${repository}@*"`;
  const globs = policies
    .filter(({ object }) =>
      listAt(object, 'spec', 'authorities').some((one) => stringAt(one, 'static', 'action') !== 'fail'),
    )
    .flatMap((policy) => globsOf(policy).map((glob, index) => ({ policy, glob, index })));
  const meant = globs.find(({ glob }) => fitsAsWritten(glob, image));
  if (meant) {
    return fail(
      `no policy matches it. The glob ${meant.glob} does not, since it is tested on ${repository}@sha256:…, without the tag`,
      `Replace the glob at ${placeIn(meant.policy, ['spec', 'images', meant.index])}:\n${line}`,
    );
  }
  const shared = (glob: string): number =>
    [...glob, ''].findIndex((character, index) => character !== repository[index]);
  const [nearest] = globs.sort((a, b) => shared(b.glob) - shared(a.glob));
  const target = nearest
    ? `add it to spec.images at ${placeIn(nearest.policy, ['spec', 'images'])}`
    : 'write a ClusterImagePolicy with this in spec.images';
  return fail('no policy matches it', `If the repository is approved, ${target}:\n${line}`);
}
