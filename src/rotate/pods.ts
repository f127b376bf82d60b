import type { KubeClient } from '../kube/client.js';
import type { KubeObject, OwnerReference } from '../kube/objects.js';
import { PODS } from '../kube/resources.js';
import { at, listAt, stringAt, stringMapAt } from '../system/shape.js';

export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller);
}

/** The kind and name of what controls a pod. A ReplicaSet made by a Deployment or a Rollout stands for its maker. */
export function ownerOf(pod: KubeObject): { kind: string; name: string } | undefined {
  const owner = controllerOf(pod);
  if (owner?.kind !== 'ReplicaSet') return owner;
  const { labels = {} } = pod.metadata;
  const kind = labels['rollouts-pod-template-hash']
    ? 'Rollout'
    : labels['pod-template-hash']
      ? 'Deployment'
      : undefined;
  return kind ? { kind, name: owner.name.replace(/-[^-]*$/, '') } : owner;
}

/** A workload's pods, with those that are stopping, without those that have ended. */
export function podsOf({ kind, metadata }: KubeObject, pods: readonly KubeObject[]): KubeObject[] {
  return pods.filter((pod) => {
    const owner = ownerOf(pod) ?? { kind: 'Pod', name: pod.metadata.name };
    return (
      owner.kind === kind &&
      owner.name === metadata.name &&
      pod.metadata.namespace === metadata.namespace &&
      !hasEnded(pod)
    );
  });
}

/** Not from a cache: the list holds every pod that existed when it was asked for. */
export async function listPods(client: KubeClient, object: KubeObject): Promise<KubeObject[]> {
  const labels = Object.entries(stringMapAt(object, 'spec', 'selector', 'matchLabels'));
  const labelSelector = labels.map((label) => label.join('=')).join(',') || undefined;
  return podsOf(object, await client.list(PODS, { namespace: object.metadata.namespace, labelSelector }));
}

/** A pod that has ended may stay for ever, unless it is being deleted. */
export function hasEnded(pod: KubeObject): boolean {
  return !isStopping(pod) && /^(Succeeded|Failed)$/.test(stringAt(pod, 'status', 'phase') ?? '');
}

export function isStopping(pod: KubeObject): boolean {
  return pod.metadata.deletionTimestamp !== undefined;
}

export function isReady(pod: KubeObject): boolean {
  return listAt(pod, 'status', 'conditions').some((one) => at(one, 'type') === 'Ready' && at(one, 'status') === 'True');
}

/** Init containers first. */
export function containerStatuses(pod: KubeObject): unknown[] {
  return [...listAt(pod, 'status', 'initContainerStatuses'), ...listAt(pod, 'status', 'containerStatuses')];
}

/** Milliseconds, or undefined for a time that is absent or unreadable. */
export function timeAt(value: unknown, ...path: string[]): number | undefined {
  const time = Date.parse(stringAt(value, ...path) ?? '');
  return time > 0 ? time : undefined;
}
