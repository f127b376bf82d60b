// The controller beside Reloader, against a real API server:
//   test/lab/run --no-node node bench/controller.js [--peer RELOADER]... [--rounds 3] [--only readers|crowd]
//   test/lab/run --no-node node bench/controller.js --scale 10 [--peer RELOADER] [--rounds 3]
// readers: one ConfigMap that 50 workloads read changes, with no quiet period and no cap.
// crowd: 9,000 Secrets and ConfigMaps (200 MB) and 500 workloads.
// --scale: 9,000 small Secrets and 50 workloads, then that many times both.
// --percent makes the last two smaller. Reloader has no setting for its client's limit of 5 requests a second, so give
// a build without that limit as a peer too.
import { figure, range } from './measure.js';
import { untilWorkloadsRest } from './lab/cluster.js';
import { LOCKSTEP, readFlags } from './rotation/controllers.js';
import { createNamespaces, createSources, createWorkloads, measureCrowd } from './rotation/crowd.js';
import { BARE, measureReaders } from './rotation/readers.js';

const { contenders, peers, rounds, percent, scale, only } = readFlags({ rounds: 3, percent: 100, scale: 1, only: '' });
const sized = (count) => Math.ceil((count * percent) / 100);

function compare(medians, key, name, limit) {
  const ours = medians.get(LOCKSTEP)[key];
  for (const peer of peers) figure(name, ours / medians.get(peer)[key], `of ${peer.name}'s`, limit);
}

async function readers() {
  console.log('One ConfigMap, 50 readers');
  compare(await measureReaders([...contenders, BARE], rounds, 50), 'all', 'time until all are patched', 1 / 5);
}

async function crowd() {
  const [secrets, configMaps, workloads] = [6000, 3000, 500].map(sized);
  console.log(`${secrets} Secrets and ${configMaps} ConfigMaps of 22 kB, ${workloads} workloads`);
  await createNamespaces();
  await createWorkloads(range(workloads));
  await createSources('Secret', range(secrets), 200e6 / 9000);
  await createSources('ConfigMap', range(configMaps), 200e6 / 9000);
  await untilWorkloadsRest();
  const medians = await measureCrowd(contenders, rounds, workloads);
  figure('peak memory', medians.get(LOCKSTEP).megabytes, 'MB', 140);
  figure('first action beyond the quiet period', medians.get(LOCKSTEP).delay, 'ms', 100);
  compare(medians, 'megabytes', 'peak memory', 1 / 4);
}

async function growth() {
  const [secrets, workloads] = [sized(9000), 50];
  const grown = async (from, to) => {
    console.log(`${to * secrets} small Secrets, ${to * workloads} workloads`);
    await createWorkloads(range((to - from) * workloads, from * workloads));
    await createSources('Secret', range((to - from) * secrets, from * secrets), 64);
    await untilWorkloadsRest();
    return (await measureCrowd(contenders, rounds, to * workloads)).get(LOCKSTEP);
  };
  await createNamespaces();
  const [small, large] = [await grown(0, 1), await grown(1, scale)];
  const names = { seconds: 'time to sync', cpuSeconds: 'CPU time', megabytes: 'peak memory' };
  for (const [key, name] of Object.entries(names)) figure(`growth of ${name}`, large[key] / small[key], 'times', scale);
}

const parts = Object.entries(scale > 1 ? { growth } : { readers, crowd });
const chosen = parts.filter(([name]) => !only || name === only);
if (chosen.length === 0) throw new Error(`--only must be ${parts.map(([name]) => name).join(' or ')}`);
for (const [, run] of chosen) await run();
