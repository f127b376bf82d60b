// One ConfigMap changes. How soon are all its readers patched?
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { range } from '../measure.js';
import * as cluster from '../lab/cluster.js';
import { inTurn, start } from './controllers.js';

const IDLE = { requests: () => 0, megabytes: () => 0, stop: () => undefined };
const UNITS = {
  first: ['first patched', 'ms'],
  all: ['all patched', 'ms'],
  requests: ['until then', 'requests'],
  megabytes: ['peak memory', 'MB'],
};

/** No controller: the benchmark itself sends the patches, ten at a time. No controller can be much sooner. */
export const BARE = { name: 'bare patches' };

function patchAll(namespace, readers) {
  const body = { spec: { template: { metadata: { annotations: { restarted: 'yes' } } } } };
  const patch = (index) =>
    cluster.call('PATCH', `/apis/apps/v1/namespaces/${namespace}/deployments/app-${index}`, body);
  return pLimit(10).map(range(readers), patch);
}

export function measureReaders(contenders, rounds, readers) {
  return inTurn(contenders, rounds, UNITS, async (contender, turn) => {
    const namespace = `readers-${turn}`;
    const source = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name: 'shared' } };
    await cluster.createNamespace(namespace);
    await cluster.create({ ...source, data: { mode: 'old' } });
    await cluster.createAll(range(readers), (index) =>
      cluster.reader(namespace, `app-${index}`, { envFrom: [{ configMapRef: { name: 'shared' } }] }),
    );
    await cluster.untilWorkloadsRest();
    const own = ['--quiet-period=0s', `--max-restarts=${readers}`];
    const controller =
      contender === BARE ? IDLE : await start(contender, { flags: [`--namespaces=${namespace}`], own, sources: 2 });
    const { changed, stop } = await cluster.watchTemplates(namespace);
    await sleep(1000);
    const requestsBefore = await controller.requests();

    const sent = performance.now();
    await cluster.call('PATCH', cluster.pathOf(source), { data: { mode: 'new' } });
    if (contender === BARE) await patchAll(namespace, readers);
    await cluster.until('all are patched', () => changed.size === readers, 10);
    const megabytes = controller.megabytes();
    stop();
    await controller.stop();
    const requests = (await controller.requests()) - requestsBefore;
    const { items } = await cluster.get(`/apis/apps/v1/namespaces/${namespace}/deployments`);
    if (items.some(({ metadata }) => metadata.generation !== 2)) throw new Error(`${contender.name} patched one twice`);
    await cluster.removeDeployments(namespace);
    const times = [...changed.values()].map((time) => time - sent);
    return { first: times[0], all: times.at(-1), requests, megabytes };
  });
}
