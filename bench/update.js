// 500 Applications on 50 image repositories, against the lab's registry: test/lab/run --no-cluster node bench/update.js
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { dirname, join } from 'node:path';
import { BIN, figure, measure, temporaryFolder } from './measure.js';

const [APPLICATIONS, REPOSITORIES] = [500, 50];
const TAGS = ['1.0.0', '1.0.1', '1.1.0', '2.0.0'];
const UPSTREAM = { host: 'localhost', port: 5000 };

if (!process.env.LOCKSTEP_LAB) throw new Error('run it in the lab: test/lab/run --no-cluster node bench/update.js');

let requests = [];
const counter = createServer((incoming, outgoing) => {
  const { method, url: path, headers } = incoming;
  requests.push(`${method} ${path}`);
  const reply = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
  incoming.pipe(request({ ...UPSTREAM, method, path, headers }, reply));
});
await new Promise((resolve) => counter.listen(0, '127.0.0.1', resolve));
const imageOf = (index) => `127.0.0.1:${counter.address().port}/bench/app-${index % REPOSITORIES}`;

async function push(repository, tag, day) {
  const send = async (method, path, body, type = 'application/octet-stream') => {
    const url = new URL(path, `http://${UPSTREAM.host}:${UPSTREAM.port}/v2/${repository}/`);
    const response = await fetch(url, { method, body, headers: { 'content-type': type } });
    if (!response.ok) throw new Error(`${method} ${url} gave ${response.status}`);
    await response.arrayBuffer();
    return response.headers.get('location');
  };
  const created = new Date(Date.UTC(2024, 0, day)).toISOString();
  const blob = JSON.stringify({ os: 'linux', architecture: 'amd64', created, author: repository });
  const digest = `sha256:${createHash('sha256').update(blob).digest('hex')}`;
  await send('PUT', `${await send('POST', 'blobs/uploads/')}&digest=${digest}`, blob);
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const config = { mediaType: 'application/vnd.oci.image.config.v1+json', digest, size: blob.length };
  await send('PUT', `manifests/${tag}`, JSON.stringify({ schemaVersion: 2, mediaType, config, layers: [] }), mediaType);
}

const deployment = (name, image, replicas = 1) => `apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}
spec:
  replicas: ${replicas}
  selector:
    matchLabels: {app: "${name}"}
  template:
    metadata:
      labels: {app: "${name}"}
    spec:
      containers:
      - name: main
        image: "${image}"
`;

const application = (name, url, annotations, source) => `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: ${name}
  namespace: argocd
  annotations:
${Object.entries({ 'write-back-method': 'git', ...annotations })
  .map(([key, value]) => `    argocd-image-updater.argoproj.io/${key}: ${value}`)
  .join('\n')}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: ${name}}
  source: ${JSON.stringify({ repoURL: url, ...source })}
`;

const kustomize = (name, image, url, rule) => ({
  [`apps/${name}.yaml`]: application(name, url, rule, { path: `services/${name}` }),
  [`services/${name}/deployment.yaml`]: deployment(name, `${image}:1.0.0`),
  [`services/${name}/kustomization.yaml`]: 'resources:\n- deployment.yaml\n',
});

const helm = (name, image, url, rule) => ({
  [`apps/${name}.yaml`]: application(
    name,
    url,
    { ...rule, 'write-back-target': `helmvalues:/values/${name}.yaml` },
    { path: 'chart', helm: { valueFiles: [`/values/${name}.yaml`] } },
  ),
  [`values/${name}.yaml`]: `replicas: ${2 + (name.length % 3)}\nimage:\n  repository: ${image}\n  tag: 1.0.0\n`,
  'chart/Chart.yaml': 'apiVersion: v2\nname: service\nversion: 0.1.0\n',
  'chart/values.yaml': 'replicas: 1\nimage:\n  repository: ""\n  tag: ""\n',
  'chart/templates/deployment.yaml': deployment(
    '{{ .Release.Name }}',
    '{{ .Values.image.repository }}:{{ .Values.image.tag }}',
    '{{ .Values.replicas }}',
  ),
});

