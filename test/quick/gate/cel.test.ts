import { expect, test } from 'vitest';
import { judge, pod, podRules, PUBLIC_KEY, verdict } from '../../support/gate.js';
import { configMap, deployment, object } from '../../support/objects.js';

const KUBERNETES = 'admissionregistration.k8s.io/v1';
const APPROVED = "object.spec.containers.all(c, c.image.startsWith('r.example/'))";
const specOf = (expression, spec) => ({
  spec: { matchConstraints: podRules(), validations: [{ expression }], ...spec },
});
const kubernetes = (expression, spec, binding) => [
  object(KUBERNETES, 'ValidatingAdmissionPolicy', 'images', specOf(expression, spec)),
  object(KUBERNETES, 'ValidatingAdmissionPolicyBinding', 'images', {
    spec: { policyName: 'images', validationActions: ['Deny'], ...binding },
  }),
];
const kyverno = (kind, expression, spec) => object('policies.kyverno.io/v1', kind, 'images', specOf(expression, spec));
const redis = deployment('app', 'redis:7', { namespace: 'shop' });

test.each([
  [APPROVED, 'error'],
  ["object.spec.containers.all(c, c.image.matches('^redis:[0-9]+$'))", 'admitted'],
  ["object.spec.containers.all(c, c.image.split(':').size() + 1 == 3)", 'admitted'],
  ["object.metadata.?labels[?'app'].orValue('') == 'app' || object.spec.containers[0].image == ''", 'admitted'],
  ["object.spec.?securityContext.runAsUser.hasValue() || object.spec.containers[0].image == ''", 'error'],
  ["object.spec.containers.all(c, image.GetMetadata(c.image).os == 'linux')", 'unknown'],
  ['object.spec.containers.all(c, c.image ==', 'unknown'],
  ['object.spec.hostNetwork', 'admitted'],
])('%s gives %s', async (expression, expected) => {
  expect(await verdict(kubernetes(expression), redis)).toBe(expected);
  expect(await verdict(kyverno('ValidatingPolicy', expression), redis)).toBe(expected);
});

test('a binding sets the action, the namespaces and the parameters', async () => {
  expect(await verdict(kubernetes(APPROVED, {}, { validationActions: ['Warn'] }), redis)).toBe('warning');
  const matchResources = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'bank' } } };
  expect(await verdict(kubernetes(APPROVED, {}, { matchResources }), redis)).toBe('admitted');
  const policy = kubernetes(
    'variables.images.all(i, i.startsWith(params.data.prefix))',
    {
      paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
      variables: [{ name: 'images', expression: 'object.spec.containers.map(c, c.image)' }],
    },
    { paramRef: { name: 'allowed' } },
  );
  expect(await verdict(policy, redis)).toBe('unknown');
  expect(await verdict([...policy, configMap('allowed', { prefix: 'redis' })], redis)).toBe('admitted');
});

test('match conditions and exceptions take objects out', async () => {
  const matchConditions = [{ name: 'bank', expression: "request.namespace == 'bank'" }];
  expect(await verdict(kubernetes(APPROVED, { matchConditions }), redis)).toBe('admitted');
  const policyRefs = [{ name: 'images', kind: 'ValidatingPolicy' }];
  const policies = [
    kyverno('ValidatingPolicy', APPROVED),
    object('policies.kyverno.io/v1', 'PolicyException', 'bank', { spec: { policyRefs, matchConditions } }),
  ];
  expect([await verdict(policies, pod('a', { namespace: 'bank' })), await verdict(policies, redis)]).toEqual([
    'admitted',
    'error',
  ]);
});

test('a mutating policy that sets images leaves the verdict open', async () => {
  const mutations = [{ applyConfiguration: { expression: "Object.spec.containers{\nimage: 'r.example/' + c.image}" } }];
  expect(await verdict([...kubernetes(APPROVED), kyverno('MutatingPolicy', 'true', { mutations })], redis)).toBe(
    'unknown',
  );
});

test('an ImageValidatingPolicy reaches the images that it names', async () => {
  const policy = (spec) =>
    kyverno(
      'ImageValidatingPolicy',
      'images.containers.map(i, verifyImageSignatures(i, [attestors.ci])).all(n, n > 0)',
      {
        matchImageReferences: [{ glob: 'r.example/*' }, { expression: "ref.startsWith('s.example/')" }],
        attestors: [{ name: 'ci', cosign: { key: { data: PUBLIC_KEY } } }],
        ...spec,
      },
    );
  expect(await verdict(policy(), redis)).toBe('admitted');
  expect(await judge(policy(), 's.example/a:1')).toMatchObject([
    { code: 'policy-not-evaluated', message: expect.stringContaining('offline') },
  ]);
  expect(await verdict(policy({ validationConfigurations: { mutateDigest: false } }), 'r.example/a:1')).toBe('error');
  const unchecked = pod('redis', { spec: { initContainers: [{ name: 'init', image: 'r.example/a:1' }] } });
  expect(await judge(policy(), unchecked)).toMatchObject([{ severity: 'unknown', subject: { container: 'init' } }]);
});
