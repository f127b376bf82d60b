import type { KubeObject } from '../kube/objects.js';
import { uniqueBy } from '../system/collections.js';
import { declaredNeeds } from './graph/declared.js';
import { Inventory } from './graph/inventory.js';
import { policyNeeds } from './graph/policies.js';
import { secretNeeds } from './graph/secrets.js';
import { serviceNeeds } from './graph/services.js';
import type { Need, NeedsGraph } from './graph/types.js';

export type { Need, NeedsGraph } from './graph/types.js';

/**
 * Who needs whom among the objects, which may be manifests or live. It reads workloads, Services, NetworkPolicies,
 * Namespaces, ConfigMaps and Secrets. A pair has one edge, with the strongest evidence.
 */
export function needsGraph(objects: readonly KubeObject[]): NeedsGraph {
  const inventory = new Inventory(objects);
  const { needs: declared, declaring, problems } = declaredNeeds(inventory.workloads);
  const { certain, likely } = secretNeeds(inventory);
  const needs: Need[] = [...declared];
  for (const inferred of [certain, [...serviceNeeds(inventory), ...policyNeeds(inventory)], likely]) {
    // A server that shares its clients' settings names their Services too. Stronger evidence settles the direction.
    const settled = new Set(needs.map(({ client, server }) => `${server.id} ${client.id}`));
    for (const need of inferred) {
      if (need.client !== need.server && !declaring.has(need.client) && !settled.has(pairOf(need))) needs.push(need);
    }
  }
  return { workloads: inventory.workloads, needs: uniqueBy(needs, pairOf), problems };
}

function pairOf({ client, server }: Need): string {
  return `${client.id} ${server.id}`;
}
