// What Helm makes of the chart. installed.test.ts runs it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { documented } from '../support/admission-lab.js';
import { lockstep, ROOT, tool } from '../support/cli.js';
import { kubectl } from '../support/cluster.js';
import { scratch } from '../support/files.js';
import { toYaml } from '../support/objects.js';

const CHART = join(ROOT, 'charts/lockstep');
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const valuesFile = (values) =>
  join(scratch({ values: { image: { repository: 'registry.example/lockstep' }, ...values } }), 'values');

async function render(values = {}, { release = 'lockstep', namespace = 'lockstep' } = {}) {
  const text = await tool('helm', [
    'template',
    release,
    CHART,
    '--namespace',
    namespace,
    '--values',
    valuesFile(values),
  ]);
  return loadAll(text).filter(Boolean);
}

const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);
const namesOf = (objects, kind) =>
  ofKind(objects, kind)
    .map(({ metadata }) => metadata.name)
    .sort();
const podOf = (objects, name) =>
  ofKind(objects, 'Deployment').find(({ metadata }) => metadata.name === name).spec.template.spec;
const argsOf = (objects, name) => podOf(objects, name).containers[0].args;

/** One line for each right, as `NAMESPACE VERB GROUP/RESOURCE`, with `*` for the whole cluster. */
function rightsIn(roles) {
  const lines = roles.flatMap(({ metadata: { namespace = '*' }, rules }) =>
    rules.flatMap(({ apiGroups, resources, verbs }) =>
      apiGroups.flatMap((group) =>
        resources.flatMap((name) => verbs.map((verb) => `${namespace} ${verb} ${group}/${name}`)),
      ),
    ),
  );
  return [...new Set(lines)].sort();
}

function rightsOf(objects, account) {
  const bindings = objects.filter(({ subjects }) => subjects?.some(({ name }) => name === account));
  const roleOf = ({ roleRef, metadata }) =>
    ofKind(objects, roleRef.kind).find(
      (role) => role.metadata.name === roleRef.name && role.metadata.namespace === metadata.namespace,
    );
  return rightsIn(bindings.map(roleOf));
}

function documentedRights(page, heading) {
  const roles = loadAll(/```yaml\n([^]+?)```/.exec(read(`docs/${page}.md`).split(`# ${heading}\n`)[1])[1]);
  for (const { kind, metadata } of roles) if (kind === 'Role') metadata.namespace ??= 'lockstep';
  return rightsIn(roles);
}

const EVERYTHING = {
  imageUpdater: { config: { interval: '5m' } },
  notifications: { secret: 'urls', outlets: ['slack', 'teams', 'webhook'] },
  pods: {
    podLabels: { team: 'platform' },
    accountAnnotations: { role: 'reader' },
    tolerations: [{ operator: 'Exists' }],
  },
  update: { namespaces: ['*'], labelSelector: 'tier in (a, b)', webhook: { enabled: true, tlsSecret: 'hooks' } },
  rotate: { exec: true, csi: true, namespaceSelector: 'team=a' },
  admission: { workloads: true, warnOnly: true, allowFrom: ['192.0.2.0/24'] },
  presync: { accounts: [{ namespace: 'default', argocdCredentials: true }] },
  metrics: { serviceMonitor: true, alerts: true, labels: { release: 'prometheus' } },
};
const OTHERWISE = {
  singleNamespace: true,
  update: { webhook: { enabled: true } },
  rotate: { jobs: false, rollouts: false },
  admission: { workloads: true, certManager: { enabled: true } },
};
const [standard, everything, otherwise] = await Promise.all([render(), render(EVERYTHING), render(OTHERWISE)]);

test('it passes the linter, and has the version of the program', async () => {
  expect(await tool('helm', ['lint', '--strict', CHART, '--values', valuesFile(EVERYTHING)])).toContain(
    '0 chart(s) failed',
  );
  const { version } = JSON.parse(read('package.json'));
  expect(podOf(standard, 'lockstep-update').containers[0].image).toBe(`registry.example/lockstep:${version}`);
});

test.each([EVERYTHING, OTHERWISE])(
  'the API server takes its built-in objects, under the longest names (%#)',
  async (values) => {
    const update = { ...values.update, shards: [{ name: 'fifteen-letters' }] };
    const objects = await render(
      { ...values, update, argocdNamespace: 'default' },
      { release: 'r'.repeat(53), namespace: 'default' },
    );
    const builtIn = objects.filter(({ apiVersion }) => !/cert-manager|coreos/.test(apiVersion));
    const output = await kubectl(['create', '--dry-run=server', '--validate=strict', '-f', '-'], toYaml(builtIn));
    expect(output.trim().split('\n')).toHaveLength(builtIn.length);
  },
);

