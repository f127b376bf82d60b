// `update` beside argocd-image-updater, on the lab's registry and API server:
//   test/lab/run --no-node node bench/update.js [--peer BINARY] [--rounds N] [--scale N] [--size N] [PART...]
//
//   folder   500 Applications in a checkout, Kustomize and Helm: Lockstep alone. It also runs with --no-cluster
//   cluster  500 live Applications on 50 repositories of 200 tags, all with a new tag, and then with nothing new
//   restart  newest-build over 700 tags, after a restart
//
// With --scale, these run instead, on Lockstep alone, at the plain size and at N times that:
//
//   applications  the live Applications, all with a new tag
//   markers       500 markers in one document. It also runs with --no-cluster
//
// The peer takes minutes to push 500 commits, so it does that once, or as often as --slow-rounds says.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';

const PLAIN = { folder: 'folder', cluster: 'live', restart: 'live' };
const SCALED = { applications: 'live', markers: 'markers' };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    peer: { type: 'string' },
    rounds: { type: 'string', default: '3' },
    'slow-rounds': { type: 'string', default: '1' },
    scale: { type: 'string', default: '1' },
    size: { type: 'string', default: '500' },
  },
});
const options = {
  peer: values.peer && resolve(values.peer),
  rounds: Number(values.rounds),
  slowRounds: Number(values['slow-rounds']),
  scale: Number(values.scale),
  size: Number(values.size),
};
const parts = options.scale > 1 ? SCALED : PLAIN;

for (const part of positionals.length > 0 ? positionals : Object.keys(parts)) {
  if (!parts[part]) throw new Error(`${part} is not one of ${Object.keys(parts).join(', ')}`);
  await (await import(`./update/${parts[part]}.js`))[part](options);
}
