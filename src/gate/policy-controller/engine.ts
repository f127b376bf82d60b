// Sigstore's policy-controller: every policy that matches an image must pass, through any one of its authorities.
import { groupOf, isKind, type KubeObject } from '../../kube/objects.js';
import { pluralOf } from '../../kube/resources.js';
import { selects } from '../../kube/selector.js';
import type { Manifest } from '../../manifests/manifest.js';
import { InputError } from '../../system/errors.js';
import { at, listAt, stringAt } from '../../system/shape.js';
import { namespaceSelected } from '../admission/namespace.js';
import { allOf, atLeast, type Outcome, PASS, unknown } from '../admission/outcome.js';
import { type AdmissionRequest, byMetadata, type Review, type ReviewedImage } from '../admission/review.js';
import {
  eachImage,
  type EngineContext,
  type Objection,
  policyName,
  type Rule,
  where,
  withAudit,
} from '../admission/rule.js';
import { SIGSTORE_CONFIG, SIGSTORE_WEBHOOK } from '../admission/settings.js';
import { all, any, not, type Truth } from '../admission/truth.js';
import { SOME_DIGEST } from '../signatures.js';
import { type Installation, judgeAuthority } from './authority.js';
import { isValidGlob, matchesGlob, repositoryName } from './glob.js';
import { filteredOut, globsOf, unmatched } from './no-match.js';

const OPTED_IN = { matchLabels: { 'policy.sigstore.dev/include': 'true' } };
const WATCHED_KINDS = /^(?:\/Pod|apps\/(?:ReplicaSet|Deployment|StatefulSet|DaemonSet)|batch\/(?:Job|CronJob))$/;

type ImageJudge = (image: ReviewedImage, request: AdmissionRequest, review: Review) => Promise<Objection[]>;

export function policyControllerRules(manifests: readonly Manifest[], context: EngineContext): Rule[] {
  const named = (kind: string, name: string): KubeObject | undefined =>
    manifests.find(({ object }) => object.kind === kind && object.metadata.name === name)?.object;
  const webhook = at(named('ValidatingWebhookConfiguration', SIGSTORE_WEBHOOK), 'webhooks', 0);
  const config = named('ConfigMap', SIGSTORE_CONFIG);
  const namespace =
    stringAt(webhook, 'clientConfig', 'service', 'namespace') ?? config?.metadata.namespace ?? 'cosign-system';
  const installation = { ...context, manifests, namespace };
  const policies = manifests.filter(({ object }) => isKind(object, 'policy.sigstore.dev', 'ClusterImagePolicy'));
  policies.forEach(requireValidGlobs);

  const rule = (name: string, judgeImage: ImageJudge): Rule => ({
    name,
    judge: (request, review) =>
      where(isWatched(request, review, webhook), review, async () =>
        (await Promise.all(review.images.map((image) => judgeImage(image, request, review)))).flat(),
      ),
  });
  const noMatch = stringAt(config, 'data', 'no-match-policy');
  return [
    ...policies.map((policy) => rule(`Sigstore ${policyName(policy)}`, byPolicy(policy, installation))),
    ...(noMatch === 'allow'
      ? []
      : [rule('Sigstore policy-controller', byDefault(policies, noMatch === 'warn', installation))]),
  ];
}

function requireValidGlobs(policy: Manifest): void {
  const index = globsOf(policy).findIndex((glob) => !isValidGlob(glob));
  if (index < 0) return;
  const reason = `policy-controller would refuse ${policyName(policy)}: a glob has only letters, digits and -_:/*.@`;
  throw new InputError(reason, policy.locate(['spec', 'images', index]));
}

function isWatched({ object, operation }: AdmissionRequest, review: Review, webhook: unknown): Truth {
  // An update gets the same answer.
  if (operation !== 'CREATE' || !WATCHED_KINDS.test(`${groupOf(object)}/${object.kind}`)) return false;
  const optedIn = namespaceSelected(review.namespace, webhook ? at(webhook, 'namespaceSelector') : OPTED_IN);
  if (optedIn === false) review.noteNotOptedIn();
  return all([optedIn, selects(at(webhook, 'objectSelector'), object.metadata.labels)]);
}

function byPolicy(policy: Manifest, installation: Installation): ImageJudge {
  const { spec } = policy.object;
  const vouches = async (image: ReviewedImage, review: Review): Promise<Outcome> => {
    const authorities = listAt(spec, 'authorities').map((_, index) =>
      judgeAuthority(policy, ['spec', 'authorities', index], image, review, installation),
    );
    if (authorities.length === 0) return unknown('it has no authority', 'Add one, or remove the policy.');
    const tested = at(spec, 'policy') ? unknown('its spec.policy is written in CUE or Rego') : PASS;
    return allOf([atLeast(1, await Promise.all(authorities)), tested]);
  };
  return async (image, request, review) => {
    const applies = all([await takesImage(policy, image, review, installation), takesObject(policy, request)]);
    const objections = await where(applies, review, () => eachImage([image], () => vouches(image, review)));
    return withAudit(stringAt(spec, 'mode') === 'warn', objections);
  };
}

function byDefault(policies: readonly Manifest[], warns: boolean, installation: Installation): ImageJudge {
  return async (image, request, review) => {
    const byGlob = await Promise.all(policies.map((policy) => takesImage(policy, image, review, installation)));
    const matched = any(policies.map((policy, index) => all([byGlob[index] ?? false, takesObject(policy, request)])));
    return where(not(matched), review, () => {
      const narrowed = policies[byGlob.indexOf(true)];
      const fault = narrowed ? filteredOut(narrowed, request.object.kind) : unmatched(policies, image.reference);
      return [{ ...fault, image, auditOnly: warns }];
    });
  };
}

/** Admission resolves the tag first, and tests the globs on `repository@digest`. */
async function takesImage(
  policy: Manifest,
  { reference }: ReviewedImage,
  review: Review,
  { signatures }: Installation,
): Promise<Truth> {
  const repository = repositoryName(reference);
  const globs = globsOf(policy);
  const pinning = globs.some(
    (glob) => /@sha\d+:[0-9a-f]/.test(glob) && matchesGlob(glob.replace(/@.*/, '@'), `${repository}@`),
  );
  const digest = pinning ? await signatures.digestOf(reference, review.access) : reference.digest;
  if (globs.some((glob) => matchesGlob(glob, `${repository}@${digest ?? SOME_DIGEST}`))) return true;
  return pinning && !digest && { reason: "a glob names a digest, and the tag's is not known" };
}

function takesObject(policy: Manifest, request: AdmissionRequest): Truth {
  const { object } = request;
  const entries = listAt(policy.object, 'spec', 'match');
  const takes = (entry: unknown): Truth =>
    all([
      stringAt(entry, 'resource') === pluralOf(object.kind),
      (stringAt(entry, 'group') ?? '') === groupOf(object),
      ['*', object.apiVersion.split('/').at(-1)].includes(stringAt(entry, 'version') ?? ''),
      !at(entry, 'selector') || byMetadata(request, selects(at(entry, 'selector'), object.metadata.labels)),
    ]);
  return entries.length === 0 || any(entries.map(takes));
}
