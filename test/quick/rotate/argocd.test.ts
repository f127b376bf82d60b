import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseManifests } from '../../../src/manifests/manifest.js';
import { planSteps } from '../../../src/rotate/order.js';
import { needsGraph } from '../../../src/workloads/graph.js';

const folder = process.env.LOCKSTEP_ARGOCD_CASE;
const CLIENTS = [['argocd-repo-server'], ['argocd-server', 'argocd-application-controller']];
const HA = [['argocd-redis-ha-server'], ['argocd-redis-ha-haproxy'], ...CLIENTS];

test.for([
  ['argocd-v2.11.1-install.yaml', [['argocd-redis'], ...CLIENTS]],
  ['argocd-v2.11.1-ha-install.yaml', HA],
  ['argocd-v3.5.1-ha-install.yaml', HA],
])('%s restarts Redis, then any HAProxy, then the clients', ([file, order], { skip }) => {
  skip(!folder, "LOCKSTEP_ARGOCD_CASE does not name a folder with Argo CD's install manifests");
  const manifests = parseManifests(readFileSync(join(folder, file), 'utf8'), file);
  const graph = needsGraph(manifests.map(({ object }) => object));
  const readers = graph.workloads.filter(({ reads }) => reads.some(({ source }) => source.name === 'argocd-redis'));
  const steps = planSteps(graph, readers);
  expect(steps.map(({ workloads }) => workloads.map(({ object }) => object.metadata.name))).toEqual(order);
  expect(steps.flatMap(({ cycles }) => cycles)).toEqual([]);
});
