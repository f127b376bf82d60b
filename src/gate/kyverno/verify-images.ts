// One entry of a rule's `verifyImages`, for one image.
import { tryParseReference } from '../../image/reference.js';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { at, type Fields, fieldsAt, listAt, numberAt, stringAt, stringMapAt } from '../../system/shape.js';
import { allOf, atLeast, fail, type Fault, type Outcome, PASS, unknown } from '../admission/outcome.js';
import type { Review, ReviewedImage } from '../admission/review.js';
import { all } from '../admission/truth.js';
import { secretNames } from '../pull-secrets.js';
import { identityIn, type WantedSignature } from '../signatures.js';
import { conditionsHold } from './conditions.js';
import { imageInfo } from './image-info.js';
import type { Installation } from './installation.js';
import { keySigners } from './keys.js';
import { attempt, type Variables } from './variables.js';

export interface Verification {
  entry: Fields;
  place: string;
  image: ReviewedImage;
  review: Review;
  variables: Variables;
  installation: Installation;
}

export function coversImage(entry: unknown, { reference }: ReviewedImage, { defaultRegistry }: Installation): boolean {
  const patterns = [...listAt(entry, 'imageReferences'), at(entry, 'image')].filter(
    (pattern) => typeof pattern === 'string',
  );
  return patterns.some((pattern) => matchesWildcard(pattern, imageInfo(reference, defaultRegistry).reference));
}

export async function verifyEntry(written: Verification): Promise<Outcome> {
  const { image, variables, installation } = written;
  const { imageReferences, image: oldReference, attestations, validate, ...rest } = written.entry;
  const resolved = attempt(() => {
    if (!coversImage(variables.substitute({ imageReferences, image: oldReference }), image, installation))
      return undefined;
    // Conditions read the attestation, so their variables wait for it.
    const resolve = (item: Fields): Fields => ({
      ...fieldsAt(variables.substitute({ ...item, conditions: [] })),
      conditions: item.conditions,
    });
    return {
      entry: {
        ...fieldsAt(variables.substitute(rest)),
        attestations: listAt(attestations).map((item) => resolve(fieldsAt(item))),
        validate,
      },
    };
  });
  if (!resolved) return PASS;
  return 'entry' in resolved ? verifyCovered({ ...written, ...resolved }) : unknown(resolved.reason);
}

async function verifyCovered(verification: Verification): Promise<Outcome> {
  const { entry, image, place, installation } = verification;
  if (entry.mutateDigest === false && entry.verifyDigest !== false && !image.reference.digest) {
    return fail(
      'it has no digest, and the rule adds none',
      `Pin the image to a digest, or add this at ${place}:\nverifyDigest: false`,
    );
  }
  if (coversImage({ imageReferences: entry.skipImageReferences }, image, installation)) return PASS;

  const attestations = listAt(entry, 'attestations');
  const old = oldStyleAttestors(entry);
  const signers = [...listAt(entry, 'attestors'), ...(attestations.length > 0 ? [] : old)];
  if (signers.length + attestations.length === 0) {
    const fix = `Add attestors, or add this at ${place}:\nrequired: false`;
    return entry.required === false ? PASS : unknown('it requires a verified image, and names no attestor', fix);
  }
  if (entry.type === 'Notary') return unknown('it asks for a Notary signature');
  const attested = attestations.flatMap((attestation) => {
    const sets = [...listAt(attestation, 'attestors'), ...old];
    if (sets.length === 0 || !typeOf(attestation))
      return Promise.resolve(unknown('an attestation has no type or no attestor'));
    return sets.map((set) => verifySet(set, verification, attestation));
  });
  const outcomes = await Promise.all([...signers.map((set) => verifySet(set, verification)), ...attested]);
  return allOf([
    ...outcomes,
    at(entry, 'validate', 'deny') ? unknown('it compares attestations with each other') : PASS,
  ]);
}

/** The fields that `attestors` replaced. */
function oldStyleAttestors({ key, issuer, subject, roots }: Fields): unknown[] {
  if (key) return [{ entries: [{ keys: { publicKeys: key } }] }];
  return issuer ? [{ entries: [{ keyless: { issuer, subject, roots } }] }] : [];
}

function typeOf(attestation: unknown): string | undefined {
  return stringAt(attestation, 'type') ?? stringAt(attestation, 'predicateType');
}

