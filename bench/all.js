// Runs the benchmarks one after another, each in a lab of its own. With a peer's binary, the peer takes its turns too.
//   npm run bench -- [--image-updater BIN] [--kyverno BIN] [--reloader BIN]... [--argocd BIN] [--policy-tester BIN] [GROUP...]
// The groups are speed (the default), scale, same and faults.
import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const PEERS = ['image-updater', 'kyverno', 'reloader', 'argocd', 'policy-tester'];
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(PEERS.map((name) => [name, { type: 'string', multiple: true, default: [] }])),
});
const given = (name, flag = '--peer') => values[name].flatMap((binary) => [flag, resolve(binary)]);
const comparing = (lab, script, peer) => (peer.length > 0 ? [[lab, script, ...peer.slice(0, 2)]] : []);

const GROUPS = {
  speed: [
    ['--no-node', 'update', ...given('image-updater')],
    ['--no-cluster', 'check', ...given('kyverno')],
    ['--no-node', 'controller', ...given('reloader')],
    ['', 'logins', ...given('reloader')],
    ['--no-node', 'webhook'],
    ['--no-cluster', 'watch'],
  ],
  scale: [
    ['--no-node', 'update', '--scale=10'],
    ['--no-node', 'controller', '--scale=10'],
  ],
  same: [
    ...comparing('--no-node', 'same-update', given('image-updater')),
    ...comparing('--no-node', 'same-argocd', given('argocd')),
    ...comparing('--no-cluster', 'same-policies', given('kyverno', '--kyverno')),
    ...comparing('--no-cluster', 'same-policies', given('policy-tester', '--policy-tester')),
    ...comparing('--no-node', 'same-reloader', given('reloader')),
  ],
  faults: [
    ['', 'faults', '--seed=7', '--rounds=45'],
    ['--no-node', 'soak'],
    ['--no-cluster', 'limits'],
  ],
};

const runs = (positionals.length > 0 ? positionals : ['speed']).flatMap((name) => {
  if (!GROUPS[name]?.length)
    throw new Error(`${name} needs a peer, or is not one of ${Object.keys(GROUPS).join(', ')}`);
  return GROUPS[name];
});
const path = (name) => fileURLToPath(new URL(name, import.meta.url));
const failed = runs.filter(([lab, script, ...args]) => {
  console.log(`\n== ${script} ${args.join(' ')}`);
  const command = [lab, process.execPath, path(`${script}.js`), ...args].filter(Boolean);
  return spawnSync(path('../test/lab/run'), command, { stdio: 'inherit' }).status !== 0;
});
if (failed.length > 0) console.log(`\nMissed a limit, or failed: ${failed.map(([, script]) => script).join(', ')}`);
process.exitCode = failed.length > 0 ? 1 : 0;
