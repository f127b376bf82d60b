// Which workloads restart, and by what mark? Lockstep and Reloader get the same workloads, changes and flags:
//   test/lab/run --no-node node bench/same-reloader.js --peer RELOADER [--only SCENARIO] [--show all]
// It fails on a difference that docs/migrate-reloader.md does not list, and on a listed one that does not occur.
import { LOCKSTEP, readFlags } from './rotation/controllers.js';
import { SCENARIOS } from './same-reloader/cases.js';
import { defineKinds, play } from './same-reloader/play.js';
import { tally } from './verdicts.js';

const { peers, only, show } = readFlags({ only: '', show: 'faults' });
const chosen = Object.entries(SCENARIOS).filter(([name]) => name.includes(only));
if (peers.length !== 1 || chosen.length === 0) throw new Error('give one --peer, and to --only the name of a scenario');

await defineKinds();
const results = [];
for (const [name, scenario] of chosen) {
  const [ours, theirs] = [await play(LOCKSTEP, scenario), await play(peers[0], scenario)];
  for (const [index, { differs, ...one }] of scenario.cases.entries())
    results.push({ name: `${name}: ${JSON.stringify(one)}`, ours: ours[index], theirs: theirs[index], differs });
}
tally('Reloader', results, { show: show === 'all' });
console.log(`Reloader restarted ${results.filter(({ theirs }) => theirs !== 'nothing').length} of them`);
