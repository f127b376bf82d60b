// One cycle of Lockstep or of argocd-image-updater, from the start of its process, over a namespace's Applications.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { BIN, measure, megabytesOf, temporaryFolder } from '../measure.js';
import { registry } from '../lab/registry.js';

const { PATH, KUBECONFIG } = process.env;

/** With no `limit`, neither tool holds its requests back. */
const REGISTRIES = join(temporaryFolder(), 'registries.conf');
const entry = { name: 'Lab', prefix: registry.host, api_url: `http://${registry.host}`, default: true };
writeFileSync(REGISTRIES, JSON.stringify({ registries: [entry] }));

const flagsFor = (namespace) => [
  `--registries-conf-path=${REGISTRIES}`,
  `--argocd-namespace=${namespace}`,
  `--watch-namespaces=${namespace}`,
];

/** `lockstep update --push`. Its cache is in `home`. Findings end the benchmark, unless they are `expected`. */
export async function update(flags, { home = temporaryFolder(), cwd = home, expected = false } = {}) {
  registry.requests = [];
  const args = [BIN, 'update', '--push', '--output=json', ...flags];
  const run = await measure(process.execPath, args, { cwd, env: { PATH, KUBECONFIG, HOME: home } });
  if (run.status !== 0 && !(expected && run.stdout)) {
    throw new Error(`update ended with ${run.status}: ${run.stderr}${run.stdout.slice(0, 2000)}`);
  }
  const report = JSON.parse(run.stdout);
  return { ...run, report, checked: report.images.length, requests: registry.requests };
}

export function runLockstep(namespace, options) {
  return update(['--cluster', '--allow-local-repositories', ...flagsFor(namespace)], options);
}

/** With that of its children that have ended. */
function cpuSecondsOf(pid) {
  const ticks = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 15);
  return ticks.reduce((sum, count) => sum + Number(count), 0) / 100;
}

/**
 * The peer at its fastest. `--once` would first check everything in a warm-up, one Application at a time, so this
 * stops it at the line that ends its first cycle. Events are off, since no flag lifts their limit of 5 a second.
 */
export async function runPeer(binary, namespace, { home = temporaryFolder(), cycles = 1 } = {}) {
  const flags = ['--interval=0', '--warmup-cache=false', '--max-concurrent-apps=100', '--disable-kube-events'];
  const alone = ['--leader-election=false', '--health-probe-bind-address=0', '--logformat=json'];
  const env = { PATH, KUBECONFIG, HOME: home, TMPDIR: home, ARGOCD_ASK_PASS_SOCK: join(home, 'ask-pass.sock') };
  registry.requests = [];
  const started = performance.now();
  const child = spawn(binary, ['run', ...flags, ...alone, ...flagsFor(namespace)], { env });
  const closed = once(child, 'close');
  const [log, results] = [[], []];
  const finished = new Promise((resolve) => {
    for (const stream of [child.stdout, child.stderr]) {
      createInterface(stream).on('line', (line) => {
        log.push(line);
        const result = /Processing results: .*images_considered=(\d+)/.exec(line);
        if (result && results.push(Number(result[1])) === cycles) resolve(true);
      });
    }
  });
  if ((await Promise.race([finished, closed])) !== true)
    throw new Error(`the peer ended:\n${log.slice(-20).join('\n')}`);
  const seconds = (performance.now() - started) / 1000;
  const [megabytes, cpuSeconds] = [megabytesOf(child.pid), cpuSecondsOf(child.pid)];
  child.kill();
  await closed;
  return { seconds, cpuSeconds, megabytes, log, checked: results.reduce((a, b) => a + b), requests: registry.requests };
}
