// `variables`, `matchConditions` and `validations`, as Kubernetes and Kyverno both have them.
import type { CelInput } from '@bufbuild/cel';
import type { Manifest } from '../../manifests/manifest.js';
import { at, listAt, type Path, stringAt } from '../../system/shape.js';
import type { Namespace } from '../admission/namespace.js';
import { allOf, fail, type Outcome, PASS, unknown } from '../admission/outcome.js';
import type { AdmissionRequest } from '../admission/review.js';
import { placeIn, quoted } from '../admission/rule.js';
import { all, type Truth } from '../admission/truth.js';
import { type Bindings, evaluator, toBindings } from './evaluate.js';

const plain = evaluator();

/** What is not known is left unbound, so that reading it is an error and so a doubt. */
export function bindingsOf({ object, operation, imagined }: AdmissionRequest, namespace: Namespace): Bindings {
  return toBindings({
    object: imagined ? { ...object, metadata: undefined } : object,
    oldObject: operation === 'CREATE' ? null : undefined,
    request: { operation, namespace: namespace.name, name: object.metadata.name, kind: { kind: object.kind } },
    namespaceObject: namespace.labels && { metadata: namespace },
  });
}

export function matchConditionsHold(spec: unknown, request: AdmissionRequest, namespace: Namespace): Truth {
  return all(listAt(spec, 'matchConditions').map((condition) => truthOf(condition, bindingsOf(request, namespace))));
}

/** Runs the block at a path of a policy. */
export function runValidations(policy: Manifest, path: Path, given: Bindings, evaluate = plain): Outcome {
  const block = at(policy.object, ...path);
  const variables = new Map<string, CelInput>();
  let firstDoubt: string | undefined;
  for (const variable of listAt(block, 'variables')) {
    const result = evaluate(stringAt(variable, 'expression') ?? '', { ...given, variables: new Map(variables) });
    if ('value' in result) variables.set(stringAt(variable, 'name') ?? '', result.value);
    else firstDoubt ??= result.reason;
  }
  const list = at(block, 'expressions') ? 'expressions' : 'validations';
  const outcomes = listAt(block, list).map((validation, index) => {
    const truth = truthOf(validation, { ...given, variables }, evaluate);
    if (truth !== false) return truth === true ? PASS : unknown(firstDoubt ?? truth.reason);
    const fix = `Use an image that the expression at ${placeIn(policy, [...path, list, index])} allows, or change it.`;
    return fail(`a validation is false${quoted(stringAt(validation, 'message'))}`, fix);
  });
  return allOf(outcomes);
}

export function truthOf(holder: unknown, bindings: Bindings, evaluate = plain): Truth {
  const result = evaluate(stringAt(holder, 'expression') ?? '', bindings);
  if (!('value' in result)) return result;
  return typeof result.value === 'boolean' ? result.value : { reason: 'a CEL expression gives no boolean' };
}
