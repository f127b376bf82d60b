// The controller beside 9,000 Secrets and ConfigMaps (200 MB) and 500 workloads:
//   test/lab/run --no-node node bench/controller.js
import { spawn, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { BIN, figure, median, megabytesOf } from './measure.js';

const [SOURCES, TOTAL_BYTES, WORKLOADS, NAMESPACES] = [9000, 200e6, 500, 5];
const [QUIET_PERIOD, CHANGES] = [1000, 11];
if (!process.env.LOCKSTEP_LAB) throw new Error('run this inside test/lab/run --no-node');

const proxy = spawn('kubectl', ['proxy', '--port=0']);
const [greeting] = await once(createInterface(proxy.stdout), 'line');
const server = `http://${greeting.split(' ').at(-1)}`;

async function call(method, path, body) {
  const headers = { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
  const response = await fetch(server + path, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
  await response.arrayBuffer();
}

const range = (length) => Array.from({ length }, (_, index) => index);
const namespaceOf = (index) => `bench-${index % NAMESPACES}`;
const isSecret = (index) => index < (SOURCES * 2) / 3;
const text = (bytes) => randomBytes(Math.ceil(bytes / 2)).toString('hex');
const sourcesPath = (index) => `/api/v1/namespaces/${namespaceOf(index)}/${isSecret(index) ? 'secrets' : 'configmaps'}`;

function createSource(index) {
  const values = { password: text(24), user: text(8), payload: text(TOTAL_BYTES / SOURCES) };
  const body = { metadata: { name: `source-${index}` }, [isSecret(index) ? 'stringData' : 'data']: values };
  return call('POST', sourcesPath(index), body);
}

/** It reads one Secret and one ConfigMap. Its pod stays pending, since there is no node. */
function createWorkload(index) {
  const labels = { app: `app-${index}` };
  const container = {
    name: 'app',
    image: 'localhost:5000/busybox:1',
    env: [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: `source-${index}`, key: 'password' } } }],
    envFrom: [{ configMapRef: { name: `source-${SOURCES - WORKLOADS + index}` } }],
  };
  return call('POST', `/apis/apps/v1/namespaces/${namespaceOf(index)}/deployments`, {
    metadata: { name: labels.app, annotations: { 'reloader.stakater.com/auto': 'true' } },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers: [container] } } },
  });
}

function startController() {
  const flags = ['--listen=127.0.0.1:0', `--quiet-period=${QUIET_PERIOD}ms`, `--max-restarts=${CHANGES}`];
  const child = spawn(process.execPath, [BIN, 'controller', ...flags], { stdio: ['ignore', 'ignore', 'pipe'] });
  const lines = createInterface(child.stderr)[Symbol.asyncIterator]();
  /** The time of the next log line with this message. */
  const logged = async (message) => {
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const entry = JSON.parse(line.value);
      if (entry.level === 'error') console.error(line.value);
      if (entry.message === message) return Date.parse(entry.time);
    }
    throw new Error('the controller has ended');
  };
  return { child, logged };
}

async function fill() {
  for (const index of range(NAMESPACES))
    await call('POST', '/api/v1/namespaces', { metadata: { name: namespaceOf(index) } });
  await pLimit(8).map(range(WORKLOADS), createWorkload);
  await pLimit(8).map(range(SOURCES), createSource);
  while (execFileSync('kubectl', ['get', 'pods', '-A', '-o', 'name']).toString().split('\n').length <= WORKLOADS)
    await sleep(1000);
}

async function measureController() {
  const started = Date.now();
  const { child, logged } = startController();
  try {
    figure('time to sync', ((await logged('synced')) - started) / 1000, 's');
    await sleep(2000);
    // From the API server's answer to the change, until its answer to the controller's patch.
    const delays = [];
    for (const index of range(CHANGES)) {
      await call('PATCH', `${sourcesPath(index)}/source-${index}`, { stringData: { password: text(24) } });
      const changed = Date.now();
      delays.push((await logged('restarting')) - changed - QUIET_PERIOD);
    }
    figure('first action beyond the quiet period, median', median(delays), 'ms', 100);
    figure('first action beyond the quiet period, slowest', Math.max(...delays), 'ms');
    figure('peak memory', megabytesOf(child.pid), 'MB', 140);
    figure('memory at the end', megabytesOf(child.pid, 'VmRSS'), 'MB');
  } finally {
    child.kill();
  }
}

try {
  await fill();
  await measureController();
} finally {
  proxy.kill();
}
