// Would admission refuse it? `check` and each engine's own command judge the same objects under the same policies:
//   test/lab/run --no-cluster node bench/same-policies.js [--kyverno KYVERNO] [--policy-tester TESTER] [--show]
import { parseArgs } from 'node:util';
import { tally } from './verdicts.js';

const PEERS = { kyverno: 'Kyverno', 'policy-tester': 'policy-controller' };
const { show, ...binaries } = parseArgs({
  options: { kyverno: { type: 'string' }, 'policy-tester': { type: 'string' }, show: { type: 'boolean' } },
}).values;
if (Object.keys(binaries).length === 0) throw new Error('give a binary as --kyverno or --policy-tester');

for (const [name, binary] of Object.entries(binaries)) {
  const { compare } = await import(`./same-policies/${name}.js`);
  const results = await compare(binary);
  tally(PEERS[name], results, { show });
  console.log(`${PEERS[name]} refused ${results.filter(({ theirs }) => theirs === 'refused').length} of them`);
}