/** A checkout whose remote counts its pushes, and a way to run `update --push` in it. */
function project(filesOf, ruleOf) {
  const home = temporaryFolder();
  const [work, remote, log] = ['work', 'remote.git', 'pushes'].map((name) => join(home, name));
  const env = { PATH: process.env.PATH, HOME: home };
  const identity = ['-c', 'user.name=Operator', '-c', 'user.email=operator@example.test'];
  const git = (...args) => execFileSync('git', [...identity, ...args], { cwd: work, env, stdio: 'pipe' }).toString();
  for (let index = 0; index < APPLICATIONS; index++) {
    const files = filesOf(`service-${index}`, imageOf(index), `file://${remote}`, ruleOf(imageOf(index)));
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(work, name)), { recursive: true });
      writeFileSync(join(work, name), text);
    }
  }
  git('init', '--initial-branch=main');
  git('add', '.');
  git('commit', '-m', 'Start');
  git('clone', '--bare', '.', remote);
  git('remote', 'add', 'origin', `file://${remote}`);
  writeFileSync(join(remote, 'hooks/post-receive'), `#!/bin/sh\necho >>'${log}'\n`, { mode: 0o755 });

  return async (tag) => {
    requests = [];
    writeFileSync(log, '');
    const run = await measure(process.execPath, [BIN, 'update', '--push', '--output', 'json'], { cwd: work, env });
    if (run.status !== 0) throw new Error(`update ended with ${run.status}: ${run.stderr}${run.stdout.slice(-2000)}`);
    const pushed = git('--git-dir', remote, 'grep', '-lF', tag, 'main').trim().split('\n').length;
    const changes = JSON.parse(run.stdout).changes.length;
    return { ...run, changes, behind: APPLICATIONS - pushed, pushes: readFileSync(log).length, requests };
  };
}

for (let index = 0; index < REPOSITORIES; index++) {
  await Promise.all(TAGS.map((tag, day) => push(`bench/app-${index}`, tag, day + 1)));
}

for (const [name, filesOf] of Object.entries({ Kustomize: kustomize, Helm: helm })) {
  const update = project(filesOf, (image) => ({ 'image-list': `app=${image}:~1` }));
  const first = await update('1.1.0');
  figure(`${name}: time`, first.seconds, 's', 10);
  figure(`${name}: CPU`, first.cpuSeconds, 's');
  figure(`${name}: memory`, first.megabytes, 'MB', 200);
  figure(`${name}: pushes`, first.pushes, 'pushes', 1);
  figure(`${name}: not updated on the remote`, first.behind, 'Applications', 0);
  const idle = await update('1.1.0');
  figure(`${name}, idle: time`, idle.seconds, 's');
  figure(`${name}, idle: CPU`, idle.cpuSeconds, 's');
  figure(`${name}, idle: changes and pushes`, idle.changes + idle.pushes, 'in all', 0);
  figure(`${name}, idle: registry`, idle.requests.length / REPOSITORIES, 'requests for each repository', 1.1);
}

const update = project(kustomize, (image) => ({ 'image-list': `app=${image}`, 'update-strategy': 'newest-build' }));
const runs = [await update('2.0.0'), await update('2.0.0')];
const reads = runs.flatMap((run) => run.requests.filter((line) => /^GET .*\/blobs\//.test(line)));
figure('newest-build: not updated on the remote', runs[0].behind, 'Applications', 0);
figure('newest-build, two runs: metadata', reads.length / (REPOSITORIES * TAGS.length), 'reads for each digest', 1);
// Beside the list of tags, it asks where some of them point, since a tag can be pushed again.
figure('newest-build, idle: registry', runs[1].requests.length / REPOSITORIES, 'requests for each repository');
counter.close();
counter.closeAllConnections();
