// The controller follows new tags and a changing Secret, while what it depends on fails. See docs/faults.md.
//   test/lab/run node bench/faults.js [--seed N] [--rounds N]
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { STEADY_FAULTS, SUDDEN_FAULTS } from './faults/faults.js';
import { World } from './faults/world.js';
import { seeded } from './measure.js';

const { seed, rounds } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, rounds: { type: 'string', default: '9' } },
}).values;
const [plan, details] = [seeded(seed), seeded(`${seed} details`)];
const flags = ['--interval=1s', '--quiet-period=200ms', '--lease-duration=6s', '--registry-timeout=2s'];
const world = new World({ pods: true, flags });
await world.create();

/** Each comes once before any comes again. */
function* dealt(names) {
  for (;;) yield* plan.shuffled(names);
}
const steadyFaults = dealt(Object.keys(STEADY_FAULTS));
const suddenFaults = dealt([...Array(5).fill('kill -9'), ...Array(3).fill(undefined), 'an API server restart']);

while (world.round < Number(rounds)) {
  const [steady, sudden] = [steadyFaults.next().value, suddenFaults.next().value];
  const [delay, started] = [plan.below(3000), Date.now()];
  const fault = await STEADY_FAULTS[steady](world, details);
  await world.change();
  await Promise.all([
    world.until(`${steady} has struck`, fault.struck).then(fault.end),
    sleep(delay).then(() => SUDDEN_FAULTS[sudden]?.(world)),
  ]);
  await world.settle();
  const seconds = Math.round((Date.now() - started) / 1000);
  console.log(
    `round ${world.round}: ${steady}${sudden ? `, and ${sudden} after ${delay} ms` : ''}: right after ${seconds} s`,
  );
}

// A last round without a fault would show a restart that an earlier one still owes.
await world.until('the controller is ready', () => world.isReady());
await world.change();
await world.settle();
assert.ok(world.claims > 0, 'no update was announced');
assert.equal(await world.stop('SIGTERM'), 0);
await world.remote.vanish();
console.log(`nothing lost in ${rounds} rounds with seed ${seed}`);
