import { expect, onTestFinished, test } from 'vitest';
import { Informer } from '../../src/kube/informer.js';
import { Election } from '../../src/kube/leader.js';
import { CONFIG_MAPS, LEASES } from '../../src/kube/resources.js';
import { tool } from '../support/cli.js';
import { admin, newNamespace } from '../support/cluster.js';
import { configMap } from '../support/objects.js';
import { until } from '../support/wait.js';

function running(runner) {
  const stop = new AbortController();
  const ended = runner.run(stop.signal);
  const end = () => (stop.abort(), ended);
  onTestFinished(end);
  return end;
}

test('an informer lists in pages, and misses nothing across a crash of the API server', async () => {
  const namespace = await newNamespace();
  const put = (name, value) =>
    admin.create(CONFIG_MAPS, { namespace }, configMap(name, { value }, { labels: { seen: 'yes' } }));
  for (const name of ['a', 'b', 'c']) await put(name, name);
  const changes = [];
  const informer = new Informer(admin, CONFIG_MAPS, {
    namespace,
    labelSelector: 'seen',
    pageSize: 2,
    keep: ({ data }) => data.value,
    onChange: (next, previous) => changes.push(`${previous} to ${next}`),
  });
  running(informer);
  await until('it watches', () => informer.current);
  expect([...informer.values()]).toEqual(['a', 'b', 'c']);

  await tool('lab-restart-api-server', [], { env: { LOCKSTEP_LAB: process.env.LOCKSTEP_LAB } });
  await until('the server takes writes', () =>
    admin.patch(CONFIG_MAPS, { namespace, name: 'b' }, { data: { value: 'B' } }),
  );
  await admin.delete(CONFIG_MAPS, { namespace, name: 'a' });
  await put('d', 'd');
  await until('it has caught up', () => changes.length >= 6);
  expect(changes.slice(3).sort()).toEqual(['a to undefined', 'b to B', 'undefined to d']);
});

function candidate(namespace, identity, log, leaseSeconds = 120) {
  const lead = async (signal) => {
    log.push(`${identity} leads`);
    await new Promise((resolve) => signal.addEventListener('abort', resolve));
    log.push(`${identity} stops`);
  };
  return new Election(admin, { namespace, name: 'lease', identity, lead, leaseSeconds });
}

test('a standby leads only after the leader has stopped', async () => {
  const [namespace, log] = [await newNamespace(), []];
  const [first, second] = [candidate(namespace, 'a', log), candidate(namespace, 'b', log, 10)];
  const stopFirst = running(first);
  await until('a leads', () => first.leading);
  running(second);
  await until('b has seen it', () => second.holder === 'a');
  await stopFirst();
  await until('b leads', () => log.length >= 3);
  expect(log.slice(0, 3)).toEqual(['a leads', 'a stops', 'b leads']);
});

test('a leader stops when another takes its Lease, and leads again once that one falls silent', async () => {
  const [namespace, log] = [await newNamespace(), []];
  running(candidate(namespace, 'a', log, 10));
  await until('a leads', () => log.length === 1);
  await admin.patch(
    LEASES,
    { namespace, name: 'lease' },
    { spec: { holderIdentity: 'silent', leaseDurationSeconds: 1 } },
  );
  await until('a leads again', () => log.length >= 3);
  expect(log.slice(0, 3)).toEqual(['a leads', 'a stops', 'a leads']);
});
