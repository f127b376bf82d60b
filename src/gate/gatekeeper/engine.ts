import { groupOf, isKind } from '../../kube/objects.js';
import type { Manifest } from '../../manifests/manifest.js';
import { at, listAt, stringAt, stringsAt } from '../../system/shape.js';
import { unknown } from '../admission/outcome.js';
import { containerImages } from '../admission/review.js';
import { eachImage, policyName, rewriting, type Rule, where, withAudit } from '../admission/rule.js';
import { all } from '../admission/truth.js';
import { isWatched, matches } from './match.js';
import { mayReadImages, TEMPLATES } from './templates.js';

const ADMISSION_POINTS = new Set(['*', 'validation.gatekeeper.sh', 'vap.k8s.io']);

export function gatekeeperRules(manifests: readonly Manifest[]): Rule[] {
  const config = manifests.find(({ object }) => isKind(object, 'config.gatekeeper.sh', 'Config'))?.object;
  return manifests.flatMap((manifest) => {
    const { object } = manifest;
    if (groupOf(object) === 'mutations.gatekeeper.sh')
      return changesImages(manifest) ? mutatorRule(manifest, config) : [];
    if (groupOf(object) !== 'constraints.gatekeeper.sh') return [];
    const template = manifests.find(
      (other) => stringAt(other.object, 'spec', 'crd', 'spec', 'names', 'kind') === object.kind,
    );
    return TEMPLATES.has(object.kind) || mayReadImages(object.kind, template) ? constraintRule(manifest, config) : [];
  });
}

function constraintRule(constraint: Manifest, config: unknown): Rule {
  const { kind, spec } = constraint.object;
  const template = TEMPLATES.get(kind);
  return {
    name: `Gatekeeper ${policyName(constraint)}`,
    judge(request, review) {
      // The library's templates read `spec.containers`, which a workload does not have.
      if (template && request.podPath?.join() !== 'spec') return [];
      const { namespace } = review;
      const applies = all([matches(at(spec, 'match'), request, namespace), isWatched(namespace, config, 'webhook')]);
      return where(applies, review, async () => {
        const objections = await eachImage(
          containerImages(review),
          (image) =>
            template?.(image, constraint) ?? unknown('its template may read images, and Lockstep runs no Rego'),
        );
        return withAudit(!denies(spec), objections);
      });
    },
  };
}

function denies(spec: unknown): boolean {
  const action = stringAt(spec, 'enforcementAction') || 'deny';
  if (action !== 'scoped') return action === 'deny';
  return listAt(spec, 'scopedEnforcementActions').some(
    (scoped) =>
      stringAt(scoped, 'action') === 'deny' &&
      listAt(scoped, 'enforcementPoints').some((point) => ADMISSION_POINTS.has(stringAt(point, 'name') ?? '')),
  );
}

function changesImages({ object }: Manifest): boolean {
  return object.kind === 'AssignImage' || /\.image$/.test(stringAt(object, 'spec', 'location') ?? '');
}

function mutatorRule(mutator: Manifest, config: unknown): Rule {
  const { spec } = mutator.object;
  const kinds = listAt(spec, 'applyTo').flatMap((entry) => stringsAt(entry, 'kinds'));
  return {
    name: `Gatekeeper ${policyName(mutator)}`,
    rewrites: true,
    judge(request, review) {
      const applies = all([
        kinds.includes(request.object.kind),
        matches(at(spec, 'match'), request, review.namespace),
        isWatched(review.namespace, config, 'mutation-webhook'),
      ]);
      return where(applies, review, () => rewriting(request, review));
    },
  };
}
