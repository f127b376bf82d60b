// One controller for many cycles. Each has three new tags, a push and three restarts, and every tenth has a fault.
//   test/lab/run --no-node node bench/soak.js [--cycles 1000] [--seed N]
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { STEADY_FAULTS } from './faults/faults.js';
import { World } from './faults/world.js';
import { figure, median, megabytesOf, seeded } from './measure.js';

const { seed, cycles } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, cycles: { type: 'string', default: '1000' } },
}).values;
const [plan, details] = [seeded(seed), seeded(`${seed} details`)];
const world = new World({ pods: false, flags: ['--interval=300ms', '--quiet-period=0s', '--registry-timeout=1s'] });
await world.create();

const { pid } = world.controller;
const numberFrom = (command) => Number(execFileSync('sh', ['-c', command], { encoding: 'utf8' }).split('\t')[0]);
const GAUGES = {
  memory: { unit: 'MB', slack: 15, read: () => megabytesOf(pid, 'VmRSS') },
  'open files': { unit: 'files', slack: 5, read: () => readdirSync(`/proc/${pid}/fd`).length },
  'child processes': {
    unit: 'processes',
    slack: 1,
    read: () => numberFrom(`cat /proc/${pid}/task/*/children | wc -w`),
  },
  'temporary folders': { unit: 'folders', slack: 1, read: () => readdirSync(world.disk).length },
  // The clone holds the history, which grows.
  disk: { unit: 'MB', slack: 10, read: () => numberFrom(`du -sk ${world.disk} 2>/dev/null || true`) / 1024 },
};
const samples = [];
while (world.round < Number(cycles)) {
  const name = world.round % 10 === 0 ? plan.oneOf(Object.keys(STEADY_FAULTS)) : undefined;
  const fault = await STEADY_FAULTS[name]?.(world, details);
  await world.change();
  if (fault) await world.until(`${name} has struck`, fault.struck).then(fault.end);
  await world.settle();
  samples.push(Object.values(GAUGES).map(({ read }) => read()));
  if (world.round % 100 === 0) console.log(`cycle ${world.round}: ${samples.at(-1).map(Math.round).join(', ')}`);
}
await world.stop('SIGTERM');
await world.remote.vanish();

// The first tenth warms up.
const tenth = Math.floor(samples.length / 10);
for (const [index, [name, { unit, slack }]] of Object.entries(GAUGES).entries()) {
  const [early, late] = [samples.slice(tenth, 2 * tenth), samples.slice(-tenth)].map((part) =>
    median(part.map((one) => one[index])),
  );
  figure(`${name}, second tenth`, early, unit);
  figure(`${name}, last tenth`, late, unit, Math.ceil(early) + slack);
}
