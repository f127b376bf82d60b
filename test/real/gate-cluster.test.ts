import { afterAll, expect, test } from 'vitest';
import { Gate } from '../../src/gate/gate.js';
import { loadPolicies } from '../../src/gate/policies.js';
import { connect } from '../../src/kube/client.js';
import { groupOf } from '../../src/kube/objects.js';
import { pathOf, PODS, resource } from '../../src/kube/resources.js';
import { admin, apply, defineResource, kubeconfigWithRights, newNamespace } from '../support/cluster.js';
import { fakeRegistry } from '../support/fake-registry.js';
import { scratch } from '../support/files.js';
import { constraint, imagePattern, imagePolicy, judgeWith, kyvernoPolicy, pod, podRules } from '../support/gate.js';
import { deployment, object, secret } from '../support/objects.js';
import { registryClient } from '../support/registry-client.js';
import { until } from '../support/wait.js';

const ADMISSION = 'admissionregistration.k8s.io/v1';
const DEFINITIONS = resource('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { namespaced: false });
const installed = [];
afterAll(async () => {
  for (const [kind, name] of installed) await admin.delete(kind, { name });
  for (const [kind, name] of installed) await until(`${name} is gone`, async () => !(await admin.get(kind, { name })));
});

async function install(policy) {
  const kind = resource(policy.apiVersion, policy.kind, { namespaced: false });
  installed.push([kind, policy.metadata.name]);
  await admin.create(kind, {}, policy);
}

const gateOf = async (cluster, options) => new Gate({ policies: await loadPolicies({ cluster }), ...options });

test("the three engines' policies and the namespace's labels come from the cluster", async () => {
  const labels = { 'policy.sigstore.dev/include': 'true' };
  const [guarded, free] = await Promise.all([newNamespace(undefined, labels), newNamespace()]);
  const namespaceSelector = { matchLabels: labels };
  const policies = [
    imagePolicy('r.example/**'),
    kyvernoPolicy({ ...imagePattern('r.example/*'), match: { resources: { kinds: ['Pod'], namespaceSelector } } }),
    constraint('K8sAllowedRepos', { repos: ['r.example/'] }, { match: { namespaceSelector } }),
  ];
  await Promise.all(
    policies.map(async (policy) => {
      const plural = policy.kind === 'K8sAllowedRepos' ? 'k8sallowedrepos' : undefined;
      const kind = await defineResource(policy.apiVersion, policy.kind, { namespaced: false, plural });
      installed.push([DEFINITIONS, `${kind.plural}.${groupOf(kind)}`]);
      await admin.create(kind, {}, policy);
    }),
  );
  const gate = await until('discovery lists the three groups', async () => {
    const loaded = await loadPolicies({ cluster: admin });
    return (
      policies.every(({ kind }) => loaded.manifests.some(({ object }) => object.kind === kind)) &&
      new Gate({ policies: loaded })
    );
  });

  expect((await judgeWith(gate, deployment('app', 'redis:7', { namespace: guarded }))).map(({ fix }) => fix)).toEqual([
    expect.stringContaining('spec.images of ClusterImagePolicy images'),
    expect.stringContaining('spec.rules[0].validate.pattern.spec.containers[0].image of ClusterPolicy images'),
    expect.stringContaining('spec.parameters.repos of K8sAllowedRepos repos'),
  ]);
  expect(await judgeWith(gate, deployment('app', 'r.example/app:1', { namespace: guarded }))).toEqual([]);
  expect(await judgeWith(gate, deployment('app', 'redis:7', { namespace: free }))).toEqual([]);
  expect(gate.notes().map(({ code }) => code)).not.toContain('namespace-assumed');
});

test('policies that may not be read are no pass, and the right to add is named', async () => {
  const limited = await connect({ kubeconfig: await kubeconfigWithRights(await newNamespace(), []) });
  const findings = await judgeWith(await gateOf(limited), pod('r.example/app:1', { namespace: 'default' }));
  expect(new Set(findings.map(({ code }) => code))).toEqual(new Set(['policy-not-evaluated']));
  expect(findings.map(({ message }) => message).join()).toContain(
    'resources: ["validatingadmissionpolicies"], verbs: ["list"]',
  );
});

test('a ValidatingAdmissionPolicy is predicted as the API server decides it', async () => {
  const namespace = await newNamespace();
  const variables = [{ name: 'all', expression: 'object.spec.containers + object.spec.?initContainers.orValue([])' }];
  const validations = [
    { expression: "variables.all.all(c, c.image.matches('^r[.]example/') && c.imagePullPolicy != 'Always')" },
  ];
  const matchResources = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } } };
  await install(
    object(ADMISSION, 'ValidatingAdmissionPolicy', namespace, {
      spec: { matchConstraints: podRules(), variables, validations },
    }),
  );
  await install(
    object(ADMISSION, 'ValidatingAdmissionPolicyBinding', namespace, {
      spec: { policyName: namespace, validationActions: ['Deny'], matchResources },
    }),
  );
  const isAdmitted = (body) =>
    admin.json({ method: 'POST', path: pathOf(PODS, { namespace }), query: { dryRun: 'All' }, body }).then(
      () => true,
      (error) => (error.message.includes('denied request') ? false : Promise.reject(error)),
    );
  await until('the API server enforces the policy', async () => !(await isAdmitted(pod('redis:7'))));

  const gate = await gateOf(admin, { defaultNamespace: namespace });
  const pods = [
    ...['r.example/app:1', 'r.example/app', 'r.example/app:latest', 'redis:7'].map((image) => pod(image)),
    pod('r.example/app:1', { spec: { initContainers: [{ name: 'init', image: 'busybox:1' }] } }),
  ];
  const predicted = await Promise.all(pods.map(async (one) => (await judgeWith(gate, one)).length === 0));
  expect(predicted).toEqual(await Promise.all(pods.map(isAdmitted)));
  expect(predicted).toEqual([true, false, false, false, false]);
});

test("a service account's pull secret is read from the cluster", async () => {
  const [namespace, registry] = await Promise.all([newNamespace(), fakeRegistry({ login: 'ci:word' })]);
  registry.push('app:1');
  const config = JSON.stringify({ auths: { [registry.host]: { username: 'ci', password: 'word' } } });
  const account = object('v1', 'ServiceAccount', 'puller', { imagePullSecrets: [{ name: 'pull' }] });
  await apply([secret('pull', { '.dockerconfigjson': config }), account], namespace);
  const gate = new Gate({ cluster: admin, registry: registryClient(), defaultNamespace: namespace });
  const runAs = (serviceAccountName) =>
    judgeWith(gate, pod(`${registry.host}/app:1`, { spec: { serviceAccountName } }));
  expect(await runAs('puller')).toEqual([]);
  expect(await runAs('default')).toMatchObject([{ code: 'image-missing' }]);
});

test('a kustomization of policies is judged as it is rendered', async () => {
  const path = '/spec/validationFailureAction';
  const patch = JSON.stringify([{ op: 'replace', path, value: 'Enforce' }]);
  const folder = scratch({
    'policy.yaml': kyvernoPolicy(imagePattern('r.example/*'), { spec: { validationFailureAction: 'Audit' } }),
    'kustomization.yaml': { resources: ['policy.yaml'], patches: [{ target: { kind: 'ClusterPolicy' }, patch }] },
  });
  const gate = new Gate({ policies: await loadPolicies({ paths: [folder] }) });
  expect(await judgeWith(gate, pod('redis:7'))).toMatchObject([{ code: 'policy-denied', severity: 'error' }]);
});