test.each([
  [{ image: {} }, 'image.repository is required'],
  [{ singleNamspace: true }, 'singleNamspace'],
  [{ update: { replica: 3 } }, "'replica'"],
  [{ update: { webhook: { enable: true } } }, "'enable'"],
  [{ rotate: { shards: [{ name: 'a', labelSelector: 'x' }] } }, "'labelSelector'"],
  [{ rotate: { exec: 'false' } }, '/rotate/exec'],
  [{ secretNamespaces: ['*'] }, '/secretNamespaces/0'],
  [{ notifications: { secret: 'urls' } }, 'both a secret and outlets'],
  [{ singleNamespace: true, rotate: { namespaces: ['shop'] } }, 'takes no namespaces'],
  [{ rotate: { namespaces: ['shop'], namespaceSelector: 'a=b' } }, 'not both'],
  [{ update: { shards: [{ name: 'a' }, { name: 'a' }] } }, 'twice'],
  [{ update: { shards: [{ name: 'a' }, { name: 'b', labelSelector: 'x' }] } }, 'overlap'],
  [
    {
      rotate: {
        shards: [
          { name: 'a', namespaces: ['x', 'y'] },
          { name: 'b', namespaces: ['y'] },
        ],
      },
    },
    'overlap',
  ],
])('it refuses %j', (values, cause) => expect(render(values)).rejects.toThrow(cause));

test.each([
  ['update', 'continuous-updates', 'Rights', []],
  ['rotate', 'controller', 'Rights', []],
  // The chart installs the Secret empty.
  ['admission', 'admission', 'Rights', ['lockstep create /secrets']],
  ['presync', 'admission', 'Rights for the Job', []],
])('with every option, %s has the rights of its manual', (job, page, heading, spared) => {
  expect([...rightsOf(everything, `lockstep-${job}`), ...spared].sort()).toEqual(documentedRights(page, heading));
});

test("what renders tenants' charts can neither exec nor read every Secret", async () => {
  const objects = await render({ ...EVERYTHING, secretNamespaces: ['shop'] });
  const powerful = (job) => rightsOf(objects, `lockstep-${job}`).filter((line) => /secrets$|exec$| \/\*$/.test(line));
  const inArgo = ['argocd get /secrets', 'argocd list /secrets'];
  expect(powerful('update')).toEqual([...inArgo, 'shop get /secrets']);
  expect(powerful('admission')).toEqual([
    ...inArgo,
    'lockstep get /secrets',
    'lockstep update /secrets',
    'shop get /secrets',
  ]);
});

test('a right comes only with its option', async () => {
  expect(rightsOf(standard, 'lockstep-rotate').join()).not.toMatch(/exec|csi|namespaces/);
  expect(rightsOf(otherwise, 'lockstep-rotate').join()).not.toMatch(/jobs|rollouts/);
  const off = { enabled: false };
  const tenant = await render({
    update: off,
    rotate: off,
    admission: off,
    presync: { accounts: [{ namespace: 'shop', destinations: ['shop'] }] },
  });
  expect(namesOf(tenant, 'ServiceAccount')).toEqual(['lockstep-presync']);
  expect(rightsOf(tenant, 'lockstep-presync').join()).not.toMatch(/secrets|\* get (apps\/|\/pods)/);
  expect([...namesOf(tenant, 'Deployment'), ...namesOf(tenant, 'ValidatingWebhookConfiguration')]).toEqual([]);
});

test('in a single namespace, all that reaches outside it is the reading of policies', () => {
  expect(namesOf(otherwise, 'ClusterRole')).toEqual(['lockstep-update:lockstep:policies']);
  expect(rightsIn(ofKind(otherwise, 'ClusterRole')).filter((line) => !/^\* (get|list) /.test(line))).toEqual([]);
  expect(new Set(ofKind(otherwise, 'Role').map(({ metadata }) => metadata.namespace))).toEqual(new Set(['lockstep']));
  expect(argsOf(otherwise, 'lockstep-rotate')).toContain('--namespaces=lockstep');
  for (const { namespaceSelector } of ofKind(otherwise, 'ValidatingWebhookConfiguration')[0].webhooks) {
    expect(namespaceSelector).toEqual({ matchLabels: { 'kubernetes.io/metadata.name': 'lockstep' } });
  }
});

