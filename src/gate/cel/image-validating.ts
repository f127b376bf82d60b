// Kyverno's ImageValidatingPolicy: CEL that counts the attestors who vouch for each image.
import { celFunc, CelScalar, type CelValue, listType } from '@bufbuild/cel';
import type { Manifest } from '../../manifests/manifest.js';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { at, listAt, stringAt } from '../../system/shape.js';
import { CONTAINER_LISTS } from '../../workloads/pods.js';
import { allOf, fail, type Outcome, PASS, unknown } from '../admission/outcome.js';
import { type AdmissionRequest, containerImages, type Review, type ReviewedImage } from '../admission/review.js';
import { eachImage, type Objection, placeIn, type Test, where } from '../admission/rule.js';
import { any, type Truth } from '../admission/truth.js';
import { imageInfo } from '../kyverno/image-info.js';
import type { Installation } from '../kyverno/installation.js';
import { SOME_DIGEST } from '../signatures.js';
import { judgeAttestor, type Question } from './attestor.js';
import { type Bindings, evaluator, toBindings } from './evaluate.js';
import { bindingsOf, runValidations, truthOf } from './validations.js';

const { DYN, INT, STRING } = CelScalar;

// CEL cannot wait, so a run notes its questions, and is repeated with the answers. Runs never interleave.
let ask: (question: Question) => boolean;

function count(attestors: Iterable<CelValue>, attestation?: string): bigint {
  return BigInt([...attestors].filter((attestor) => ask({ attestor: attestor as string, attestation })).length);
}

const evaluate = evaluator([
  celFunc('verifyImageSignatures', [STRING, listType(DYN)], INT, (_, attestors) => count(attestors)),
  celFunc('verifyAttestationSignatures', [STRING, STRING, listType(DYN)], INT, (_, name, attestors) =>
    count(attestors, name),
  ),
]);

export function imageValidator(policy: Manifest, installation: Installation): Test {
  const { spec } = policy.object;
  const names = { attestors: namesIn(spec, 'attestors'), attestations: namesIn(spec, 'attestations') };
  const judge = (image: ReviewedImage, request: AdmissionRequest, review: Review): Promise<Objection[]> => {
    const full = imageInfo(image.reference, installation.defaultRegistry).reference;
    const pinned = isOn(policy, 'mutateDigest') && !image.reference.digest && covers(spec, full) !== false;
    const seen = pinned ? `${full}@${SOME_DIGEST}` : image.text;
    return where(covers(spec, seen), review, () =>
      eachImage([image], () => {
        if (isOn(policy, 'verifyDigest') && !seen.includes('@')) {
          const fix = `Pin the image to a digest, or add this at ${placeIn(policy, ['spec', 'validationConfigurations'])}:\nverifyDigest: false`;
          return fail('it has no digest, and the policy adds none', fix);
        }
        const images = Object.fromEntries(CONTAINER_LISTS.map((list) => [list, list === image.list ? [seen] : []]));
        const bindings = { ...bindingsOf(request, review.namespace), ...toBindings({ images, ...names }) };
        return decide(policy, bindings, (question) => judgeAttestor(policy, question, image, review, installation));
      }),
    );
  };
  return async (request, review) =>
    (await Promise.all(containerImages(review).map((image) => judge(image, request, review)))).flat();
}

function isOn({ object }: Manifest, setting: string): boolean {
  return at(object, 'spec', 'validationConfigurations', setting) !== false;
}

function namesIn(spec: unknown, key: string): Record<string, string> {
  const names = listAt(spec, key).flatMap((entry) => stringAt(entry, 'name') ?? []);
  return Object.fromEntries(names.map((name) => [name, name]));
}

function covers(spec: unknown, image: string): Truth {
  const matches = listAt(spec, 'matchImageReferences').map((entry): Truth => {
    const glob = stringAt(entry, 'glob');
    if (glob === undefined) return truthOf(entry, { ref: image });
    return /[[{\\]/.test(glob) ? { reason: `its glob ${glob} has a class or a choice` } : matchesWildcard(glob, image);
  });
  return matches.length === 0 || any(matches);
}

async function decide(
  policy: Manifest,
  bindings: Bindings,
  answer: (question: Question) => Promise<Outcome>,
): Promise<Outcome> {
  const answers = new Map<string, Outcome>();
  const open = new Map<string, Question>();
  const run = (inDoubt: boolean): Outcome => {
    ask = (question) => {
      const key = JSON.stringify(question);
      const status = answers.get(key)?.status;
      if (!status) open.set(key, question);
      return status === 'pass' || (status !== 'fail' && inDoubt);
    };
    return runValidations(policy, ['spec'], bindings, evaluate);
  };
  for (;;) {
    const [hopeful, fearful] = [run(true), run(false)];
    if (open.size === 0) return settle(policy, hopeful, fearful, [...answers.values()]);
    for (const [key, question] of open) answers.set(key, await answer(question));
    open.clear();
  }
}

/** The verdict stands if it is the same whichever way the unknown answers go. */
function settle(policy: Manifest, hopeful: Outcome, fearful: Outcome, answers: Outcome[]): Outcome {
  if (hopeful.status === 'unknown') return hopeful;
  if (hopeful.status !== fearful.status) return answers.find(({ status }) => status === 'unknown') ?? fearful;
  if (hopeful.status === 'fail') return answers.find(({ status }) => status === 'fail') ?? hopeful;
  if (!isOn(policy, 'required') || answers.some(({ status }) => status === 'pass')) return PASS;
  if (answers.length > 0) return allOf(answers);
  return unknown(
    'it requires a verified image, and no validation of its own verifies this one',
    `Verify every list of images at ${placeIn(policy, ['spec', 'validations'])}, or set validationConfigurations.required to false.`,
  );
}
