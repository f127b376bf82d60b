// One ConfigMap changes. How soon are all its readers patched?
import { setTimeout as sleep } from 'node:timers/promises';
import { range } from '../measure.js';
import * as cluster from '../lab/cluster.js';
import { inTurn, start } from './controllers.js';

const UNITS = {
  first: ['first patched', 'ms'],
  all: ['all patched', 'ms'],
  requests: ['until then', 'requests'],
  megabytes: ['peak memory', 'MB'],
};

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
    const controller = await start(contender, { flags: [`--namespaces=${namespace}`], own, sources: 2 });
    const { changed, stop } = await cluster.watchTemplates(namespace);
    await sleep(1000);
    const requestsBefore = await controller.requests();

    const sent = performance.now();
    await cluster.call('PATCH', cluster.pathOf(source), { data: { mode: 'new' } });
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
