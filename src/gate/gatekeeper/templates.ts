// What the gatekeeper-library templates about images decide. They compare the image as it is written.
import type { Manifest } from '../../manifests/manifest.js';
import { listAt, stringsAt } from '../../system/shape.js';
import { fail, type Outcome, PASS } from '../admission/outcome.js';
import type { ReviewedImage } from '../admission/review.js';
import { placeIn } from '../admission/rule.js';

type Template = (image: ReviewedImage, constraint: Manifest) => Outcome;

const PARAMETERS = ['spec', 'parameters'];

function parameter({ object }: Manifest, name: string): string[] {
  return stringsAt(object, ...PARAMETERS, name);
}

function listedOrPrefixed(entries: string[], image: string): boolean {
  return entries.some((entry) => (entry.endsWith('*') ? image.startsWith(entry.slice(0, -1)) : entry === image));
}

/** The image up to its tag or digest, with the separator, so that the prefix admits no other repository. */
function prefixOf({ text, reference }: ReviewedImage): string {
  return text.slice(0, reference.name.length + 1);
}

function adding(constraint: Manifest, name: string, entry: string): string {
  return `If the repository is approved, add it to ${name} at ${placeIn(constraint, [...PARAMETERS, name])}:\n- "${entry}"`;
}

export const TEMPLATES = new Map<string, Template>([
  [
    'K8sAllowedRepos',
    (image, constraint) =>
      parameter(constraint, 'repos').some((prefix) => image.text.startsWith(prefix))
        ? PASS
        : fail('it starts with none of the allowed repos', adding(constraint, 'repos', prefixOf(image))),
  ],
  [
    'K8sAllowedReposv2',
    (image, constraint) => {
      if (listedOrPrefixed(parameter(constraint, 'allowedImages'), image.text)) return PASS;
      const entry = image.text === image.reference.name ? image.text : `${prefixOf(image)}*`;
      return fail('it is none of the allowed images', adding(constraint, 'allowedImages', entry));
    },
  ],
  [
    'K8sDisallowedRepos',
    ({ text }, constraint) => {
      const repos = parameter(constraint, 'repos');
      const index = repos.findIndex((prefix) => text.startsWith(prefix));
      if (index < 0) return PASS;
      const place = placeIn(constraint, [...PARAMETERS, 'repos', index]);
      return fail(`${repos[index]} is disallowed`, `Take the image from elsewhere, or remove the entry at ${place}.`);
    },
  ],
  [
    'K8sDisallowedTags',
    ({ text, reference }, constraint) => {
      if (listedOrPrefixed(parameter(constraint, 'exemptImages'), text)) return PASS;
      const tag = parameter(constraint, 'tags').find((entry) => text.endsWith(`:${entry}`));
      if (tag === undefined && text !== reference.name) return PASS;
      const fix = `Name a version, or add "${text}" to exemptImages at ${placeIn(constraint, PARAMETERS)}.`;
      return fail(tag === undefined ? 'it has no tag' : `the tag ${tag} is disallowed`, fix);
    },
  ],
  [
    'K8sImageDigests',
    ({ text, reference }, constraint) =>
      reference.digest || listedOrPrefixed(parameter(constraint, 'exemptImages'), text)
        ? PASS
        : fail('it has no digest', `Pin the image:\n${text}@sha256:DIGEST`),
  ],
]);

const LIBRARY_KINDS_ABOUT_OTHER_THINGS =
  /^K8s(?:PSP|Block|Container(?:Limits|Requests|Ratios|Ephemeral)|Required(?:Labels|Annotations|Probes|Resources)|Unique|Disallow(?:Anonymous|InteractiveTTY)|ExternalIPs|Horizontal|HttpsOnly|PodDisruption|ReplicaLimits|StorageClass)|^(?:NoUpdateServiceAccount|VerifyDeprecatedAPI)$/;

/** Whether a constraint of another kind may depend on images. Without its template, any may. */
export function mayReadImages(kind: string, template: Manifest | undefined): boolean {
  if (LIBRARY_KINDS_ABOUT_OTHER_THINGS.test(kind)) return false;
  if (!template) return true;
  return listAt(template.object, 'spec', 'targets').some((target) =>
    /image|external_data/i.test(JSON.stringify(target)),
  );
}
