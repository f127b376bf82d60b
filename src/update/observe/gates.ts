// Asks the gate of the cluster that would run a candidate.
import type { Destinations } from '../../argocd/destination.js';
import type { Finding } from '../../findings/types.js';
import type { Trust } from '../../gate/cosign/trust.js';
import { Gate } from '../../gate/gate.js';
import { loadPolicies, type Policies } from '../../gate/policies.js';
import type { ImageReference } from '../../image/reference.js';
import type { KubeClient } from '../../kube/client.js';
import { SECRETS, SERVICE_ACCOUNTS } from '../../kube/resources.js';
import type { RegistryClient } from '../../registry/client.js';
import { pullSecretCredentials } from '../../registry/credentials/pull-secret.js';
import type { CredentialSource } from '../../registry/types.js';
import { remember } from '../../system/collections.js';
import { messageOf, UnavailableError } from '../../system/errors.js';
import { listAt, stringAt } from '../../system/shape.js';
import { podTemplates } from '../../workloads/pods.js';
import type { Slot } from './job.js';

export interface GatesOptions {
  registry: RegistryClient;
  trust: Trust;
  /** Files and folders of policies, which apply to every destination. */
  policyPaths: readonly string[];
  platforms?: readonly string[];
  /** Set if the clusters' own policies and pull secrets count. */
  clusters?: { home: KubeClient; destinations: Destinations };
}

interface Judge {
  gate: Gate;
  /** Whether a verdict can depend on the object that runs the image. */
  needsWorkload: boolean;
}

export class Gates {
  private readonly judges = new Map<KubeClient | undefined, Promise<Judge>>();

  constructor(private readonly options: GatesOptions) {}

  /** @throws InputError if a policy's file or a platform cannot be read */
  async prepare(): Promise<void> {
    await this.judgeOf(undefined);
  }

  async judge(slot: Slot, image: ImageReference, credentials: CredentialSource[]): Promise<Finding[]> {
    let judge: Judge;
    try {
      judge = await this.judgeOf(await this.clusterOf(slot));
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      const message = `The destination's policies and pull secrets could not be read: ${messageOf(error)}`;
      const fix = "Let Lockstep read that cluster, or name a kubeconfig's context for it with --destination.";
      return [{ code: 'policy-not-evaluated', severity: 'unknown', message, fix }];
    }
    const workloads = judge.needsWorkload ? await slot.workloads() : [];
    const namespace = slot.application?.destination.namespace ?? slot.rule.subject?.namespace;
    const verdicts = (workloads.length > 0 ? workloads : [undefined]).map((workload) =>
      judge.gate.judgeCandidate(image, { namespace, workload, credentials }),
    );
    return (await Promise.all(verdicts)).flat();
  }

  /** The pull secrets of the pods that run an Application's image, in its destination's namespace alone. */
  async pullSecrets(slot: Slot): Promise<CredentialSource[]> {
    const namespace = slot.application?.destination.namespace;
    const cluster = namespace && (await this.clusterOf(slot));
    if (!cluster) return [];
    const pods = (await slot.workloads())
      .filter(({ metadata }) => metadata.namespace === namespace)
      .flatMap(podTemplates);
    const holders = pods.map(async ({ spec }) =>
      listAt(spec, 'imagePullSecrets').length > 0
        ? spec
        : cluster.get(SERVICE_ACCOUNTS, { namespace, name: stringAt(spec, 'serviceAccountName') || 'default' }),
    );
    const entries = (await Promise.all(holders)).flatMap((holder) => listAt(holder, 'imagePullSecrets'));
    const names = [...new Set(entries.flatMap((entry) => stringAt(entry, 'name') ?? []))];
    const secrets = await Promise.all(names.map((name) => cluster.get(SECRETS, { namespace, name })));
    return secrets.flatMap((secret) => (secret ? pullSecretCredentials(secret) : []));
  }

  /** What the verdicts rest on. */
  async notes(): Promise<Finding[]> {
    const judges = await Promise.allSettled(this.judges.values());
    return judges.flatMap((judge) => (judge.status === 'fulfilled' ? judge.value.gate.notes() : []));
  }

  private async clusterOf({ application }: Slot): Promise<KubeClient | undefined> {
    const { clusters } = this.options;
    return clusters && (application ? clusters.destinations.clientFor(application) : clusters.home);
  }

  private judgeOf(cluster: KubeClient | undefined): Promise<Judge> {
    return remember(this.judges, cluster, async () => {
      const { registry, trust, platforms, policyPaths: paths } = this.options;
      const policies = cluster || paths.length > 0 ? await loadPolicies({ paths, cluster }) : undefined;
      return { gate: new Gate({ policies, cluster, registry, trust, platforms }), needsWorkload: hasRules(policies) };
    });
  }
}

function hasRules(policies: Policies | undefined): boolean {
  return policies !== undefined && policies.manifests.length > 0;
}
