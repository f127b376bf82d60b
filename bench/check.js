// Checks Argo CD's HA upgrade from v2.11.0 to v2.11.1, in turn with `kustomize build` of the newer file.
//
//   LOCKSTEP_ARGOCD_CASE=FOLDER test/lab/run --no-cluster node bench/check.js
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, figure, measure, median, temporaryFolder } from './measure.js';

const ROUNDS = 15;
const folder = process.env.LOCKSTEP_ARGOCD_CASE;
if (!folder)
  throw new Error("LOCKSTEP_ARGOCD_CASE must name the folder of Argo CD's manifests: see docs/development.md");
const [base, upgrade] = ['0', '1'].map((patch) => join(folder, `argocd-v2.11.${patch}-ha-install.yaml`));

const overlay = temporaryFolder();
copyFileSync(upgrade, join(overlay, 'install.yaml'));
writeFileSync(join(overlay, 'kustomization.yaml'), 'resources: [install.yaml]\n');

for (const engine of ['sigstore', 'kyverno', 'gatekeeper']) {
  const args = [BIN, 'check', upgrade, '--base', base, '--policy', join(folder, `policy-${engine}.yaml`), '--offline'];
  const [ours, theirs] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    ours.push(await measure(process.execPath, args));
    theirs.push(await measure('kustomize', ['build', overlay]));
    if (!ours.at(-1).stdout.includes('split-upgrade') || theirs.at(-1).status !== 0)
      throw new Error('a run gave a wrong result');
  }
  const [check, build] = [ours, theirs].map((runs) => median(runs.map(({ seconds }) => seconds)));
  figure(`${engine}: check`, check, 's');
  figure(`${engine}: kustomize build`, build, 's');
  figure(`${engine}: share`, (100 * check) / build, '%', 50);
  figure(`${engine}: peak memory`, Math.max(...ours.map(({ megabytes }) => megabytes)), 'MB', 150);
}
