import { tryParseReference } from '../../image/reference.js';
import type { Manifest } from '../../manifests/manifest.js';
import { at, fieldsAt, listAt, stringAt, stringMapAt } from '../../system/shape.js';
import { atLeast, type Fault, type Outcome, unknown } from '../admission/outcome.js';
import type { Review, ReviewedImage } from '../admission/review.js';
import { placeIn } from '../admission/rule.js';
import type { Installation } from '../kyverno/installation.js';
import { keySigners } from '../kyverno/keys.js';
import { predicateTypeOf } from '../predicate-types.js';
import { secretNames } from '../pull-secrets.js';
import { identityIn, type WantedSignature } from '../signatures.js';

/** Whether an attestor signed the image, or one of its attestations. Both are names from an ImageValidatingPolicy. */
export interface Question {
  attestor: string;
  attestation?: string;
}

export async function judgeAttestor(
  policy: Manifest,
  { attestor, attestation }: Question,
  image: ReviewedImage,
  review: Review,
  installation: Installation,
): Promise<Outcome> {
  const { spec } = policy.object;
  const indexOf = (list: string, name?: string): number =>
    listAt(spec, list).findIndex((entry) => at(entry, 'name') === name);
  const path = ['spec', 'attestors', indexOf('attestors', attestor)];
  const cosign = at(policy.object, ...path, 'cosign');
  const type = stringAt(spec, 'attestations', indexOf('attestations', attestation), 'intoto', 'type');
  if (!cosign || (attestation && !type)) return unknown('it asks for a Notary signature');
  if (at(cosign, 'tuf') ?? at(cosign, 'trustedRoot', 'expression'))
    return unknown('it fetches a trust root of its own');
  const signers = await signersOf(cosign, installation);
  if (!Array.isArray(signers)) return signers;

  const { source, ctlog } = fieldsAt(cosign);
  const terms: Omit<WantedSignature, 'signer'> = {
    formats: ['bundle', 'sig-tag'],
    requireLog: at(ctlog, 'insecureIgnoreTlog') !== true,
    predicateType: type && predicateTypeOf(type),
    repository: tryParseReference(stringAt(source, 'repository') ?? ''),
    tagPrefix: stringAt(source, 'tagPrefix'),
    annotations: stringMapAt(cosign, 'annotations'),
    secrets: secretNames(
      [...listAt(spec, 'credentials', 'secrets'), ...listAt(source, 'PullSecrets')],
      installation.namespace,
    ),
    trust: {
      root: stringAt(cosign, 'trustedRoot', 'value'),
      logKeys: stringAt(ctlog, 'rekorPubKey'),
      ctLogKeys: stringAt(ctlog, 'ctLogPubKey'),
      timestampChain: stringAt(ctlog, 'tsaCertChain'),
    },
    place: placeIn(policy, path),
  };
  const outcomes = signers.map((signer) =>
    installation.signatures.verify(image.reference, { ...terms, signer }, review.access),
  );
  return atLeast(1, await Promise.all(outcomes));
}

async function signersOf(
  cosign: unknown,
  { surroundings }: Installation,
): Promise<WantedSignature['signer'][] | Fault> {
  const keyless = at(cosign, 'keyless');
  if (keyless) {
    const identities = listAt(keyless, 'identities').map(identityIn);
    return [
      {
        kind: 'keyless',
        identities,
        roots: stringAt(keyless, 'roots'),
        ignoreSct: at(cosign, 'ctlog', 'insecureIgnoreSCT') === true,
      },
    ];
  }
  const text = stringAt(cosign, 'key', 'data') ?? stringAt(cosign, 'key', 'kms');
  if (text === undefined) return unknown('its attestor is a certificate, or a key that is looked up at admission');
  return keySigners(text, stringAt(cosign, 'key', 'hashAlgorithm'), surroundings);
}
