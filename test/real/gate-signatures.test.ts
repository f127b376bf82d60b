import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { lockstepJson, tool } from '../support/cli.js';
import { cosignKey } from '../support/cosign.js';
import { scratch } from '../support/files.js';
import { imagePolicy, imageValidatingPolicy, judge, keyEntry, verifyingPolicy } from '../support/gate.js';
import { pushImage } from '../support/images.js';
import { deployment } from '../support/objects.js';
import { registryClient } from '../support/registry-client.js';
import { newKey } from '../support/signing.js';

const repository = `localhost:5000/gate-${randomBytes(4).toString('hex')}`;
const [key, tagged, , copied, bundled] = await Promise.all([
  cosignKey(),
  ...['tagged', 'unsigned', 'copied', 'bundled'].map((tag) => pushImage(`${repository}:${tag}`)),
]);
await Promise.all([key.sign(`${repository}@${tagged}`, { format: 'sig-tag' }), key.sign(`${repository}@${bundled}`)]);
const signatureOf = (digest) => `${repository}:${digest.replace(':', '-')}.sig`;
await tool('crane', ['copy', signatureOf(tagged), signatureOf(copied)]);

const findings = (policy, tag) => judge(policy, `${repository}:${tag}`, { registry: registryClient() });
const refusal = (cause) => [{ code: 'policy-denied', severity: 'error', message: expect.stringContaining(cause) }];

test.each([
  [
    'policy-controller',
    (pem) => imagePolicy('localhost:5000/**', [{ key: { data: pem } }]),
    refusal('format does not match'),
  ],
  ['verifyImages', (pem) => verifyingPolicy(keyEntry(pem)), refusal('format does not match')],
  ['ImageValidatingPolicy', (pem) => imageValidatingPolicy([pem]), []],
])("%s judges the real cosign's signatures", async (_, policy, forBundle) => {
  expect(await findings(policy(key.pem), 'tagged')).toEqual([]);
  expect(await findings(policy(key.pem), 'bundled')).toMatchObject(forBundle);
  expect(await findings(policy(newKey().pem), 'tagged')).toMatchObject(refusal('no signature is acceptable'));
  expect(await findings(policy(key.pem), 'unsigned')).toMatchObject(refusal('has no signature'));
  expect(await findings(policy(key.pem), 'copied')).toMatchObject(refusal('another digest'));
  expect(await findings(policy(key.pem), 'taged')).toMatchObject([
    { code: 'image-missing', fix: expect.stringContaining('Did you mean tagged') },
  ]);
});

test("SigstoreBundle takes the real cosign's bundle, and no other key's", async () => {
  const policy = (pem) => verifyingPolicy(keyEntry(pem), { type: 'SigstoreBundle' });
  // Whether the fallback tag names the bundle's type, and so whether there is a warning, depends on cosign's release.
  expect((await findings(policy(key.pem), 'bundled')).filter(({ severity }) => severity !== 'warning')).toEqual([]);
  expect(await findings(policy(newKey().pem), 'bundled')).toMatchObject(refusal('no signature is acceptable'));
});

test.each([
  ['tagged', 'its key', 0, []],
  ['bundled', 'its key', 0, []],
  ['tagged', 'another key', 1, ['policy-denied']],
  ['bundled', 'another key', 1, ['policy-denied']],
  ['unsigned', 'its key', 1, ['policy-denied']],
  ['copied', 'its key', 1, ['policy-denied']],
  ['absent', 'its key', 1, ['image-missing']],
])('the command, for the %s image and %s, ends with %i', async (tag, signer, status, codes) => {
  const cwd = scratch({
    'app.yaml': deployment('app', `${repository}:${tag}`),
    'policy.yaml': imageValidatingPolicy([signer === 'its key' ? key.pem : newKey().pem]),
  });
  expect(await lockstepJson(['check', 'app.yaml', '--policy', 'policy.yaml'], { cwd })).toMatchObject({
    status,
    codes: [...codes, 'namespace-assumed'],
  });
});
