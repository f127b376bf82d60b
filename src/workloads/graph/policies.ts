import type { KubeObject } from '../../kube/objects.js';
import { selects } from '../../kube/selector.js';
import { at, fieldsAt, listAt } from '../../system/shape.js';
import type { Workload } from '../workload.js';
import type { Inventory } from './inventory.js';
import type { Need } from './types.js';

/** A NetworkPolicy that lets particular pods reach particular pods. A rule for all pods says nothing about need. */
export function policyNeeds(inventory: Inventory): Need[] {
  return inventory.policies.flatMap((policy) => {
    const selector = at(policy, 'spec', 'podSelector');
    if (!isParticular(selector)) return [];
    const targets = new Set(inventory.selected(selector, policy.metadata.namespace));
    const peers = (direction: string, side: string): Workload[] =>
      listAt(policy, 'spec', direction)
        .flatMap((rule) => listAt(rule, side))
        .flatMap((peer) => workloadsOfPeer(peer, policy, inventory))
        // Members of a group that may all reach each other have no order.
        .filter((peer) => !targets.has(peer));
    const [from, to] = [peers('ingress', 'from'), peers('egress', 'to')];
    const why = { via: 'network-policy', evidence: `NetworkPolicy ${policy.metadata.name} lets it connect` } as const;
    return [...targets].flatMap((target) => [
      ...from.map((client) => ({ client, server: target, ...why })),
      ...to.map((server) => ({ client: target, server, ...why })),
    ]);
  });
}

function isParticular(selector: unknown): boolean {
  const positive = (expression: unknown): boolean => at(expression, 'operator') === 'In';
  return (
    Object.keys(fieldsAt(selector, 'matchLabels')).length > 0 || listAt(selector, 'matchExpressions').some(positive)
  );
}

function workloadsOfPeer(peer: unknown, policy: KubeObject, inventory: Inventory): Workload[] {
  const [pods, namespaces] = [at(peer, 'podSelector'), at(peer, 'namespaceSelector')];
  if (!isParticular(pods)) return [];
  if (!namespaces) return inventory.selected(pods, policy.metadata.namespace);
  return inventory.selected(pods, '*').filter(({ object }) => {
    const name = object.metadata.namespace ?? '';
    const labels = inventory.find('Namespace', undefined, name)?.metadata.labels;
    return selects(namespaces, { ...labels, 'kubernetes.io/metadata.name': name });
  });
}
