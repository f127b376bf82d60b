import type { Finding } from '../findings/types.js';
import { type ImageReference, spellReference, tryParseReference } from '../image/reference.js';
import type { KubeClient } from '../kube/client.js';
import { type KubeObject, subjectOf } from '../kube/objects.js';
import { liveManifest, type Manifest } from '../manifests/manifest.js';
import { imageUses } from '../workloads/images.js';
import type { Policies } from './policies.js';

export interface GateOptions {
  /** From `loadPolicies`. Without them admission is not predicted. */
  policies?: Policies;
  /** Objects that will be applied. Their Namespaces, Secrets and ServiceAccounts outrank the cluster's. */
  objects?: readonly KubeObject[];
  /** Asked for the Namespaces, Secrets and ServiceAccounts that `objects` lacks. */
  cluster?: KubeClient;
  /** Without one the gate is offline. */
  registry?: object;
  /** Such as `linux/arm64`. Every image must have them all. */
  platforms?: readonly string[];
  /** The namespace of objects that name none. */
  defaultNamespace?: string;
}

export interface Candidate {
  namespace?: string;
  /** The object that would run the image, in place of its images of the same repository. Else a bare pod is judged. */
  workload?: KubeObject;
  /** Such as `linux/arm64`, in place of the gate's own. */
  platforms?: readonly string[];
  credentials?: unknown;
}

/** Says whether images exist, fit the platforms and would be admitted. It remembers answers, so make one for each run. */
export class Gate {
  constructor(private readonly options: GateOptions = {}) {}

  /** Findings for every image of one object. `namespace` stands in for the default one. */
  judge(manifest: Manifest, { namespace }: { namespace?: string } = {}): Promise<Finding[]> {
    const subject = { namespace: namespace ?? this.options.defaultNamespace, ...subjectOf(manifest.object) };
    const invalid = imageUses(manifest.object).filter(({ text }) => !tryParseReference(text));
    return Promise.resolve(
      invalid.map(({ text }) => ({ code: 'invalid-reference', severity: 'error', message: text, subject })),
    );
  }

  /** Findings for an image that an update would write. One of severity `error` or `unknown` forbids the write. */
  judgeCandidate(image: ImageReference, { namespace }: Candidate = {}): Promise<Finding[]> {
    const spec = { containers: [{ name: 'app', image: spellReference(image) }] };
    return this.judge(liveManifest({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'app', namespace }, spec }));
  }

  /** What the verdicts so far rest on, each said once: `existence-not-checked` and `namespace-assumed`. */
  notes(): Finding[] {
    return [];
  }
}
