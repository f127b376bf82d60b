// `validate` with `pattern`, `anyPattern`, `deny` and `foreach`.
import { tryParseReference } from '../../image/reference.js';
import type { Manifest } from '../../manifests/manifest.js';
import { at, isFields, listAt, type Path, stringAt } from '../../system/shape.js';
import { allOf, fail, type Outcome, PASS, unknown } from '../admission/outcome.js';
import { placeIn } from '../admission/rule.js';
import { conditionsHold } from './conditions.js';
import { isImageKey, matchPattern, type Mismatch, readsImages } from './pattern.js';
import { fitsScalar } from './scalar.js';
import { attempt, type Variables } from './variables.js';

export interface Validation {
  policy: Manifest;
  /** The rule's own `message`, ready to be added to a reason. */
  message: string;
  /** Only the image is known, so nothing else may be held against the object. */
  imagined: boolean;
}

// `imagePullPolicy` and `imagePullSecrets` are not images.
const NAMES_IMAGES = /\b(?:images?|imageRegistry)\b/;

/** Whether a rule, or one entry of its `foreach`, can turn on an image. */
export function concernsImages(block: unknown): boolean {
  const withoutProse = (key: string, value: unknown): unknown =>
    /^(?:message|messageExpression)$/.test(key) ? '' : value;
  const expressions = ['context', 'preconditions', 'list', 'deny', 'cel', 'assert'].map((key) => at(block, key));
  return (
    NAMES_IMAGES.test(JSON.stringify(expressions, withoutProse)) ||
    readsImages([at(block, 'pattern'), at(block, 'anyPattern')]) ||
    [at(block, 'validate'), ...listAt(block, 'foreach')].some((inner) => inner !== undefined && concernsImages(inner))
  );
}

/** `path` leads to a `validate` block or a `foreach` entry; `subject` is what its patterns are laid over. */
export function validate(path: Path, subject: unknown, variables: Variables, validation: Validation): Outcome {
  const block = at(validation.policy.object, ...path);
  const outcome = attempt((): Outcome => {
    if (at(block, 'deny')) return byDeny(path, variables, validation);
    if (at(block, 'pattern')) return byPatterns([[...path, 'pattern']], subject, variables, validation);
    const choices = listAt(block, 'anyPattern').map((_, index) => [...path, 'anyPattern', index]);
    if (choices.length > 0) return byPatterns(choices, subject, variables, validation);
    const loops = listAt(block, 'foreach').map((_, index) => [...path, 'foreach', index]);
    if (loops.length === 0) return unknown('its form of validation is not supported');
    return allOf(loops.flatMap((loop) => byLoop(loop, subject, variables, validation)));
  });
  return 'status' in outcome ? outcome : unknown(outcome.reason);
}

function byDeny(path: Path, variables: Variables, { policy, message }: Validation): Outcome {
  const conditions = [...path, 'deny', 'conditions'];
  const denied = conditionsHold(at(policy.object, ...conditions), variables);
  if (typeof denied !== 'boolean') return unknown(denied.reason);
  const fix = `Use an image that the rule allows, or change the conditions at ${placeIn(policy, conditions)}.`;
  return denied ? fail(`it meets the rule's deny conditions${message}`, fix) : PASS;
}

function byLoop(path: Path, subject: unknown, outer: Variables, validation: Validation): Outcome[] {
  const loop = at(validation.policy.object, ...path);
  const depth = path.filter((step) => step === 'foreach').length - 1;
  const elements = [outer.search(stringAt(loop, 'list') ?? '')].flat().filter((element) => element !== null);
  return elements.map((element, elementIndex) => {
    const variables = outer
      .with({ element, elementIndex, [`element${depth}`]: element, [`elementIndex${depth}`]: elementIndex })
      .withContext(listAt(loop, 'context'));
    const applies = conditionsHold(at(loop, 'preconditions'), variables);
    if (applies === false) return PASS;
    const scoped = isFields(element) && at(loop, 'elementScope') !== false;
    const outcome = validate(path, scoped ? element : subject, variables, validation);
    return applies === true || outcome.status === 'pass' ? outcome : unknown(applies.reason);
  });
}

function byPatterns(paths: Path[], subject: unknown, variables: Variables, validation: Validation): Outcome {
  const results = paths.map((path) => ({
    path,
    result: matchPattern(subject, variables.substitute(at(validation.policy.object, ...path))),
  }));
  if (results.some(({ result }) => result === 'fits')) return PASS;
  const mismatches = results.flatMap(({ path, result }) =>
    typeof result === 'string' ? [] : [{ ...result, path: [...path, ...result.path] }],
  );
  const [first] = mismatches;
  if (!first) return PASS;
  const other = mismatches.find(({ path }) => !isImageKey(path.at(-1)));
  if (other && validation.imagined)
    return unknown(`it also turns on the pod's ${other.path.at(-1)}, and the pod is not known`);
  return explain(mismatches.find(({ path }) => isImageKey(path.at(-1))) ?? first, validation);
}

function explain({ path, pattern, value }: Mismatch, { policy, message }: Validation): Outcome {
  const place = placeIn(policy, path);
  const image = isImageKey(path.at(-1)) && typeof value === 'string' ? tryParseReference(value) : undefined;
  if (!image || typeof pattern !== 'string' || typeof value !== 'string') {
    return fail(
      `its ${path.at(-1)} does not fit the rule's pattern${message}`,
      `Make the object fit the pattern at ${place}.`,
    );
  }
  const widened = `${pattern} | ${value === image.name ? value : `${value.slice(0, image.name.length + 1)}*`}`;
  // Where some version of this repository fits, it is the tag that is wrong.
  const versions = [`${image.name}:0.0.0`, `${image.name}:v0.0.0`, `${image.name}@sha256:0`];
  const fix = versions.some((version) => fitsScalar(version, pattern))
    ? `Use a tag or digest that fits the pattern at ${place}.`
    : `If the repository is approved, widen the pattern at ${place}:\nimage: "${widened}"`;
  return { ...fail(`it does not fit the pattern "${pattern}"${message}`, fix), culprit: value };
}
