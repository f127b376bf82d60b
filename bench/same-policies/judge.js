// Lockstep's side of the comparison, and the signed images that both sides judge.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { pushImage } from '../lab/registry.js';
import { BIN, measure, temporaryFolder } from '../measure.js';

export const HOST = 'localhost:5000';
const folder = temporaryFolder();
let files = 0;

export function fileWith(objects) {
  const path = join(folder, `${files++}.yaml`);
  writeFileSync(path, objects.map((one) => dump(one, { noRefs: true, skipInvalid: true })).join('---\n'));
  return path;
}

export const pod = (name, spec, metadata) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, namespace: 'shop', ...metadata },
  spec: typeof spec === 'string' ? { containers: [{ name: 'app', image: spec }] } : spec,
});

/** For each object, `refused`, `warned`, `admitted` or `unknown`. */
export async function verdictsOf(policy, objects, flags) {
  const args = [BIN, 'check', fileWith(objects), '--policy', policy, '--output=json', ...flags];
  const { stdout, stderr } = await measure(process.execPath, args);
  if (!stdout) throw new Error(stderr);
  const findings = JSON.parse(stdout).findings.filter(({ code }) => code.startsWith('policy-'));
  return objects.map(({ metadata }) => {
    const has = (level) =>
      findings.some(({ subject, severity }) => subject.name === metadata.name && severity === level);
    return has('error') ? 'refused' : has('unknown') ? 'unknown' : has('warning') ? 'warned' : 'admitted';
  });
}

function keyPair() {
  const cwd = temporaryFolder();
  const cosign = (...args) =>
    execFileSync('cosign', args, { cwd, env: { ...process.env, HOME: cwd, COSIGN_PASSWORD: '' }, stdio: 'pipe' });
  cosign('generate-key-pair');
  writeFileSync(join(cwd, 'predicate.json'), '{"passed": true}');
  const offline = ['--yes', '--key=cosign.key', '--use-signing-config=false', '--tlog-upload=false'];
  return {
    pem: readFileSync(join(cwd, 'cosign.pub'), 'utf8'),
    sign: (image, ...more) => cosign('sign', ...offline, '--new-bundle-format=false', ...more, image),
    attest: (image) => cosign('attest', ...offline, '--new-bundle-format=false', '--predicate=predicate.json', image),
  };
}

const [ours, other] = [keyPair(), keyPair()];
export const KEYS = [ours.pem, other.pem];
const SIGNINGS = {
  unsigned: () => undefined,
  signed: (image) => ours.sign(image),
  other: (image) => other.sign(image),
  both: (image) => [ours.sign(image), other.sign(image)],
  annotated: (image) => ours.sign(image, '-a', 'env=prod'),
  attested: (image) => ours.attest(image),
  bundled: (image) => ours.sign(image, '--new-bundle-format=true'),
};

/** Each is `REPOSITORY:1@DIGEST`, and its repository tells how it was signed. */
export const SIGNED = [];
for (const [name, sign] of Object.entries(SIGNINGS)) {
  const digest = await pushImage(`signing/${name}`, '1', 1);
  sign(`${HOST}/signing/${name}@${digest}`);
  SIGNED.push(`${HOST}/signing/${name}:1@${digest}`);
}
