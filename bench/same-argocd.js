// Which images does an Application deploy? Argo CD syncs each one into the lab, and `explain` says what it would:
//   test/lab/run --no-node node bench/same-argocd.js --peer ARGOCD [--seed N] [--random N] [--only TEXT] [--show]
// The binary is run as Argo CD's repo-server and as its application controller. The helper scripts of Argo CD's image
// (git-verify-wrapper.sh and gpg-wrapper.sh) must lie beside it.
import { execFileSync, spawn } from 'node:child_process';
import { openSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { install } from './lab/argo.js';
import { create, createNamespace, list, until } from './lab/cluster.js';
import { Remote } from './lab/remote.js';
import { BIN, measure, temporaryFolder } from './measure.js';
import { casesFor, TENANT } from './same-argocd/cases.js';
import { tally } from './verdicts.js';

const { peer, seed, random, only, show } = parseArgs({
  options: {
    peer: { type: 'string' },
    seed: { type: 'string', default: '1' },
    random: { type: 'string', default: '40' },
    only: { type: 'string', default: '' },
    show: { type: 'boolean' },
  },
}).values;
if (!peer) throw new Error("give Argo CD's binary as --peer");

function startArgo() {
  const home = temporaryFolder();
  const file = join(process.env.LOCKSTEP_LAB, 'argocd.log');
  const log = openSync(file, 'a');
  const start = (program, args, env) =>
    spawn(program, args, { cwd: home, env: { ...process.env, HOME: home, ...env }, stdio: ['ignore', log, log] })
      .on('exit', () => {
        throw new Error(`${program} ${args.join(' ')} has ended:\n${readFileSync(file, 'utf8').slice(-2000)}`);
      })
      .unref();
  const env = {
    ARGOCD_FAKE_IN_CLUSTER: 'true',
    ARGOCD_GPG_ENABLED: 'false',
    TMPDIR: home,
    PATH: `${process.env.PATH}:${dirname(resolve(peer))}`,
  };
  const part = (name, ...args) =>
    start(resolve(peer), ['--redis=127.0.0.1:6379', ...args], { ...env, ARGOCD_BINARY_NAME: `argocd-${name}` });
  start('redis-server', ['--save', '']);
  part('repo-server', '--disable-tls', '--client-ca-path=', '--address=127.0.0.1', '--parallelismlimit=2');
  const server = ['--repo-server=127.0.0.1:8081', '--repo-server-plaintext', '--repo-server-timeout-seconds=600'];
  part('application-controller', ...server, '--namespace=argocd', `--application-namespaces=${TENANT}`);
}

async function deployedBy({ metadata, spec }) {
  const settled = async () => {
    const all = await list('argoproj.io/v1alpha1', 'Application', metadata.namespace);
    const { status } = all.find((one) => one.metadata.name === metadata.name);
    return (
      status?.operationState?.phase === 'Succeeded' ||
      status?.conditions?.some(({ message }) => /failed to generate/i.test(message) && !/Unavailable/.test(message))
    );
  };
  await until(`${metadata.name} is synced`, settled, 1000);
  const deployments = await list('apps/v1', 'Deployment', spec.destination.namespace);
  const images = deployments.flatMap((one) => one.spec.template.spec.containers.map(({ image }) => image));
  return [...new Set(images)].sort().join(' ') || 'no render';
}

async function explained({ metadata }) {
  const args = [`${metadata.namespace}/${metadata.name}`, '--cluster', '--allow-local-repositories', '--output=json'];
  const { status, stdout, stderr } = await measure(process.execPath, [BIN, 'explain', ...args]);
  if (status === 2) return 'no render';
  if (!stdout) throw new Error(stderr);
  const images = JSON.parse(stdout).applications[0].sources.flatMap((source) => source.images);
  // The layer that it marks must be the one that the render took.
  const shown = images.map(({ image, layers }) => {
    const winner = layers.find(({ state }) => state === 'wins');
    return winner && !image.endsWith(winner.value.split(/[:=]/).at(-1)) ? `${image} (not ${winner.value})` : image;
  });
  return [...new Set(shown)].sort().join(' ') || 'no render';
}

const remote = new Remote();
const cases = casesFor(remote.url, seed, Number(random)).filter(({ name }) => name.includes(only));
remote.fill(Object.assign({}, ...cases.map(({ files }) => files)));
await Promise.all([install('argocd', []), createNamespace(TENANT)]);
execFileSync('kubectl', [
  '-n',
  'argocd',
  'patch',
  'secret',
  'argocd-secret',
  '-p',
  '{"stringData":{"server.secretkey":"lab"}}',
]);
await Promise.all(cases.map(({ application }) => createNamespace(application.spec.destination.namespace)));
for (const { application } of cases) await create(application);
const results = [];
for (const one of cases) results.push({ ...one, ours: await explained(one.application) });
startArgo();
for (const result of results) result.theirs = await deployedBy(result.application);
tally('Argo CD', results, { show });
