// `check` on Argo CD's HA manifest, v2.11.1: as an upgrade beside `kustomize build`, alone beside `kyverno apply`, and
// at ten times its size.
//   LOCKSTEP_ARGOCD_CASE=FOLDER test/lab/run --no-cluster node bench/check.js [--peer KYVERNO]
import assert from 'node:assert/strict';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { BIN, figure, measure, median, range, temporaryFolder } from './measure.js';
import { inProportion } from './proportion.js';

const ROUNDS = 15;
const { peer } = parseArgs({ options: { peer: { type: 'string' } } }).values;
const folder = process.env.LOCKSTEP_ARGOCD_CASE;
if (!folder)
  throw new Error("LOCKSTEP_ARGOCD_CASE must name the folder of Argo CD's manifests: see docs/development.md");
const [base, upgrade] = ['0', '1'].map((patch) => join(folder, `argocd-v2.11.${patch}-ha-install.yaml`));
const policyOf = (engine) => join(folder, `policy-${engine}.yaml`);

/** Each command is a program, its arguments, and what it must print. Prints and gives the medians of each. */
async function inTurn(title, commands, rounds = ROUNDS) {
  const runs = Object.values(commands).map(() => []);
  while (runs[0].length < rounds) {
    for (const [index, [program, args, expected]] of Object.values(commands).entries()) {
      const run = await measure(program, args);
      assert.match(run.stdout, expected, run.stderr);
      runs[index].push(run);
    }
  }
  return Object.keys(commands).map((name, index) => {
    const [seconds, megabytes] = ['seconds', 'megabytes'].map((key) => median(runs[index].map((run) => run[key])));
    figure(`${title}: ${name}, time`, seconds, 's');
    figure(`${title}: ${name}, memory`, megabytes, 'MB', name === 'Lockstep' && rounds === ROUNDS ? 150 : undefined);
    return { seconds, megabytes };
  });
}

function check(args, engine, expected) {
  return [process.execPath, [BIN, 'check', ...args, '--policy', policyOf(engine), '--offline'], expected];
}

const scratch = temporaryFolder();
copyFileSync(upgrade, join(scratch, 'install.yaml'));
writeFileSync(join(scratch, 'kustomization.yaml'), 'resources: [install.yaml]\n');
for (const engine of ['sigstore', 'kyverno', 'gatekeeper']) {
  const [ours, theirs] = await inTurn(`the upgrade, ${engine}`, {
    Lockstep: check([upgrade, '--base', base], engine, /split-upgrade/),
    'kustomize build': ['kustomize', ['build', scratch], /public\.ecr\.aws/],
  });
  figure(`the upgrade, ${engine}: share`, (100 * ours.seconds) / theirs.seconds, '%', 50);
}

if (peer) {
  const [ours, theirs] = await inTurn('one Kyverno policy', {
    Lockstep: check([upgrade], 'kyverno', /policy-denied/),
    'kyverno apply': [peer, ['apply', policyOf('kyverno'), '--resource', upgrade], /fail: [1-9]/],
  });
  figure("one Kyverno policy: Lockstep's time, to the peer's", ours.seconds / theirs.seconds, 'times', 1 / 3);
}

await inProportion('manifest', 1, 10, async (copies) => {
  const [file, text] = [join(scratch, `${copies}.yaml`), readFileSync(upgrade, 'utf8')];
  const renamed = range(copies).map((index) => text.replaceAll('argocd-', `argocd${index}-`));
  writeFileSync(file, renamed.join('---\n'));
  const title = `${(copies * (text.length / 1e6)).toFixed(1)} MB`;
  return (await inTurn(title, { Lockstep: check([file], 'kyverno', /policy-denied/) }, 5))[0];
});
