// From a registry's webhook to the commit, among many Applications; and what many polls leave behind.
// test/lab/run --no-node node bench/webhook.js [APPLICATIONS]
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIN, figure, median, megabytesOf, temporaryFolder } from './measure.js';

const COUNT = Number(process.argv[2] ?? 200);
const [IMAGES, HINTS, POLLS] = [20, 10, 15];
const [REGISTRY, NAMESPACE] = ['localhost:5000', `bench-${process.pid}`];
const RULES = 'argocd-image-updater.argoproj.io';
const folder = temporaryFolder();
const pathOf = (index) => `${NAMESPACE}/app-${index % IMAGES}`;

async function push(path, tag) {
  const base = `http://${REGISTRY}/v2/${path}`;
  const config = JSON.stringify({ os: 'linux', architecture: 'amd64', author: tag });
  const digest = `sha256:${createHash('sha256').update(config).digest('hex')}`;
  const upload = (await fetch(`${base}/blobs/uploads/`, { method: 'POST' })).headers.get('location');
  await fetch(`${new URL(upload, base)}&digest=${digest}`, { method: 'PUT', body: Buffer.from(config) });
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const descriptor = { mediaType: 'application/vnd.oci.image.config.v1+json', digest, size: config.length };
  const body = JSON.stringify({ schemaVersion: 2, mediaType, config: descriptor, layers: [] });
  const reply = await fetch(`${base}/manifests/${tag}`, {
    method: 'PUT',
    body,
    headers: { 'content-type': mediaType },
  });
  if (!reply.ok) throw new Error(await reply.text());
}

function kubectl(args, items) {
  execFileSync('kubectl', args, { input: items && JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
}

function definition(kind) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1alpha1', served: true, storage: true, schema }];
  const spec = { group: 'argoproj.io', names: { kind, plural }, scope: 'Namespaced', versions };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.argoproj.io` },
    spec,
  };
}

function application(index) {
  const [name, image] = [`app-${index}`, `${REGISTRY}/${pathOf(index)}`];
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name },
    spec: { containers: [{ name, image: `${image}:1.0.0` }] },
  };
  mkdirSync(join(folder, 'work', name), { recursive: true });
  writeFileSync(join(folder, 'work', name, 'pod.yaml'), JSON.stringify(pod));
  writeFileSync(join(folder, 'work', name, 'kustomization.yaml'), 'resources: [pod.yaml]\n');
  const annotations = { [`${RULES}/image-list`]: `${image}:~1`, [`${RULES}/write-back-method`]: 'git' };
  const source = { repoURL: `file://${folder}/config.git`, path: name };
  const spec = { project: 'default', source, destination: { name: 'in-cluster', namespace: 'default' } };
  return { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: { name, annotations }, spec };
}

const applications = Array.from({ length: COUNT }, (_, index) => application(index));
const git = (...args) =>
  execFileSync('git', ['-c', 'user.name=b', '-c', 'user.email=b@example.test', ...args], { cwd: join(folder, 'work') });
git('init', '-q', '-b', 'main');
git('add', '.');
git('commit', '-qm', 'Start');
git('clone', '-q', '--bare', '.', '../config.git');
for (let index = 0; index < IMAGES; index++) await push(pathOf(index), '1.0.0');
kubectl(['apply', '-f', '-'], ['Application', 'AppProject'].map(definition));
kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
kubectl(['create', 'namespace', NAMESPACE]);
const spec = { sourceRepos: ['*'], destinations: [{ server: '*', name: '*', namespace: '*' }] };
const project = { apiVersion: 'argoproj.io/v1alpha1', kind: 'AppProject', metadata: { name: 'default' }, spec };
kubectl(['create', '-n', NAMESPACE, '-f', '-'], [project, ...applications]);

const flags = [
  ...['--jobs=update', '--leader-election=false', '--listen=127.0.0.1:0', '--status-listen=off', '--log-level=debug'],
  ...['--enable-webhook', '--webhook-host=127.0.0.1', '--webhook-port=0', '--disable-tls', '--interval=2s'],
  ...[`--argocd-namespace=${NAMESPACE}`, `--watch-namespaces=${NAMESPACE}`, `--cache-dir=${folder}/cache`],
  '--allow-local-repositories',
];
const env = { ...process.env, POD_NAMESPACE: NAMESPACE, ACR_WEBHOOK_SECRET: 'bench' };
const job = spawn(process.execPath, [BIN, 'controller', ...flags], { env, stdio: ['ignore', 'ignore', 'pipe'] });
process.on('exit', () => job.kill());
const log = [];
createInterface(job.stderr).on('line', (line) => {
  log.push(JSON.parse(line));
  if (['warn', 'error'].includes(log.at(-1).level)) console.error(line);
});
const logged = (message) => log.filter((entry) => entry.message === message);
async function until(holds) {
  while (!holds()) await sleep(10);
}
const untilPolled = (polls) => {
  const wanted = logged('checked').length + polls * COUNT;
  return until(() => logged('checked').length >= wanted);
};

await untilPolled(1);
const [{ listen }] = logged('taking webhooks');
const seconds = [];
for (let index = 0; index < HINTS; index++) {
  await push(pathOf(index), '1.1.0');
  const body = JSON.stringify({ action: 'push', request: { host: REGISTRY }, target: { repository: pathOf(index) } });
  const began = performance.now();
  await fetch(`http://${listen}/webhook?type=acr`, { method: 'POST', body, headers: { authorization: 'bench' } });
  await until(() => logged('updated').some(({ to }) => to.endsWith(`${pathOf(index)}:1.1.0`)));
  seconds.push((performance.now() - began) / 1000);
  await sleep(300);
}
figure(`webhook to pushed commit, ${COUNT} Applications polled every 2 s, median`, median(seconds), 's', 2);
figure('the slowest', Math.max(...seconds), 's', 2);

/** The least over a few seconds, so that a poll under way does not count. */
async function held() {
  const samples = [];
  for (let count = 0; count < 40; count++, await sleep(100)) {
    const children = readFileSync(`/proc/${job.pid}/task/${job.pid}/children`, 'utf8').split(' ').length - 1;
    samples.push([megabytesOf(job.pid, 'VmRSS'), readdirSync(`/proc/${job.pid}/fd`).length, children]);
  }
  return [0, 1, 2].map((column) => Math.min(...samples.map((sample) => sample[column])));
}
const before = await held();
await untilPolled(POLLS);
const after = await held();
figure('memory', after[0], 'MB');
figure(`its growth over ${POLLS} polls`, after[0] - before[0], 'MB', 20);
figure('growth in open files', after[1] - before[1], 'files', 8);
figure('child processes between polls', after[2], 'processes', 0);
job.kill();
