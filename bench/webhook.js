// From a registry's webhook to the pushed commit, among 200 Applications that are also polled every 2 s.
//   test/lab/run --no-node node bench/webhook.js
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { install } from './lab/argo.js';
import { until } from './lab/cluster.js';
import { pushImage, registry } from './lab/registry.js';
import { BIN, figure, median, megabytesOf, range } from './measure.js';
import { fleet } from './update/fleet.js';
import { kustomize } from './update/services.js';

const [APPLICATIONS, IMAGES, HINTS] = [200, 20, 10];
const names = range(IMAGES).map((index) => `bench/app-${index}`);
for (const name of names) await pushImage(name, '1.0.0', 1);
const { remote, applications } = fleet(APPLICATIONS, names, kustomize);
await install('argocd', applications);

const flags = [
  ...['--jobs=update', '--leader-election=false', '--log-level=debug', '--interval=2s', '--allow-local-repositories'],
  ...['--enable-webhook', '--webhook-host=127.0.0.1', '--disable-tls'],
];
const env = { ...process.env, HOME: remote.home, POD_NAMESPACE: 'argocd', ACR_WEBHOOK_SECRET: 'bench' };
const job = spawn(process.execPath, [BIN, 'controller', ...flags], { env, stdio: ['ignore', 'ignore', 'pipe'] });
const log = [];
createInterface(job.stderr).on('line', (line) => log.push(JSON.parse(line)));
const logged = (message) => log.filter((entry) => entry.message === message);
await until('all are checked', () => logged('checked').length >= APPLICATIONS);

const seconds = [];
for (const name of names.slice(0, HINTS)) {
  await pushImage(name, '1.1.0', 2);
  const body = JSON.stringify({ action: 'push', request: { host: registry.host }, target: { repository: name } });
  const began = performance.now();
  await fetch('http://127.0.0.1:8082/webhook?type=acr', { method: 'POST', body, headers: { authorization: 'bench' } });
  await until('it is pushed', () => logged('updated').some(({ to }) => to.endsWith(`${name}:1.1.0`)), 10);
  seconds.push((performance.now() - began) / 1000);
  await sleep(300);
}
figure('webhook to pushed commit, median', median(seconds), 's', 2);
figure('the slowest', Math.max(...seconds), 's', 2);
figure('peak memory', megabytesOf(job.pid), 'MB');
job.kill();
assert.equal(remote.changedTo('1.1.0'), (HINTS * APPLICATIONS) / IMAGES);
