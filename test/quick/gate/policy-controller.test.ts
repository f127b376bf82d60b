import { expect, test } from 'vitest';
import {
  DIGEST,
  gateWith,
  imagePolicy,
  judge,
  judgeWith,
  namespace,
  pod,
  PUBLIC_KEY,
  STATIC_PASS,
  verdict,
} from '../../support/gate.js';
import { configMap, deployment, object } from '../../support/objects.js';

const FAIL = [{ static: { action: 'fail', message: 'retired' } }];
const KEY = [{ key: { data: PUBLIC_KEY } }];

test.each([
  ['index.docker.io/library/*', 'redis:7', 'admitted'],
  ['*', 'docker.io/redis', 'admitted'],
  ['*', 'team/app', 'error'],
  ['*/*', 'team/app', 'admitted'],
  ['docker.io/**', 'redis:7', 'error'],
  ['redis*', 'redis:7', 'error'],
  ['r.example/*', 'r.example/a/b:1', 'error'],
  ['r.example/**', 'r.example/a/b:1', 'admitted'],
  ['r.example/a/b', 'r.example/a/b:1', 'error'],
  ['r.example/a/b@*', 'r.example/a/b:1', 'admitted'],
  [`r.example/a@${DIGEST}`, `r.example/a:1@${DIGEST}`, 'admitted'],
  [`r.example/a@${DIGEST}`, 'r.example/a:1', 'unknown'],
])('the glob %s gives %s the verdict %s', async (glob, image, expected) => {
  expect(await verdict(imagePolicy(glob), image)).toBe(expected);
});

test('a glob with a tag can never match, and the fix gives one that does', async () => {
  const [finding, ...others] = await judge(imagePolicy('r.example/a/b:**'), 'r.example/a/b:v0.1');
  expect(others).toEqual([]);
  expect(finding).toMatchObject({ code: 'policy-denied', message: expect.stringContaining('r.example/a/b@sha256:…') });
  expect(finding.fix).toMatch(/policy\.yaml:7:\n- glob: "r\.example\/a\/b@\*"$/);
});

test('every matching policy must pass, through any one authority', async () => {
  expect(await verdict([imagePolicy('**'), imagePolicy('r.example/**', FAIL, { name: 'old' })], 'r.example/a')).toBe(
    'error',
  );
  expect(await verdict(imagePolicy('**', [...FAIL, ...KEY, ...STATIC_PASS]), 'r.example/a')).toBe('admitted');
  expect(await verdict(imagePolicy('**', [...FAIL, ...KEY]), 'r.example/a')).toBe('unknown');
  expect(await verdict(imagePolicy('**', FAIL, { mode: 'warn' }), 'r.example/a')).toBe('warning');
  expect(await verdict(imagePolicy('**', STATIC_PASS, { policy: { type: 'cue', data: 'x' } }), 'a')).toBe('unknown');
});

test.each([
  ['allow', 'admitted'],
  ['warn', 'warning'],
  ['deny', 'error'],
  ['Allow', 'error'],
])('no-match-policy %s gives %s', async (setting, expected) => {
  const config = configMap('config-policy-controller', { 'no-match-policy': setting });
  expect(await verdict([imagePolicy('r.example/**'), config], 'redis')).toBe(expected);
});

test('a key with the bundle format is refused however the image is signed', async () => {
  const findings = await judge(imagePolicy('**', [{ ...KEY[0], signatureFormat: 'bundle' }]), 'r.example/a:1');
  expect(findings).toMatchObject([
    { severity: 'error', message: expect.stringContaining('only with a keyless authority') },
  ]);
});

test.each([
  [{ key: { kms: 'awskms:///key' } }, 'KMS'],
  [{ key: { secretRef: { name: 'key' } } }, 'Secret cosign-system/key'],
  [{ keyless: { identities: [{ issuer: 'i', subject: 's' }], trustRootRef: 'own' } }, 'TrustRoot own'],
  [KEY[0], 'offline'],
])('an authority that cannot be tested says why: %j', async (authority, cause) => {
  expect(await judge(imagePolicy('**', [authority]), 'a')).toMatchObject([
    { code: 'policy-not-evaluated', message: expect.stringContaining(cause) },
  ]);
});

test('a policy for Deployments alone leaves their ReplicaSets with no policy', async () => {
  const match = [{ group: 'apps', version: 'v1', resource: 'deployments' }];
  expect(await judge(imagePolicy('**', STATIC_PASS, { match }), deployment('app', 'a'))).toMatchObject([
    { message: expect.stringMatching(/in a ReplicaSet.*The apply succeeds/) },
  ]);
});

test("a selector in match reads the object's own labels", async () => {
  const match = [{ version: '*', resource: 'pods', selector: { matchLabels: { tier: 'web' } } }];
  const policies = [imagePolicy('**'), imagePolicy('**', FAIL, { name: 'web', match })];
  expect(await verdict(policies, pod('a', { labels: { tier: 'web' } }))).toBe('error');
  expect(await verdict(policies, pod('a'))).toBe('admitted');
});

test('only namespaces that opted in are judged, and those taken to have are named once', async () => {
  const objects = [namespace('in', { 'policy.sigstore.dev/include': 'true' }), namespace('out')];
  const gate = await gateWith(imagePolicy('r.example/**'), { objects });
  const denied = async (name) => (await judgeWith(gate, pod('redis', { namespace: name }))).length;
  expect(await denied('in')).toBe(1);
  expect(gate.notes().map(({ code }) => code)).toEqual(['existence-not-checked']);
  expect([await denied('new'), await denied('new'), await denied(undefined)]).toEqual([1, 1, 1]);
  expect(gate.notes().slice(1)).toMatchObject([
    { code: 'namespace-assumed', severity: 'info', message: expect.stringMatching(/namespace new are.*no namespace/) },
  ]);
  expect(await verdict(imagePolicy('r.example/**'), 'redis', { objects, defaultNamespace: 'out' })).toBe('admitted');
});

test('the namespaces whose labels turn the engine off are named once', async () => {
  const objects = [namespace('b'), namespace('a', { 'policy.sigstore.dev/include': 'false' }), namespace('unused')];
  const gate = await gateWith(imagePolicy('r.example/**'), { objects });
  for (const name of ['b', 'a', 'b']) expect(await judgeWith(gate, pod('redis', { namespace: name }))).toEqual([]);
  expect(gate.notes().slice(1)).toMatchObject([
    { code: 'namespace-not-opted-in', severity: 'info', message: expect.stringContaining('namespaces a and b,') },
  ]);
});

test("the webhook's own selector replaces the usual one", async () => {
  const webhooks = [{ namespaceSelector: { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] } }];
  const webhook = object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'policy.sigstore.dev', {
    webhooks,
  });
  const objects = [namespace('plain'), namespace('skipped', { skip: 'yes' })];
  expect(await verdict(webhook, 'redis', { objects, defaultNamespace: 'plain' })).toBe('error');
  expect(await verdict(webhook, 'redis', { objects, defaultNamespace: 'skipped' })).toBe('admitted');
});

test('a glob that the controller would refuse is an error in the input', async () => {
  await expect(judge(imagePolicy('r.example/(a|b)'), 'a')).rejects.toThrow(/policy\.yaml:7: .*a glob has only/);
});
