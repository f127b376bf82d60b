// Which workloads restart, and by what mark? Lockstep and Reloader get the same workloads, changes and flags:
//   test/lab/run --no-node node bench/same-reloader.js --peer RELOADER [--only SCENARIO] [--show all]
// It fails on a difference that docs/migrate-reloader.md does not list, and on a listed one that does not occur.
import { readFileSync } from 'node:fs';
import { LOCKSTEP, readFlags } from './rotation/controllers.js';
import { SCENARIOS } from './same-reloader/cases.js';
import { defineKinds, play } from './same-reloader/play.js';

const { peers, only, show } = readFlags({ only: '', show: 'faults' });
const chosen = Object.entries(SCENARIOS).filter(([name]) => name.includes(only));
if (peers.length !== 1 || chosen.length === 0) throw new Error('give one --peer, and to --only the name of a scenario');
const manual = readFileSync(new URL('../docs/migrate-reloader.md', import.meta.url), 'utf8');

function verdictOn({ differs }, ours, theirs) {
  if (!differs) return ours === theirs ? 'same' : 'DIFFERENT';
  const expected = ours !== theirs && ours.startsWith(differs.lockstep) && theirs.startsWith(differs.reloader);
  if (!expected) return 'NOT AS LISTED';
  return manual.includes(`| ${differs.row} `) ? 'deliberate' : 'NOT IN THE MANUAL';
}

await defineKinds();
const counts = { cases: 0, same: 0, restarted: 0, deliberate: 0, faults: 0 };
for (const [name, scenario] of chosen) {
  const [ours, theirs] = [await play(LOCKSTEP, scenario), await play(peers[0], scenario)];
  console.log(`${name}: ${scenario.cases.length} cases`);
  for (const [index, one] of scenario.cases.entries()) {
    const verdict = verdictOn(one, ours[index], theirs[index]);
    const group = verdict in counts ? verdict : 'faults';
    counts.cases++;
    counts[group]++;
    if (group === 'same' && ours[index] !== 'nothing') counts.restarted++;
    if (group !== 'faults' && show !== 'all') continue;
    console.log(`  ${verdict}: ${JSON.stringify(one)}\n    Reloader: ${theirs[index]}; Lockstep: ${ours[index]}`);
  }
}
const { cases, same, restarted, deliberate, faults } = counts;
console.log(`${cases} cases: ${same} same (${restarted} of them restart), ${deliberate} deliberate, ${faults} faults`);
if (faults > 0) process.exitCode = 1;
