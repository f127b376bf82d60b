import type { Finding } from '../findings/types.js';
import {
  type ImageReference,
  repositoryOf,
  spellReference,
  tryParseReference,
  withVersion,
} from '../image/reference.js';
import type { KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/objects.js';
import { liveManifest, type Manifest } from '../manifests/manifest.js';
import type { RegistryClient } from '../registry/client.js';
import type { Platform } from '../registry/platform.js';
import type { CredentialSource } from '../registry/types.js';
import { groupBy } from '../system/collections.js';
import { type ImageUse, imageUses } from '../workloads/images.js';
import { rulesOf } from './admission/engines.js';
import { predict } from './admission/predict.js';
import { replaceAt, requestsForImage, requestsForWorkload, type ReviewedImage } from './admission/review.js';
import type { Rule } from './admission/rule.js';
import type { Trust } from './cosign/trust.js';
import { EXISTENCE_NOT_CHECKED, namespacesAssumed, namespacesNotOptedIn } from './notes.js';
import type { Online } from './online.js';
import { parsePlatforms, platformsFor } from './platforms.js';
import type { Policies } from './policies.js';
import { type PullAccess, pullSecretsOf } from './pull-secrets.js';
import { OFFLINE_SIGNATURES } from './signatures.js';
import { Surroundings } from './surroundings.js';
import { placed, reviewedImage, runsInPod, softened } from './uses.js';

export interface GateOptions {
  /** From `loadPolicies`. Without them admission is not predicted. */
  policies?: Policies;
  /** Objects that will be applied. Their Namespaces, Secrets and ServiceAccounts outrank the cluster's. */
  objects?: readonly KubeObject[];
  /** Asked for the Namespaces, Secrets and ServiceAccounts that `objects` lacks. The policies' cluster unless given. */
  cluster?: KubeClient;
  /** Without one the gate is offline. */
  registry?: RegistryClient;
  /** Sigstore's public root unless given. */
  trust?: Trust;
  /** Such as `linux/arm64`. An image must have all that its pod may be scheduled on. */
  platforms?: readonly string[];
  /** The namespace of objects that name none. */
  defaultNamespace?: string;
}

export interface Circumstances {
  /** In place of the gate's default namespace. */
  namespace?: string;
  /** In place of the gate's own. */
  platforms?: readonly string[];
  /** Tried before the pod's pull secrets. */
  credentials?: readonly CredentialSource[];
}

export interface Candidate extends Circumstances {
  /** The object that would run the image, in place of its images of the same repository. Else a bare pod is judged. */
  workload?: KubeObject;
}

interface Named {
  use: ImageUse;
  image: ReviewedImage;
}

/** Says whether images exist, fit the platforms and would be admitted. It remembers answers, so make one for each run. */
export class Gate {
  private readonly surroundings: Surroundings;
  private readonly platforms: Platform[];
  private readonly assumed = new Set<string | undefined>();
  private readonly notOptedIn = new Set<string | undefined>();
  private loaded?: Promise<{ online?: Online; rules: Rule[] }>;

  constructor(private readonly options: GateOptions = {}) {
    const { policies, objects = [], cluster = policies?.cluster, platforms = [] } = options;
    this.surroundings = new Surroundings(
      [...(policies?.manifests.map(({ object }) => object) ?? []), ...objects],
      cluster,
    );
    this.platforms = parsePlatforms(platforms);
  }

  /** Findings for every image of one object. */
  judge(manifest: Manifest, circumstances: Circumstances = {}): Promise<Finding[]> {
    return this.judgeUses(manifest, imageUses(manifest.object), circumstances);
  }

  /** Findings for an image that an update would write. One of severity `error` or `unknown` forbids the write. */
  async judgeCandidate(image: ImageReference, { workload, ...circumstances }: Candidate = {}): Promise<Finding[]> {
    const replaced = (workload ? imageUses(workload) : []).flatMap((use) => {
      const current = runsInPod(use) ? tryParseReference(use.text) : undefined;
      return current && repositoryOf(current) === repositoryOf(image)
        ? [{ use, text: spellReference(withVersion(current, image)) }]
        : [];
    });
    if (replaced.length > 0) {
      const object = replaced.reduce<unknown>(
        (changed, { use, text }) => replaceAt(changed, use.path, text),
        workload,
      ) as KubeObject;
      const uses = imageUses(object).filter(({ slot }) => replaced.some(({ use }) => use.slot === slot));
      return this.judgeUses(liveManifest(object), uses, circumstances);
    }
    const use: ImageUse = { text: spellReference(image), path: [], role: 'containers', slot: '' };
    const holder = { apiVersion: 'v1', kind: 'Pod', metadata: { name: '', namespace: workload?.metadata.namespace } };
    const findings = await this.judgeUses(liveManifest(holder), [use], circumstances);
    for (const finding of findings) delete finding.subject;
    return findings;
  }

  /** What the verdicts so far rest on, each said once. */
  notes(): Finding[] {
    return [
      ...(this.options.registry ? [] : [EXISTENCE_NOT_CHECKED]),
      ...(this.assumed.size > 0 ? [namespacesAssumed(this.assumed)] : []),
      ...(this.notOptedIn.size > 0 ? [namespacesNotOptedIn(this.notOptedIn)] : []),
    ];
  }

  private async judgeUses(
    manifest: Manifest,
    uses: readonly ImageUse[],
    circumstances: Circumstances,
  ): Promise<Finding[]> {
    const findings = new Map<ImageUse, Finding[]>();
    const named = uses.flatMap((use): Named[] => {
      const image = reviewedImage(use);
      if ('reference' in image) return [{ use, image }];
      findings.set(use, [image]);
      return [];
    });
    const pods = groupBy(named, ({ use }) => (runsInPod(use) ? use.pod : use));
    await Promise.all([...pods.values()].map((pod) => this.judgePod(manifest.object, pod, circumstances, findings)));
    return uses.flatMap((use) => (findings.get(use) ?? []).map((finding) => placed(finding, use, manifest)));
  }

  private async judgePod(
    object: KubeObject,
    named: [Named, ...Named[]],
    circumstances: Circumstances,
    findings: Map<ImageUse, Finding[]>,
  ): Promise<void> {
    const { online, rules } = await (this.loaded ??= this.load());
    const [{ use: first }] = named;
    const namespace = object.metadata.namespace ?? circumstances.namespace ?? this.options.defaultNamespace;
    const access: PullAccess = {
      credentials: circumstances.credentials ?? [],
      secrets: () => pullSecretsOf(first.pod?.spec ?? {}, namespace, this.surroundings),
    };
    const template = runsInPod(first) ? first.pod : undefined;
    const platforms = platformsFor(
      template?.spec ?? {},
      circumstances.platforms ? parsePlatforms(circumstances.platforms) : this.platforms,
    );

    const admit = async (): Promise<Map<ReviewedImage, Finding[]>> =>
      predict(rules, {
        ...(template
          ? requestsForWorkload(object, template, namespace)
          : requestsForImage(first.text, namespace, first.role === 'field' ? object : undefined)),
        images: named.map(({ image }) => image),
        namespace: await this.surroundings.namespace(namespace),
        access,
        assumeOptedIn: () => this.assumed.add(namespace),
        noteNotOptedIn: () => this.notOptedIn.add(namespace),
      });
    const [admission, ...pulls] = await Promise.all([
      rules.length > 0 ? admit() : undefined,
      ...named.map(async ({ use, image }) => {
        const problem = await online?.whyUnavailable(image.reference, use.role === 'volumes' ? [] : platforms, access);
        return problem && softened(problem.finding, problem.certain, use, object);
      }),
    ]);
    named.forEach(({ use, image }, index) => {
      const pull = pulls[index];
      // An image that is not there has no signature to judge.
      const verdicts = (admission?.get(image) ?? []).filter(
        ({ severity }) => severity !== 'unknown' || pull?.severity !== 'error',
      );
      findings.set(use, pull ? [pull, ...verdicts] : verdicts);
    });
  }

  private async load(): Promise<{ online?: Online; rules: Rule[] }> {
    const { registry, trust, policies } = this.options;
    const { surroundings } = this;
    const online = registry && (await import('./online.js')).goOnline(registry, surroundings, trust);
    const signatures = online?.signatures ?? OFFLINE_SIGNATURES;
    return { online, rules: policies ? await rulesOf(policies, { surroundings, signatures }) : [] };
  }
}
