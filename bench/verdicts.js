// Tallies two tools' answers to the same cases.
import { readFileSync } from 'node:fs';

/**
 * Each result has `name`, `ours`, `theirs` and, for a deliberate difference, `differs`: a `page` of the manual, words
 * that it `says`, and what each answer must then hold. Any other difference fails, and so does one that does not occur.
 */
export function tally(peer, results, { show = false } = {}) {
  const counts = { same: 0, deliberate: 0, faults: 0 };
  for (const result of results) {
    const verdict = verdictOn(result);
    counts[verdict in counts ? verdict : 'faults']++;
    if (show || !(verdict in counts))
      console.log(`${verdict}: ${result.name}\n  ${peer}: ${result.theirs}\n  Lockstep: ${result.ours}`);
  }
  const { same, deliberate, faults } = counts;
  const answers = new Set(results.map(({ theirs }) => theirs)).size;
  console.log(`${peer}: ${results.length} cases, ${same} same, ${deliberate} deliberate, ${faults} faults`);
  if (faults > 0 || answers < 2) process.exitCode = 1;
}

function verdictOn({ ours, theirs, differs }) {
  if (!differs) return ours === theirs ? 'same' : 'DIFFERENT';
  if (ours === theirs || !ours.includes(differs.ours) || !theirs.includes(differs.theirs)) return 'NOT AS LISTED';
  const manual = readFileSync(new URL(`../docs/${differs.page}.md`, import.meta.url), 'utf8');
  return manual.replace(/\s+/g, ' ').includes(differs.says) ? 'deliberate' : 'NOT IN THE MANUAL';
}
