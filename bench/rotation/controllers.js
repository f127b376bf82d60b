// Starts Lockstep's controller or Reloader, under an account whose requests the API server counts.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { BIN, figure, median, megabytesOf, temporaryFolder } from '../measure.js';
import { call, count, create, get, kubeconfig, until } from '../lab/cluster.js';

const ACCOUNT = 'measured';
const FLOW_SCHEMA = { apiVersion: 'flowcontrol.apiserver.k8s.io/v1', kind: 'FlowSchema' };
const KUBECONFIG = join(temporaryFolder(), 'kubeconfig');
const TICKS_A_SECOND = 100;
let starts = 0;

export const LOCKSTEP = { name: 'lockstep' };

/** `--peer` may be given more than once. `defaults` names the other flags. */
export function readFlags(defaults = {}) {
  const options = Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: 'string' }]));
  const { peer = [], ...given } = parseArgs({
    options: { ...options, peer: { type: 'string', multiple: true } },
  }).values;
  const peers = peer.map((binary) => ({ name: basename(binary), binary }));
  const values = Object.entries(defaults).map(([name, value]) => [name, value.constructor(given[name] ?? value)]);
  return { ...Object.fromEntries(values), peers, contenders: [LOCKSTEP, ...peers] };
}

/** Its flow schema exempts it from the API server's own limits, and gives it a counter. */
async function createAccount() {
  const kubectl = (...args) => execFileSync('kubectl', args, { encoding: 'utf8' }).trim();
  kubectl('create', 'serviceaccount', ACCOUNT);
  kubectl(
    'create',
    'clusterrolebinding',
    ACCOUNT,
    '--clusterrole=cluster-admin',
    `--serviceaccount=default:${ACCOUNT}`,
  );
  const rule = {
    subjects: [{ kind: 'ServiceAccount', serviceAccount: { namespace: 'default', name: ACCOUNT } }],
    resourceRules: [{ verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true }],
    nonResourceRules: [{ verbs: ['*'], nonResourceURLs: ['*'] }],
  };
  const spec = { matchingPrecedence: 2, priorityLevelConfiguration: { name: 'exempt' }, rules: [rule] };
  await create({ ...FLOW_SCHEMA, metadata: { name: ACCOUNT }, spec });
  await until('the flow schema is in force', async () => {
    const { status } = await get(`/apis/${FLOW_SCHEMA.apiVersion}/flowschemas/${ACCOUNT}`);
    return status.conditions;
  });
  const users = [{ ...kubeconfig.users[0], user: { token: kubectl('create', 'token', ACCOUNT, '--duration=24h') } }];
  writeFileSync(KUBECONFIG, JSON.stringify({ ...kubeconfig, users }));
}
await createAccount();

/** The sum of the series that begin with this pattern. */
export function total(metrics, series) {
  const lines = metrics.matchAll(new RegExp(`^${series}.* (\\S+)$`, 'gm'));
  return [...lines].reduce((sum, [, value]) => sum + Number(value), 0);
}

async function requestsSoFar() {
  const series = `apiserver_flowcontrol_dispatched_requests_total\\{flow_schema="${ACCOUNT}"`;
  return total(await call('GET', '/metrics'), series);
}

/** Both listen on this port. */
async function served(path) {
  const response = await fetch(`http://127.0.0.1:9090${path}`).catch(() => undefined);
  const body = await response?.text();
  return response?.ok ? body : '';
}

/**
 * Resolves once the controller has seen every source. `flags` are for both, `own` only for Lockstep, which begins a new
 * record at each start. `sources` is how many Secrets and ConfigMaps the flags let it see, if that is not all.
 */
export async function start({ name, binary }, { flags = [], own = [], sources, mayEnd } = {}) {
  sources ??= (await count('/api/v1/secrets')) + (await count('/api/v1/configmaps'));
  const requestsBefore = await requestsSoFar();
  const lockstep = [process.execPath, BIN, 'controller', `--leader-election-id=run-${starts++}`, ...own];
  const [program, ...args] = binary ? [binary] : lockstep;
  const started = performance.now();
  const env = { ...process.env, KUBECONFIG };
  const child = spawn(program, [...args, ...flags], { env, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (log += text));
  const closed = once(child, 'close');
  const ended = () => {
    throw new Error(`${name} has ended:\n${log.slice(-2000)}`);
  };
  if (!mayEnd) child.on('close', ended);

  const added = async () => total(await served('/metrics'), 'reloader_events_received_total\\{event_type="add"');
  await until(`${name} has synced`, async () => (binary ? (await added()) >= sources : served('/readyz')), 100);
  return {
    secondsToSync: (performance.now() - started) / 1000,
    hasEnded: () => child.exitCode !== null,
    metrics: () => served('/metrics'),
    requests: async () => (await requestsSoFar()) - requestsBefore,
    megabytes: () => megabytesOf(child.pid),
    cpuSeconds() {
      const [user, system] = readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
      return (Number(user) + Number(system)) / TICKS_A_SECOND;
    },
    async stop() {
      child.off('close', ended).kill();
      await closed;
    },
  };
}

/** Runs the contenders in turn, and prints and gives the medians of what `run` measures. `units` names those. */
export async function inTurn(contenders, rounds, units, run) {
  const results = new Map(contenders.map((contender) => [contender, []]));
  for (let turn = 0; turn < rounds * contenders.length; turn++) {
    const contender = contenders[turn % contenders.length];
    results.get(contender).push(await run(contender, turn));
  }
  const medians = new Map(contenders.map((contender) => [contender, {}]));
  for (const [contender, all] of results) {
    for (const [key, [label, unit]] of Object.entries(units)) {
      medians.get(contender)[key] = median(all.map((one) => one[key]));
      figure(`${contender.name}, ${label}`, medians.get(contender)[key], unit);
    }
  }
  return medians;
}