test('without the policies and the webhook, a single namespace needs nothing cluster-wide', async () => {
  const objects = await render({
    singleNamespace: true,
    update: { clusterPolicies: false },
    admission: { enabled: false },
  });
  expect(objects.filter(({ metadata }) => metadata.namespace !== 'lockstep')).toEqual([]);
  expect(argsOf(objects, 'lockstep-update')).toContain('--no-cluster-policies');
});

test('each shard has its own Lease, rights, settings and disruption budget', async () => {
  const shards = [
    { name: 'a', namespaces: ['one', 'two'], exec: true },
    { name: 'b', namespaces: ['three'], replicas: 1 },
  ];
  const objects = await render({ rotate: { shards } });
  expect(argsOf(objects, 'lockstep-rotate-a').slice(2)).toEqual([
    '--leader-election-id=lockstep-rotate-a',
    '--namespaces=one,two',
  ]);
  expect(argsOf(objects, 'lockstep-rotate-b').slice(2)).toEqual([
    '--leader-election-id=lockstep-rotate-b',
    '--namespaces=three',
  ]);
  const places = (name, right) =>
    rightsOf(objects, name)
      .filter((line) => line.endsWith(right))
      .map((line) => line.split(' ')[0]);
  expect(places('lockstep-rotate-a', 'create /pods/exec')).toEqual(['one', 'two']);
  expect(places('lockstep-rotate-b', 'create /pods/exec')).toEqual([]);
  expect(places('lockstep-rotate-b', 'watch /secrets')).toEqual(['three']);
  expect(namesOf(objects, 'PodDisruptionBudget')).toEqual([
    'lockstep-admission',
    'lockstep-rotate-a',
    'lockstep-update',
  ]);
});

test('two releases share no object', async () => {
  const other = await render({}, { namespace: 'other' });
  const ids = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.namespace} ${metadata.name}`);
  expect(ids(other).filter((id) => ids(standard).includes(id))).toEqual([]);
});

test("the webhooks are the manual's", () => {
  expect(ofKind(everything, 'ValidatingWebhookConfiguration')[0].webhooks).toEqual(
    documented('Configuration')[0].webhooks,
  );
});

test("cert-manager's certificate is for the Service, and reaches the pod and the configuration", () => {
  const [{ spec }] = ofKind(otherwise, 'Certificate');
  expect(spec).toMatchObject({
    dnsNames: ['lockstep-admission.lockstep.svc'],
    issuerRef: { name: namesOf(otherwise, 'Issuer')[0] },
  });
  expect(podOf(otherwise, 'lockstep-admission').volumes).toContainEqual({
    name: 'serving',
    secret: { secretName: spec.secretName },
  });
  const [{ metadata }] = ofKind(otherwise, 'ValidatingWebhookConfiguration');
  expect(metadata.annotations).toEqual({
    'cert-manager.io/inject-ca-from': `lockstep/${namesOf(otherwise, 'Certificate')}`,
  });
});

test("Argo CD's ConfigMaps are mounted only in its own namespace, where they can be", () => {
  const mounts = (objects) =>
    podOf(objects, 'lockstep-update').volumes.some(({ configMap }) => configMap?.name === 'argocd-tls-certs-cm');
  expect([mounts(standard), mounts(otherwise)]).toEqual([false, true]);
});

test('every flag and variable is one that the controller takes, and every path is mounted', async () => {
  const { stdout: help } = await lockstep(['controller', '--help']);
  for (const { spec } of ofKind([...everything, ...otherwise], 'Deployment')) {
    const [{ args, env, volumeMounts }] = spec.template.spec.containers;
    for (const [flag, value] of args.slice(1).map((arg) => arg.split('='))) {
      expect(help).toContain(`  ${flag} `);
      if (value?.startsWith('/'))
        expect(volumeMounts.filter(({ mountPath }) => value.startsWith(mountPath))).toHaveLength(1);
    }
    for (const { name, valueFrom } of env) if (valueFrom.configMapKeyRef) expect(help).toContain(name);
  }
});

test('every alert is on a metric that exists', () => {
  const files = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((file) => file.endsWith('.ts'));
  const source = files.map((file) => read(`src/${file}`)).join();
  const metrics = ofKind(everything, 'PrometheusRule')[0].spec.groups[0].rules.flatMap(
    ({ expr }) => expr.match(/lockstep_\w+/g) ?? [],
  );
  expect(metrics).not.toEqual([]);
  expect(metrics.filter((name) => !source.includes(`'${name.replace('lockstep_admission_', '')}'`))).toEqual([]);
});
