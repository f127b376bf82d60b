import { expect, test } from 'vitest';
import { constraint, DIGEST, judge, namespace, verdict } from '../../support/gate.js';
import { deployment, object } from '../../support/objects.js';

const approved = (spec) => constraint('K8sAllowedRepos', { repos: ['r.example/'] }, spec);
const redis = deployment('app', 'redis:7', { namespace: 'shop' });
const objects = [namespace('shop', { env: 'prod' })];

test.each([
  ['K8sAllowedRepos', { repos: ['r.example'] }, 'r.example.other.example/a', 'admitted'],
  ['K8sAllowedRepos', { repos: ['docker.io/'] }, 'redis', 'error'],
  ['K8sAllowedReposv2', { allowedImages: ['redis'] }, 'redis:7', 'error'],
  ['K8sAllowedReposv2', { allowedImages: ['redis:*'] }, 'redis:7', 'admitted'],
  ['K8sAllowedReposv2', { allowedImages: ['*/a'] }, 'r.example/a', 'error'],
  ['K8sDisallowedRepos', { repos: ['old.example/'] }, 'old.example/a', 'error'],
  ['K8sDisallowedRepos', { repos: ['old.example/'] }, 'r.example/a', 'admitted'],
  ['K8sDisallowedTags', { tags: ['latest'] }, 'r.example:5000/a', 'error'],
  ['K8sDisallowedTags', { tags: ['latest'], exemptImages: ['a*'] }, 'a:latest', 'admitted'],
  ['K8sImageDigests', {}, 'a:1', 'error'],
  ['K8sImageDigests', {}, `a@${DIGEST}`, 'admitted'],
  ['K8sRequiredLabels', { labels: ['team'] }, 'a', 'admitted'],
  ['HouseRule', {}, 'a', 'unknown'],
])('%s %j gives %s the verdict %s', async (kind, parameters, image, expected) => {
  expect(await verdict(constraint(kind, parameters), image)).toBe(expected);
});

test('a Deployment is accepted and its pods refused; the fix admits just that repository', async () => {
  const [{ message, fix }] = await judge(approved(), redis);
  expect(message).toContain('The apply succeeds');
  expect(fix).toMatch(/policy\.yaml:8:\n- "redis:"$/);
});

test.each([
  [{ kinds: [{ apiGroups: ['apps'], kinds: ['Deployment'] }] }, 'admitted'],
  [{ kinds: [{ apiGroups: ['*'], kinds: ['Pod'] }] }, 'error'],
  [{ namespaces: ['*op'] }, 'error'],
  [{ namespaces: ['bank'] }, 'admitted'],
  [{ excludedNamespaces: ['sh*'] }, 'admitted'],
  [{ labelSelector: { matchLabels: { app: 'db' } } }, 'admitted'],
  [{ namespaceSelector: { matchLabels: { env: 'prod' } } }, 'error'],
  [{ namespaceSelector: { matchLabels: { env: 'dev' } } }, 'admitted'],
  [{ name: 'app-*' }, 'error'],
  [{ name: 'app' }, 'admitted'],
  [{ scope: 'Cluster' }, 'admitted'],
  [{ source: 'Generated' }, 'unknown'],
])('the match %j gives %s', async (match, expected) => {
  expect(await verdict(approved({ match }), redis, { objects })).toBe(expected);
});

test.each([
  ['dryrun', undefined, 'warning'],
  ['warn', undefined, 'warning'],
  ['scoped', 'audit.gatekeeper.sh', 'warning'],
  ['scoped', 'validation.gatekeeper.sh', 'error'],
])('the action %s at %s gives %s', async (enforcementAction, name, expected) => {
  const scopedEnforcementActions = [{ action: 'deny', enforcementPoints: [{ name }] }];
  expect(await verdict(approved({ enforcementAction, scopedEnforcementActions }), redis)).toBe(expected);
});

test('a namespace is exempt by its label or by the Config', async () => {
  const match = [{ excludedNamespaces: ['shop'], processes: ['webhook'] }];
  const config = object('config.gatekeeper.sh/v1alpha1', 'Config', 'config', { spec: { match } });
  expect(await verdict([approved(), config], redis)).toBe('admitted');
  expect(
    await verdict(approved(), redis, { objects: [namespace('shop', { 'admission.gatekeeper.sh/ignore': 'x' })] }),
  ).toBe('admitted');
});

test('an unknown kind is passed over only if its template reads no image', async () => {
  const withRego = (rego) => [
    constraint('HouseRule', {}),
    object('templates.gatekeeper.sh/v1', 'ConstraintTemplate', 'houserule', {
      spec: { crd: { spec: { names: { kind: 'HouseRule' } } }, targets: [{ rego }] },
    }),
  ];
  expect([await verdict(withRego('c.image'), redis), await verdict(withRego('c.name'), redis)]).toEqual([
    'unknown',
    'admitted',
  ]);
});

test('a mutator of images leaves the verdict open', async () => {
  const spec = { applyTo: [{ kinds: ['Pod'] }], parameters: { assignDomain: 'r.example' } };
  expect(
    await verdict([approved(), object('mutations.gatekeeper.sh/v1alpha1', 'AssignImage', 'mirror', { spec })], redis),
  ).toBe('unknown');
});
