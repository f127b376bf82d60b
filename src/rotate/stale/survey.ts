import type { KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/objects.js';
import { PODS } from '../../kube/resources.js';
import { hasEnded, isStopping } from '../pods.js';
import { readProofs } from '../record/proofs.js';
import { type Reading, readingsOf, readsOfPod } from './judge.js';
import { readSources } from './sources.js';

export interface Scope {
  /** All namespaces unless given. */
  namespace?: string;
  /** Where the controller keeps its record. Searched for unless given. */
  controllerNamespace?: string;
}

export interface Survey {
  readings: Reading[];
  /** Why a record that exists was not used. */
  faults: string[];
}

/** Judges every running container. It only reads. */
export async function survey(client: KubeClient, { namespace, controllerNamespace }: Scope): Promise<Survey> {
  // Pods come first: a value that changes in between then shows as stale, not as fresh.
  const pods = (await livePods(client, namespace)).filter((pod) => !isStopping(pod));
  const readers = pods.map((pod) => ({ pod, reads: readsOfPod(pod) }));
  const wanted = readers.flatMap(({ pod, reads }) =>
    reads.map(({ source }) => ({ ...source, namespace: pod.metadata.namespace })),
  );
  const [sources, proofs] = await Promise.all([
    readSources(client, wanted, namespace),
    readProofs(client, controllerNamespace),
  ]);
  return {
    readings: readers.flatMap(({ pod, reads }) => readingsOf(pod, { sources, proofs }, reads)),
    faults: proofs.faults,
  };
}

export async function livePods(client: KubeClient, namespace: string | undefined): Promise<KubeObject[]> {
  const pods: KubeObject[] = [];
  for await (const { items } of client.pages(PODS, { namespace })) {
    // They are half of a pod's size.
    for (const pod of items) delete pod.metadata.managedFields;
    pods.push(...items.filter((pod) => !hasEnded(pod)));
  }
  return pods;
}
