// The sidecar, writing Events over TLS and watching Node's public roots: its delay, idle CPU and memory.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { rootCertificates } from 'node:tls';
import { BIN, figure, median, megabytesOf, temporaryFolder } from './measure.js';

const SWAPS = 10;
const IDLE_SECONDS = 20;
const folder = temporaryFolder();
const at = (...parts) => join(folder, ...parts);
const children = [];
process.on('exit', () => children.forEach((child) => child.kill('SIGKILL')));

function node(args) {
  children.push(spawn(process.execPath, args, { env: { POD_NAME: 'app', POD_NAMESPACE: 'bench' } }));
  return children.at(-1);
}

/** As the kubelet does it. */
function swap(version) {
  mkdirSync(at('ca', `..${version}`), { recursive: true });
  writeFileSync(at('ca', `..${version}`, 'ca.crt'), `${rootCertificates.toSpliced(version, 1).join('\n')}\n`);
  symlinkSync(`..${version}`, at('ca', '..data_tmp'));
  renameSync(at('ca', '..data_tmp'), at('ca', '..data'));
}

/** A stand-in for the API server, and the path of its kubeconfig. */
async function apiServer(onEvent) {
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...request.split(' '), '-keyout', at('key'), '-out', at('cert')], { stdio: 'ignore' });
  const server = https.createServer(
    { key: readFileSync(at('key')), cert: readFileSync(at('cert')) },
    (asked, reply) => {
      if (asked.resume().method === 'POST') onEvent();
      reply.end(JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'app', namespace: 'bench' } }));
    },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cluster = { server: `https://127.0.0.1:${server.address().port}`, 'certificate-authority': at('cert') };
  const config = {
    'current-context': 'bench',
    contexts: [{ name: 'bench', context: { cluster: 'bench', user: 'bench' } }],
    clusters: [{ name: 'bench', cluster }],
    users: [{ name: 'bench', user: { token: 'bench' } }],
  };
  writeFileSync(at('kubeconfig'), JSON.stringify(config));
  return at('kubeconfig');
}

async function startTarget() {
  const target = node(['-e', 'setInterval(() => {}, 1e6); console.log("up")']);
  await once(target.stdout, 'data');
  writeFileSync(at('pid'), `${target.pid}\n`);
  return target;
}

function cpuMilliseconds(pid) {
  const threads = readdirSync(`/proc/${pid}/task`);
  const used = threads.map((id) => parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'utf8')));
  return used.reduce((sum, nanoseconds) => sum + nanoseconds / 1e6, 0);
}

let events = 0;
async function eventsReach(count) {
  for (let tries = 0; events < count; tries++) {
    if (tries > 3000) throw new Error('the sidecar wrote no Event');
    await sleep(20);
  }
}

swap(0);
symlinkSync('..data/ca.crt', at('ca', 'ca.crt'));
const kubeconfig = await apiServer(() => events++);
let target = await startTarget();
const bare = megabytesOf(target.pid);
const flags = [`--files=${at('ca', 'ca.crt')}`, `--pid-file=${at('pid')}`, `--kubeconfig=${kubeconfig}`];
const sidecar = node([BIN, 'file-watcher-watchdog', ...flags]);
sidecar.stderr.resume();
await eventsReach(1);
figure('memory above bare Node, at the start', megabytesOf(sidecar.pid) - bare, 'MB', 15);

const delays = [];
for (let version = 1; version <= SWAPS; version++) {
  await sleep(300);
  swap(version);
  const swapped = performance.now();
  await once(target, 'exit');
  delays.push(performance.now() - swapped);
  target = await startTarget();
  await eventsReach(1 + 2 * version);
}
figure(`from the swap to the target's end, median of ${SWAPS}`, median(delays), 'ms', 250);
figure('the slowest of them', Math.max(...delays), 'ms', 250);

// V8 shrinks its heap a few times after work ends. That is not the cost of idling.
await sleep(30_000);
const before = cpuMilliseconds(sidecar.pid);
await sleep(IDLE_SECONDS * 1000);
figure('idle CPU', (cpuMilliseconds(sidecar.pid) - before) / (IDLE_SECONDS * 10), '% of a core', 0.1);
figure(`peak memory above bare Node, after ${SWAPS} restarts`, megabytesOf(sidecar.pid) - bare, 'MB', 15);
process.exit();
