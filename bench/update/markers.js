// Lockstep alone, on one values file with a marker for each service.
import assert from 'node:assert/strict';
import { figure, median, range } from '../measure.js';
import { NEW_TAG, repositories } from './fleet.js';
import { inProportion } from '../proportion.js';
import { registry } from '../lab/registry.js';
import { Remote } from '../lab/remote.js';
import { update } from './tools.js';

export async function markers({ size, scale, rounds }) {
  const names = await repositories(10);
  const entry = (index, tag) =>
    `service-${index}:\n  repository: ${registry.host}/${names[index % names.length]}\n  tag: ${tag} # lockstep: ~1\n`;
  const values = (count, tag) => range(count).reduce((text, index) => text + entry(index, tag), '');
  await inProportion('markers', size, scale, async (count) => {
    const runs = [];
    while (runs.length < rounds) {
      const remote = new Remote();
      remote.fill({ 'values.yaml': values(count, '1.0.0') });
      runs.push(await update([], { home: remote.home, cwd: remote.work }));
      assert.equal(remote.ask('show', 'main:values.yaml'), values(count, NEW_TAG));
    }
    const [seconds, cpu, megabytes] = ['seconds', 'cpuSeconds', 'megabytes'].map((key) =>
      median(runs.map((run) => run[key])),
    );
    figure(`${count} markers: time (median of ${rounds})`, seconds, 's');
    figure(`${count} markers: CPU`, cpu, 's');
    figure(`${count} markers: memory`, megabytes, 'MB');
    return { seconds, megabytes };
  });
}
