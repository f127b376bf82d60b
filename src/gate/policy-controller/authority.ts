import { tryParseReference } from '../../image/reference.js';
import { SECRETS } from '../../kube/resources.js';
import type { Manifest } from '../../manifests/manifest.js';
import { at, listAt, type Path, stringAt } from '../../system/shape.js';
import { allOf, atLeast, fail, type Fault, type Outcome, PASS, unknown } from '../admission/outcome.js';
import type { Review, ReviewedImage } from '../admission/review.js';
import { type EngineContext, placeIn } from '../admission/rule.js';
import { predicateTypeOf } from '../predicate-types.js';
import { secretNames } from '../pull-secrets.js';
import { identityIn, keyInKms, keyNotFound, pemBlocks, type WantedSignature } from '../signatures.js';
import { secretValues } from '../surroundings.js';

export interface Installation extends EngineContext {
  manifests: readonly Manifest[];
  /** Where policy-controller runs, and reads the Secrets that hold keys. */
  namespace: string;
}

/** Whether the authority at a path of a ClusterImagePolicy vouches for an image. */
export async function judgeAuthority(
  policy: Manifest,
  path: Path,
  image: ReviewedImage,
  review: Review,
  installation: Installation,
): Promise<Outcome> {
  const authority = at(policy.object, ...path);
  const place = placeIn(policy, path);
  const settled = withoutLooking(authority, place);
  if (settled) return settled;
  const signers = await signersOf(authority, installation);
  if (!Array.isArray(signers)) return signers;
  const terms = await termsOf(authority, review, installation);
  if ('status' in terms) return terms;

  const verify = async (predicateType?: string): Promise<Outcome> => {
    const outcomes = signers.map((signer) =>
      installation.signatures.verify(image.reference, { ...terms, signer, predicateType, place }, review.access),
    );
    return atLeast(1, await Promise.all(outcomes));
  };
  const attestations = listAt(authority, 'attestations');
  const types = attestations.map((entry) => predicateTypeOf(stringAt(entry, 'predicateType') ?? ''));
  return allOf([
    ...(await Promise.all(types.length > 0 ? types.map(verify) : [verify()])),
    attestations.some((entry) => at(entry, 'policy')) ? unknown('it tests an attestation with CUE or Rego') : PASS,
    at(authority, 'rfc3161timestamp') && at(authority, 'key')
      ? unknown('it asks for a signed timestamp with a key')
      : PASS,
  ]);
}

/** The authorities whose answer is the same for every image. */
function withoutLooking(authority: unknown, place: string): Outcome | undefined {
  const action = stringAt(authority, 'static', 'action');
  if (action === 'pass') return PASS;
  if (action !== undefined) {
    const message = stringAt(authority, 'static', 'message');
    const fix = `Use another image, or narrow the globs of the policy at ${place}. No other policy can outvote it.`;
    return fail(`its static authority fails every image that it matches${message ? ` ("${message}")` : ''}`, fix);
  }
  if (at(authority, 'keyless', 'ca-cert') && !at(authority, 'keyless', 'url')) {
    const fix = `Put the certificate in a TrustRoot, and name that in keyless.trustRootRef at ${place}.`;
    return fail('a keyless authority with ca-cert and no url verifies nothing', fix);
  }
  if (stringAt(authority, 'signatureFormat') !== 'bundle') return undefined;
  if (!at(authority, 'keyless')) {
    return fail(
      'signatureFormat: bundle works only with a keyless authority, however good the signature is',
      `Remove signatureFormat at ${place}, and sign in the format that it then reads:\ncosign sign --new-bundle-format=false`,
    );
  }
  if (listAt(authority, 'attestations').length > 0) return undefined;
  return fail(
    'signatureFormat: bundle works only with attestations',
    `Add this to the authority at ${place}:\nattestations: [{name: signed, predicateType: "https://sigstore.dev/cosign/sign/v1"}]`,
  );
}

async function signersOf(
  authority: unknown,
  { surroundings, namespace }: Installation,
): Promise<WantedSignature['signer'][] | Fault> {
  const keyless = at(authority, 'keyless');
  if (keyless) {
    const identities = listAt(keyless, 'identities').map(identityIn);
    return [{ kind: 'keyless', identities, ignoreSct: at(keyless, 'insecureIgnoreSCT') === true }];
  }
  const name = stringAt(authority, 'key', 'secretRef', 'name');
  const secret = name === undefined ? undefined : await surroundings.find(SECRETS, namespace, name);
  if (name !== undefined && !secret) return keyNotFound(namespace, name);
  const keys = pemBlocks(stringAt(authority, 'key', 'data') ?? Object.values(secretValues(secret)).join('\n'));
  if (keys.length === 0) return keyInKms();
  return keys.map((pem) => ({ kind: 'key', pem, hashAlgorithm: stringAt(authority, 'key', 'hashAlgorithm') }));
}

async function termsOf(
  authority: unknown,
  review: Review,
  { manifests }: Installation,
): Promise<Omit<WantedSignature, 'signer' | 'place'> | Fault> {
  const bundle = stringAt(authority, 'signatureFormat') === 'bundle';
  const source = at(authority, 'source', 0);
  const oci = stringAt(source, 'oci');
  const repository = oci ? tryParseReference(oci) : undefined;
  if (oci && !repository) return unknown(`its source ${oci} is not a repository`, 'Correct the policy.');

  const [forKeyless, forLog, forTime] = ['keyless', 'ctlog', 'rfc3161timestamp'].map((part) =>
    stringAt(authority, part, 'trustRootRef'),
  );
  const keyless = at(authority, 'keyless') !== undefined;
  const requireLog =
    !forTime && (bundle || Boolean(forLog ?? at(authority, 'ctlog', 'url')) || (keyless && !forKeyless));
  const roots = new Set([
    ...(keyless ? [forKeyless] : []),
    ...(requireLog && !bundle ? [forLog] : []),
    ...(forTime ? [forTime] : []),
  ]);
  if (roots.size > 1) return unknown('it mixes several trust roots');
  const [rootName] = roots;
  const root = rootName && (await import('./trust-root.js')).trustRootNamed(rootName, manifests);
  if (rootName && !root) {
    return unknown(
      `the TrustRoot ${rootName} was not found, or has no sigstoreKeys`,
      'Pass it with --policy, with its keys written out.',
    );
  }
  return {
    formats: [bundle ? 'bundle' : 'sig-tag'],
    requireLog,
    repository,
    tagPrefix: stringAt(source, 'tagPrefix'),
    secrets: secretNames(listAt(source, 'signaturePullSecrets'), review.namespace.name),
    trust: { root },
    toRead: {
      'sig-tag': 'remove signatureFormat',
      ...(keyless && { bundle: 'set signatureFormat: bundle, with attestations' }),
    },
  };
}