async function verifySet(set: unknown, verification: Verification, attestation?: unknown): Promise<Outcome> {
  const entries = listAt(set, 'entries').map((attestor) => verifyAttestor(attestor, verification, attestation));
  const outcomes = (await Promise.all(entries)).flat();
  return atLeast(numberAt(set, 'count') || outcomes.length || 1, outcomes);
}

/** Each of several keys in one entry counts as an entry of its own. */
async function verifyAttestor(
  attestor: unknown,
  verification: Verification,
  attestation?: unknown,
): Promise<Outcome[]> {
  if (at(attestor, 'attestor')) return [await verifySet(at(attestor, 'attestor'), verification, attestation)];
  const { image, review, installation } = verification;
  const settings = at(attestor, 'keys') ?? at(attestor, 'keyless');
  if (!settings) return [unknown('it verifies with a certificate')];
  const signers = await signersOf(attestor, verification);
  if (!Array.isArray(signers)) return [signers];
  const terms = termsOf(attestor, settings, verification, typeOf(attestation));
  if ('status' in terms) return [terms];

  const outcomes = signers.map(async (signer) => {
    const outcome = await installation.signatures.verify(image.reference, { ...terms, signer }, review.access);
    if (outcome.status !== 'pass') return outcome;
    if (Object.keys(fieldsAt(settings, 'additionalExtensions')).length > 0)
      return unknown('it tests extensions of the certificate');
    if (signer.kind === 'key' && terms.trust?.timestampChain)
      return unknown('it asks for a signed timestamp with a key');
    return allOf([meetsConditions(attestation, outcome.statements ?? [], verification), outcome]);
  });
  return Promise.all(outcomes);
}

function meetsConditions(attestation: unknown, statements: unknown[], { variables, place }: Verification): Outcome {
  const met = all(
    statements.flatMap((statement) =>
      listAt(attestation, 'conditions').map((block) =>
        conditionsHold(block, variables.with(fieldsAt(statement, 'predicate'))),
      ),
    ),
  );
  if (met !== false) return met === true ? PASS : unknown(met.reason);
  return fail(
    `its attestation of type ${typeOf(attestation)} does not meet the conditions`,
    `Use an image that meets the conditions at ${place}.`,
  );
}

function termsOf(
  attestor: unknown,
  settings: unknown,
  { entry, place, installation }: Verification,
  predicateType?: string,
): Omit<WantedSignature, 'signer'> | Fault {
  const named = stringAt(attestor, 'repository') || stringAt(entry, 'repository');
  const repository = named ? tryParseReference(named) : undefined;
  if (named && !repository) return unknown(`${named} is not a repository`, 'Correct the policy.');
  const common = {
    place,
    repository,
    requireLog: at(settings, 'rekor', 'ignoreTlog') !== true,
    trust: {
      logKeys: stringAt(settings, 'rekor', 'pubkey'),
      ctLogKeys: stringAt(settings, 'ctlog', 'pubkey'),
      timestampChain: stringAt(settings, 'ctlog', 'tsaCertChain'),
    },
    secrets: secretNames(listAt(entry, 'imageRegistryCredentials', 'secrets'), installation.namespace),
    toRead: { bundle: 'set type: SigstoreBundle', 'sig-tag': 'set type: Cosign' },
  };
  return entry.type === 'SigstoreBundle'
    ? { ...common, formats: ['bundle'], predicateType: predicateType ?? { any: true }, needsArtifactType: true }
    : {
        ...common,
        formats: ['sig-tag'],
        predicateType,
        annotations: stringMapAt(at(attestor, 'annotations') ?? entry.annotations),
      };
}

async function signersOf(
  attestor: unknown,
  { entry, installation }: Verification,
): Promise<WantedSignature['signer'][] | Fault> {
  const { keys, keyless } = fieldsAt(attestor);
  if (!keys) {
    const identities = [{ ...identityIn(keyless), wildcards: entry.type !== 'SigstoreBundle' }];
    return [
      {
        kind: 'keyless',
        identities,
        roots: stringAt(keyless, 'roots'),
        ignoreSct: at(keyless, 'ctlog', 'ignoreSCT') === true,
      },
    ];
  }
  const [namespace, name] = ['namespace', 'name'].map((key) => stringAt(keys, 'secret', key));
  const text = stringAt(keys, 'publicKeys') || (name ? `k8s://${namespace}/${name}` : (stringAt(keys, 'kms') ?? ''));
  return keySigners(
    text,
    stringAt(keys, 'signatureAlgorithm') ?? stringAt(attestor, 'signatureAlgorithm'),
    installation.surroundings,
  );
}
