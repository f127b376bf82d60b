// Lockstep alone, on Applications that are files in a checkout.
import { figure, range } from '../measure.js';
import { fleet, NEW_TAG, repositories, SERVICES_FOR_EACH_REPOSITORY } from './fleet.js';
import { pushImage } from '../lab/registry.js';
import { helm, kustomize } from './services.js';
import { update } from './tools.js';

const updateIn = ({ home, work }) => update([], { home, cwd: work });

export async function folder({ size }) {
  const names = await repositories(size / SERVICES_FOR_EACH_REPOSITORY);
  for (const [name, kind] of Object.entries({ 'folder, Kustomize': kustomize, 'folder, Helm': helm })) {
    const { remote } = fleet(size, names, kind, { inGit: true });
    const first = await updateIn(remote);
    figure(`${name}: time`, first.seconds, 's', 10);
    figure(`${name}: CPU`, first.cpuSeconds, 's');
    figure(`${name}: memory`, first.megabytes, 'MB', 200);
    figure(`${name}: not updated on the remote`, size - remote.changedTo(NEW_TAG), 'Applications', 0);
    const idle = await updateIn(remote);
    figure(`${name}, idle: time`, idle.seconds, 's');
    figure(`${name}, idle: CPU`, idle.cpuSeconds, 's');
    figure(`${name}, idle: changes`, idle.report.changes.length, 'in all', 0);
    figure(`${name}, idle: registry`, idle.requests.length / names.length, 'requests for each repository', 1.1);
    figure(`${name}, both runs: pushes`, remote.pushes, 'pushes', 1);
  }
  await builds(size, names.length);
}

async function builds(size, count) {
  const tags = ['1.0.0', '1.0.1', '1.1.0', '2.0.0'];
  const names = range(count).map((index) => `bench/built-${index}`);
  for (const name of names) await Promise.all(tags.map((tag, day) => pushImage(name, tag, day + 1)));
  const { remote } = fleet(size, names, kustomize, { inGit: true, strategy: 'newest-build' });
  const runs = [await updateIn(remote), await updateIn(remote)];
  const reads = runs.flatMap((run) => run.requests.filter((line) => /^GET .*\/blobs\//.test(line)));
  const name = 'folder, newest-build';
  figure(`${name}: not updated on the remote`, size - remote.changedTo('2.0.0'), 'Applications', 0);
  figure(`${name}, two runs: metadata`, reads.length / (count * tags.length), 'reads for each digest', 1);
  // Beside the list of tags, it asks where some of them point, since a tag can be pushed again.
  figure(`${name}, idle: registry`, runs[1].requests.length / count, 'requests for each repository');
}
