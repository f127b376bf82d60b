// Lockstep and the peer in turn, on the same Applications in the API server.
import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import { figure, median, range, temporaryFolder } from '../measure.js';
import { imageUpdater, install } from '../lab/argo.js';
import { fleet, NEW_TAG, repositories, SERVICES_FOR_EACH_REPOSITORY } from './fleet.js';
import { inProportion } from '../proportion.js';
import { pushImage, registry } from '../lab/registry.js';
import { kustomize } from './services.js';
import { runLockstep, runPeer } from './tools.js';

const DELAYS = [0, 30];
const BUILDS = 700;

/** `run` takes a function that runs one tool, and gives its result, verified. Gives each tool's medians. */
async function inTurn(name, namespace, { peer, rounds, peerRounds = rounds, home }, run) {
  const tools = [{ tool: 'Lockstep', count: rounds, start: () => runLockstep(namespace, { home }), runs: [] }];
  if (peer) tools.push({ tool: 'peer', count: peerRounds, start: () => runPeer(peer, namespace), runs: [] });
  for (const round of range(Math.max(rounds, peerRounds))) {
    for (const { count, start, runs } of tools) if (round < count) runs.push(await run(start));
  }
  return tools.map(({ tool, runs }) => {
    const of = (read) => median(runs.map(read));
    const [seconds, megabytes] = [of((one) => one.seconds), of((one) => one.megabytes)];
    const requests = of((one) => one.requests.length);
    figure(`${name}: ${tool}, time (median of ${runs.length})`, seconds, 's');
    figure(
      `${name}: ${tool}, CPU`,
      of((one) => one.cpuSeconds),
      's',
    );
    figure(`${name}: ${tool}, memory`, megabytes, 'MB');
    console.log(`${name}: ${tool}, ${requests} registry requests, ${of((one) => one.pushes)} pushes`);
    return { seconds, megabytes, requests };
  });
}

function compare(name, [ours, theirs], field, times) {
  if (!theirs) return;
  figure(`${name}: the peer's ${field}, to Lockstep's`, theirs[field] / ours[field], 'times');
  figure(`${name}: Lockstep's ${field}, to the peer's`, ours[field] / theirs[field], 'times', 1 / times);
}

async function forEachDelay(name, work) {
  for (registry.delay of DELAYS) await work(`${name}, ${registry.delay} ms`);
  registry.delay = 0;
}

async function deploy(namespace, { remote, applications }) {
  const all = imageUpdater('all', { applicationRefs: [{ namePattern: '*', useAnnotations: true }] });
  const argo = await install(namespace, [...applications, all]);
  /** Runs a tool on the repository as it first was, and requires that it moves every Application to the tag. */
  const moving = (tag) => async (start) => {
    remote.reset();
    const run = await start();
    assert.equal(remote.changedTo(tag), applications.length, run.log?.slice(-10).join('\n'));
    return { ...run, pushes: remote.pushes };
  };
  return { ...argo, remote, moving };
}

async function deployFleet(namespace, size) {
  return deploy(namespace, fleet(size, await repositories(size / SERVICES_FOR_EACH_REPOSITORY), kustomize));
}

export async function cluster({ size, peer, rounds, slowRounds }) {
  const argo = await deployFleet('fleet', size);
  await forEachDelay('all new', async (name) => {
    const medians = await inTurn(name, 'fleet', { peer, rounds, peerRounds: slowRounds }, argo.moving(NEW_TAG));
    compare(name, medians, 'seconds', 20);
  });

  // As Argo CD would after its sync. Until then the peer clones the repository again for each Application.
  await pLimit(8).map(await argo.applications(), ({ metadata, status }) => {
    const images = status.summary.images.map((image) => image.replace(/1\.0\.0$/, NEW_TAG));
    return argo.patch(metadata.name, { status: { summary: { images } } });
  });
  const idle = async (start) => {
    const before = argo.remote.pushes;
    const run = await start();
    assert.deepEqual([run.checked, argo.remote.pushes], [size, before]);
    return { ...run, pushes: 0 };
  };
  await forEachDelay('nothing new', async (name) => {
    compare(name, await inTurn(name, 'fleet', { peer, rounds }, idle), 'requests', 10);
  });
}

/** The peer keeps what it has read in memory. Lockstep keeps it in its cache folder, which outlasts a restart. */
export async function restart({ peer, rounds }) {
  const tags = ['1.0.0', ...range(BUILDS - 1).map((index) => `main-${index + 1}`)];
  await pLimit(8).map(tags, (tag, index) => pushImage('bench/builds', tag, index + 1));
  const argo = await deploy('builds', fleet(1, ['bench/builds'], kustomize, { strategy: 'newest-build' }));
  await forEachDelay('newest-build', async (name) => {
    const [home, run] = [temporaryFolder(), argo.moving(tags.at(-1))];
    await inTurn(`${name}, empty cache`, 'builds', { rounds: 1, home }, run);
    const again = `${name}, after a restart`;
    compare(again, await inTurn(again, 'builds', { peer, rounds, home }, run), 'requests', 100);
  });
}

export function applications({ size, scale, rounds }) {
  return inProportion('Applications', size, scale, async (count) => {
    const argo = await deployFleet(`scale-${count}`, count);
    return (await inTurn(`${count} Applications`, `scale-${count}`, { rounds }, argo.moving(NEW_TAG)))[0];
  });
}
