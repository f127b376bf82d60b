import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { DAEMON_SETS, DEPLOYMENTS, NETWORK_POLICIES, ROLLOUTS, SERVICES, STATEFUL_SETS } from '../../kube/resources.js';
import { groupBy } from '../../system/collections.js';
import { stringAt } from '../../system/shape.js';
import type { Read } from '../../workloads/reads.js';
import { workloadId, workloadsIn } from '../../workloads/workload.js';
import { controllerOf, isStopping, ownerOf } from '../pods.js';
import { readProofs } from '../record/proofs.js';
import { type Evidence, readsOfPod } from '../stale/judge.js';
import { readSources, type SourceAddress } from '../stale/sources.js';
import { livePods } from '../stale/survey.js';

/** One namespace, as far as the rotation of one source needs it. */
export interface Observation extends Evidence {
  target: SourceAddress;
  pods: KubeObject[];
  /** Workloads, Services and NetworkPolicies. */
  objects: KubeObject[];
}

const STAND_IN = 'lockstep.stand-in/v1';

export async function observe(
  client: KubeClient,
  target: SourceAddress,
  controllerNamespace?: string,
): Promise<Observation> {
  const { namespace } = target;
  const pods = await livePods(client, namespace);
  const [proofs, ...lists] = await Promise.all([
    readProofs(client, controllerNamespace),
    ...[DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, SERVICES, NETWORK_POLICIES].map((kind) =>
      client.list(kind, { namespace }),
    ),
    client.listIfServed(ROLLOUTS, { namespace }).catch((error: unknown) => {
      // RBAC refuses a kind before anyone asks whether the cluster has it.
      if (hasStatus(error, 403) && !pods.some((pod) => ownerOf(pod)?.kind === 'Rollout')) return [];
      throw error;
    }),
  ]);
  const objects = [...lists.flat(), ...standIns(pods, lists.flat())];
  const everyones = [...workloadsIn(objects).map(({ reads }) => reads), ...pods.map(readsOfPod)];
  // Any workload's configuration may name a Service, but only the readers' other Secrets matter.
  const wanted = everyones.flatMap((reads) =>
    reads.some((read) => isOf(read, target)) ? reads : reads.filter(({ source }) => source.kind === 'ConfigMap'),
  );
  const sources = await readSources(
    client,
    [target, ...wanted.map(({ source }) => ({ ...source, namespace }))],
    namespace,
  );
  return { target, pods, objects, sources, proofs };
}

export function isOf({ source }: Read, target: SourceAddress): boolean {
  return source.kind === target.kind && source.name === target.name;
}

/** The id of the workload that a pod belongs to. */
export function ownerId(pod: KubeObject): string {
  const { kind, name } = ownerOf(pod) ?? { kind: 'Pod', name: pod.metadata.name };
  return workloadId({ kind, metadata: { namespace: pod.metadata.namespace, name } });
}

/** Whether the object only stands for an owner of pods that was not read: an operator's resource, a Job, or none. */
export function isStandIn(object: KubeObject): boolean {
  return object.apiVersion === STAND_IN;
}

/** Whether something would replace the pod, and it has no work to finish. */
export function isReplaceable(pod: KubeObject): boolean {
  const owner = controllerOf(pod);
  return owner !== undefined && owner.kind !== 'Node' && owner.kind !== 'Job' && isLongRunning(pod);
}

function isLongRunning(pod: KubeObject): boolean {
  return (stringAt(pod, 'spec', 'restartPolicy') ?? 'Always') === 'Always';
}

function standIns(pods: readonly KubeObject[], known: readonly KubeObject[]): KubeObject[] {
  const ids = new Set(known.map(workloadId));
  const orphans = pods.filter((pod) => !ids.has(ownerId(pod)));
  return [...groupBy(orphans, ownerId).values()].map((own) => {
    const [pod] = own;
    const { kind, name } = ownerOf(pod) ?? { kind: 'Pod', name: pod.metadata.name };
    const replicas = own.filter((one) => !isStopping(one)).length;
    const spec = { replicas, template: { metadata: pod.metadata, spec: pod.spec } };
    return { apiVersion: STAND_IN, kind, metadata: { namespace: pod.metadata.namespace, name }, spec };
  });
}
