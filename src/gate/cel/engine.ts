// Policies written in CEL: Kubernetes' admission policies, and Kyverno's of the group policies.kyverno.io.
import { groupOf, isKind, type KubeObject } from '../../kube/objects.js';
import { pluralOf, resource } from '../../kube/resources.js';
import type { Manifest } from '../../manifests/manifest.js';
import { at, fieldsAt, listAt, stringAt, stringsAt } from '../../system/shape.js';
import { isBuiltInWorkload } from '../../workloads/pods.js';
import { blame } from '../admission/blame.js';
import { namespaceNamed } from '../admission/namespace.js';
import type { AdmissionRequest, Review } from '../admission/review.js';
import {
  type EngineContext,
  policyName,
  rewriting,
  type Rule,
  type Test,
  where,
  withAudit,
} from '../admission/rule.js';
import { all, any, not, type Truth } from '../admission/truth.js';
import { type Installation, installationOf, isWatched } from '../kyverno/installation.js';
import { celPolicyConcernsImages, isMutating } from './concern.js';
import { type Bindings, toBindings } from './evaluate.js';
import { imageValidator } from './image-validating.js';
import { matchesResources } from './match.js';
import { bindingsOf, matchConditionsHold, runValidations } from './validations.js';

const KYVERNO = 'policies.kyverno.io';
const POD_CONTROLLERS = ['deployments', 'daemonsets', 'statefulsets', 'replicasets', 'jobs', 'cronjobs'];

export function celRules(manifests: readonly Manifest[], context: EngineContext): Rule[] {
  const installation = installationOf(manifests, context);
  return manifests
    .filter(({ object }) => celPolicyConcernsImages(object))
    .flatMap((policy) => {
      const rules =
        groupOf(policy.object) === KYVERNO ? [kyvernoRule(policy, installation)] : boundRules(policy, installation);
      return isMutating(policy.object) ? rules.map((rule): Rule => ({ ...rule, rewrites: true })) : rules;
    });
}

function testOf(policy: Manifest, parameters?: (review: Review) => Promise<Bindings>): Test {
  if (isMutating(policy.object)) return rewriting;
  return async (request, review) => {
    const extra = await parameters?.(review);
    return blame(request, review.images, (object) =>
      runValidations(policy, ['spec'], { ...bindingsOf({ ...request, object }, review.namespace), ...extra }),
    );
  };
}

function matches({ object: { spec } }: Manifest, request: AdmissionRequest, { namespace }: Review): Truth {
  const matched = matchesResources(at(spec, 'matchConstraints'), request, namespace);
  return matched && all([matched, matchConditionsHold(spec, request, namespace)]);
}

function audits(spec: unknown): boolean {
  const actions = stringsAt(spec, 'validationActions');
  return actions.length > 0 && !actions.includes('Deny');
}

/** A policy acts through its bindings. One from a file that has none is judged as if it were bound everywhere. */
function boundRules(policy: Manifest, { manifests, surroundings }: Installation): Rule[] {
  const { kind, metadata, spec } = policy.object;
  const bindings = manifests
    .filter(
      ({ object }) => object.kind === `${kind}Binding` && stringAt(object, 'spec', 'policyName') === metadata.name,
    )
    .map(({ object }) => object.spec);
  return (bindings.length === 0 && policy.locate([]) ? [{}] : bindings).map((binding) => {
    const test = testOf(policy, async (review) => {
      const [name, namespace = review.namespace.name] = ['name', 'namespace'].map((key) =>
        stringAt(binding, 'paramRef', key),
      );
      const [apiVersion, paramKind] = ['apiVersion', 'kind'].map((key) => stringAt(spec, 'paramKind', key));
      if (!name || !apiVersion || !paramKind) return {};
      return toBindings({ params: await surroundings.find(resource(apiVersion, paramKind), namespace, name) });
    });
    return {
      name: policyName(policy),
      judge(request, review) {
        const applies = all([
          matchesResources(at(binding, 'matchResources'), request, review.namespace),
          matches(policy, request, review),
        ]);
        return where(applies, review, async () => withAudit(audits(binding), await test(request, review)));
      },
    };
  });
}

function kyvernoRule(policy: Manifest, installation: Installation): Rule {
  const { kind, metadata, spec } = policy.object;
  const test = kind.includes('Image') ? imageValidator(policy, installation) : testOf(policy);
  const exceptions = installation.manifests
    .map(({ object }) => object)
    .filter((object) => isKind(object, KYVERNO, 'PolicyException'))
    .filter((object) =>
      listAt(object, 'spec', 'policyRefs').some((ref) => at(ref, 'name') === metadata.name && at(ref, 'kind') === kind),
    );
  const waives = (exception: KubeObject, request: AdmissionRequest, review: Review): Truth =>
    all([
      matchConditionsHold(exception.spec, request, review.namespace),
      !(at(exception.spec, 'images') ?? at(exception.spec, 'allowedValues')) || { reason: 'an exception lists values' },
    ]);
  return {
    name: `Kyverno ${policyName(policy)}`,
    judge(request, review) {
      const seen = isAutogenerated(spec, request.object) ? { ...review.pod, operation: request.operation } : request;
      const applies = all([
        at(spec, 'evaluation', 'admission', 'enabled') !== false && at(spec, 'evaluation', 'mode') !== 'JSON',
        !kind.startsWith('Namespaced') ||
          !metadata.namespace ||
          namespaceNamed(review.namespace, (name) => name === metadata.namespace),
        isWatched(request, review.namespace, installation),
        matches(policy, seen, review),
        not(any(exceptions.map((exception) => waives(exception, request, review)))),
      ]);
      return where(applies, review, async () => withAudit(audits(spec), await test(seen, review)));
    },
  };
}

/** A policy about pods alone is extended to the workloads that make them. */
function isAutogenerated(spec: unknown, object: KubeObject): boolean {
  const match = at(spec, 'matchConstraints');
  const [rule, ...others] = listAt(match, 'resourceRules');
  const chosen = at(spec, 'autogen', 'podControllers', 'controllers');
  return (
    isBuiltInWorkload(object) &&
    (chosen ? stringsAt(chosen) : POD_CONTROLLERS).includes(pluralOf(object.kind)) &&
    others.length === 0 &&
    stringsAt(rule, 'resources').join() === 'pods' &&
    Object.keys(fieldsAt(match, 'objectSelector')).length === 0 &&
    !(at(rule, 'resourceNames') ?? at(match, 'excludeResourceRules'))
  );
}
