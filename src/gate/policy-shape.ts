import { groupOf } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { InputError } from '../system/errors.js';
import { at, listAt, type Path } from '../system/shape.js';
import { policyName } from './admission/rule.js';

/** By API group and kind. A leading `!` marks a list that must be there, and `*` stands for every entry. */
const LISTS: [RegExp, string[]][] = [
  [
    /^policy\.sigstore\.dev\/ClusterImagePolicy$/,
    ['!images', 'authorities', 'match', 'authorities.*.attestations', 'authorities.*.source'],
  ],
  [
    /^kyverno\.io\/(?:Cluster)?Policy$/,
    [
      '!rules',
      'rules.*.match.any',
      'rules.*.match.all',
      'rules.*.verifyImages',
      'rules.*.verifyImages.*.imageReferences',
      'rules.*.validate.foreach',
      'rules.*.validate.anyPattern',
    ],
  ],
  [
    /^constraints\.gatekeeper\.sh\/K8s(?:Allowed|Disallowed)(?:Repos|Tags)/,
    ['parameters.repos', 'parameters.allowedImages', 'parameters.tags'],
  ],
  [/\/\w*Validating(?:Admission)?Policy$/, ['validations', 'matchImageReferences']],
];

/** In these groups only a policy has the field, so another kind with it is misspelt. */
const TELLING_FIELDS = new Map([
  ['policy.sigstore.dev', 'images'],
  ['kyverno.io', 'rules'],
]);

/**
 * No API server has checked a file. A list that lost its dash would be read as empty, and its policy would admit all.
 * @throws InputError
 */
export function requireSoundPolicy(policy: Manifest): void {
  const { object } = policy;
  const lists = LISTS.find(([kinds]) => kinds.test(`${groupOf(object)}/${object.kind}`))?.[1] ?? [];
  const telling = TELLING_FIELDS.get(groupOf(object));
  if (lists.length === 0 && telling && at(object.spec, telling)) {
    throw new InputError(`${object.apiVersion} has no kind ${JSON.stringify(object.kind)}`, policy.locate(['kind']));
  }
  for (const list of lists) {
    const paths = list
      .replace('!', '')
      .split('.')
      .reduce<Path[]>(
        (parents, step) =>
          parents.flatMap((path) =>
            step === '*' ? listAt(object, ...path).map((_, index) => [...path, index]) : [[...path, step]],
          ),
        [['spec']],
      );
    for (const path of paths) {
      const value = at(object, ...path) ?? (list.startsWith('!') ? undefined : []);
      if (!Array.isArray(value))
        throw new InputError(`${path.join('.')} of ${policyName(policy)} must be a list`, policy.locate(path));
    }
  }
}
