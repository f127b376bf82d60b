import { objectName } from '../findings/names.js';
import type { Finding } from '../findings/types.js';
import { type KubeObject, subjectOf } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { groupBy, uniqueBy } from '../system/collections.js';
import { at, stringAt } from '../system/shape.js';
import { listed } from '../system/words.js';
import { optInOf } from '../workloads/opt-in.js';
import { type Read, readsKey } from '../workloads/reads.js';
import { type Workload, workloadsIn } from '../workloads/workload.js';

interface Reading {
  workload: Workload;
  manifest: Manifest;
  read: Read;
}

// Each run of these reads the value anew.
const SHORT_LIVED = new Set(['Job', 'CronJob', 'Pod', 'PodTemplate']);
// Kustomize's generators give each new value a new name, which restarts every reader.
const HASHED_NAME = /-[245-9bcdfghkmt]{10}$/;

const secretId = (namespace: string | undefined, name: string | undefined): string => `${namespace ?? ''}/${name}`;

function readingsBySecret(manifests: readonly Manifest[]): Map<string, [Reading, ...Reading[]]> {
  const manifestOf = new Map(manifests.map((manifest) => [manifest.object, manifest]));
  const readings = workloadsIn([...manifestOf.keys()]).flatMap((workload) => {
    const manifest = manifestOf.get(workload.object);
    const reads = workload.reads.filter(({ source }) => source.kind === 'Secret');
    return manifest ? reads.map((read) => ({ workload, manifest, read })) : [];
  });
  return groupBy(readings, ({ workload, read }) => secretId(workload.object.metadata.namespace, read.source.name));
}

/** The Secrets among the objects, and those that the usual operators make from them. */
function definedSecrets(manifests: readonly Manifest[]): Map<string, KubeObject> {
  const nameIn = (object: KubeObject): string | undefined => {
    if (object.kind === 'Certificate') return stringAt(object, 'spec', 'secretName');
    return object.kind.endsWith('Secret')
      ? (stringAt(object, 'spec', 'target', 'name') ?? object.metadata.name)
      : undefined;
  };
  return new Map(
    manifests.flatMap(({ object }) =>
      nameIn(object) ? [[secretId(object.metadata.namespace, nameIn(object)), object]] : [],
    ),
  );
}

/** `secret-required`: the upgrade needs a Secret that its base did not, and does not bring it. */
export function secretsRequiredSince(base: readonly Manifest[]): (manifests: readonly Manifest[]) => Finding[] {
  const required = [...readingsBySecret(base)].filter(([, readings]) => readings.some(({ read }) => !read.optional));
  const earlier = new Set([...definedSecrets(base).keys(), ...required.map(([id]) => id)]);
  return (manifests) => newlyRequired(manifests, earlier);
}

function newlyRequired(manifests: readonly Manifest[], earlier: ReadonlySet<string>): Finding[] {
  const defined = definedSecrets(manifests);
  return [...readingsBySecret(manifests)].flatMap(([id, readings]) => {
    if (defined.has(id) || earlier.has(id)) return [];
    const required = uniqueBy(
      readings.filter(({ read }) => !read.optional),
      ({ workload }) => workload,
    );
    return required.map(({ manifest, read }): Finding => ({
      code: 'secret-required',
      severity: 'info',
      message: `Secret ${read.source.name} is newly required, and the inputs do not define it. Its readers wait until it exists.`,
      fix: 'Create it first, or make sure that whatever creates it at run time can start.',
      subject: subjectOf(manifest.object, read.container),
      location: manifest.locate(read.path),
    }));
  });
}

/** `unguarded-secret`: several workloads read one value once, at their start, and not all would restart for a change. */
export async function unguardedSecrets(manifests: readonly Manifest[]): Promise<Finding[]> {
  const defined = definedSecrets(manifests);
  const findings: Finding[] = [];
  for (const [id, readings] of readingsBySecret(manifests)) {
    const { name } = readings[0].read.source;
    const secret = defined.get(id);
    if (HASHED_NAME.test(name) || at(secret, 'immutable') === true) continue;
    const readers = sharingReaders(readings);
    const guarded = await Promise.all(readers.map(({ workload }) => restartsFor(workload, name, secret)));
    const unguarded = readers.find((_, index) => !guarded[index]);
    if (unguarded) findings.push(unguardedFinding(unguarded, readers, guarded));
  }
  return findings;
}

/** One reading for each long-lived workload that shares a key with another; none if all of them see changes by themselves. */
function sharingReaders(all: readonly Reading[]): Reading[] {
  const readings = all.filter(({ workload }) => !SHORT_LIVED.has(workload.object.kind));
  // The empty key stands for those that only whole readers take.
  const shared = [...new Set(readings.map(({ read }) => read.key ?? ''))].flatMap((key) => {
    const ofKey = readings.filter(({ read }) => readsKey(read, key));
    const several = ofKey.some(({ workload }) => workload !== ofKey[0]?.workload);
    return several && ofKey.some(({ read }) => read.how !== 'volume') ? ofKey : [];
  });
  return uniqueBy(shared, ({ workload }) => workload);
}

async function restartsFor({ object, template }: Workload, name: string, secret?: KubeObject): Promise<boolean> {
  // Helm's convention: a digest of the Secret in the pod template.
  if (Object.keys(template.annotations).some((key) => /checksum.*secret|secret.*checksum/i.test(key))) return true;
  const annotations = secret?.kind === 'Secret' ? secret.metadata.annotations : undefined;
  return (await optInOf(object)).covers({ kind: 'Secret', name, annotations }, true) !== undefined;
}

function unguardedFinding({ manifest, read }: Reading, readers: readonly Reading[], guarded: boolean[]): Finding {
  const related = readers.map(({ workload }) => subjectOf(workload.object));
  const names = related.map((subject) => objectName({ ...subject, namespace: undefined }));
  const left = guarded.includes(true)
    ? listed(
        names.filter((_, index) => !guarded[index]),
        10,
      )
    : 'them together';
  return {
    code: 'unguarded-secret',
    severity: 'warning',
    message: `${listed(names, 10)} share a value of Secret ${read.source.name}, and nothing restarts ${left} when it changes.`,
    fix: 'Run `lockstep controller`, and annotate the Secret or each of its readers:\nlockstep/rotate: "true"',
    subject: subjectOf({
      ...manifest.object,
      kind: 'Secret',
      metadata: { ...manifest.object.metadata, name: read.source.name },
    }),
    location: manifest.locate(read.path),
    related,
  };
}
