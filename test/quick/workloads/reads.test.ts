import { expect, test } from 'vitest';
import { readsKey, targetOf } from '../../../src/workloads/reads.js';
import { workloadsIn } from '../../../src/workloads/workload.js';
import { deployment, object, secretVariable } from '../../support/objects.js';

const reads = (container, pod) => workloadsIn([deployment('app', 'app:1', { container, pod })])[0].reads;
const brief = (found) =>
  found.map(({ source, key = '*', how, target }) => `${source.kind}/${source.name} ${key} ${how} ${target}`);
const mounted = (volume, mount) =>
  reads({ volumeMounts: [{ name: 'v', mountPath: '/m', ...mount }] }, { volumes: [{ name: 'v', ...volume }] });
const items = [
  { key: 'a', path: 'tls/a.pem' },
  { key: 'b', path: 'tls-b' },
];

test.for([
  ['a whole Secret', { secret: { secretName: 's' } }, {}, ['Secret/s * volume /m']],
  [
    'items',
    { configMap: { name: 'c', items } },
    {},
    ['ConfigMap/c a volume /m/tls/a.pem', 'ConfigMap/c b volume /m/tls-b'],
  ],
  ['a key by subPath', { configMap: { name: 'c' } }, { subPath: './a' }, ['ConfigMap/c a subPath /m']],
  ['an item by subPath', { configMap: { name: 'c', items } }, { subPath: 'tls-b' }, ['ConfigMap/c b subPath /m']],
  ['a folder by subPath', { configMap: { name: 'c', items } }, { subPath: 'tls/' }, ['ConfigMap/c a subPath /m/a.pem']],
  ['subPathExpr', { configMap: { name: 'c' } }, { subPathExpr: '$(POD)' }, ['ConfigMap/c * subPath /m']],
  [
    'a projection',
    {
      projected: {
        sources: [{ secret: { name: 's', items: [items[1]] } }, { configMap: { name: 'c' } }, { downwardAPI: {} }],
      },
    },
    {},
    ['Secret/s b volume /m/tls-b', 'ConfigMap/c * volume /m'],
  ],
  [
    'a CSI provider class',
    { csi: { volumeAttributes: { secretProviderClass: 'p' } } },
    {},
    ['SecretProviderClass/p * volume /m'],
  ],
  ['no volume that is not mounted', { secret: { secretName: 's' } }, { name: 'other' }, []],
])('a container reads %s', ([, volume, mount, expected]) => {
  expect(brief(mounted(volume, mount))).toEqual(expected);
});

test('only a variable or an item that is not optional needs its key', () => {
  const variables = reads({ env: [secretVariable('A', 's', 'a'), secretVariable('B', 's', 'b', true)] });
  expect(variables).toMatchObject([
    { needsKey: true, optional: false },
    { needsKey: false, optional: true },
  ]);
  expect(mounted({ configMap: { name: 'c', items } })[0].needsKey).toBe(true);
  expect(mounted({ configMap: { name: 'c' } }, { subPath: 'a' })[0].needsKey).toBe(false);
});

test('envFrom reads every key that no variable hides', () => {
  const [read] = reads({
    envFrom: [{ prefix: 'DB_', secretRef: { name: 's' } }],
    env: [{ name: 'DB_HOST', value: 'x' }],
  });
  expect([readsKey(read, 'HOST'), readsKey(read, 'PASS'), targetOf(read, 'PASS')]).toEqual([false, true, 'DB_PASS']);
});

test('an init container reads once, and a sidecar does not count as one', () => {
  const env = [secretVariable('A', 's', 'a')];
  const initContainers = [
    { name: 'once', env },
    { name: 'sidecar', env, restartPolicy: 'Always' },
  ];
  expect(reads({}, { initContainers }).map(({ init }) => init)).toEqual([true, false]);
});

test('a Rollout reads what the workload that it names reads', () => {
  const lender = deployment('lender', 'app:1', { container: { env: [secretVariable('A', 's', 'a')] } });
  const spec = { workloadRef: { kind: 'Deployment', name: 'lender' } };
  const [rollout] = workloadsIn([object('argoproj.io/v1alpha1', 'Rollout', 'web', { spec }), lender]);
  expect([rollout.id, brief(rollout.reads)]).toEqual(['Rollout//web', ['Secret/s a env A']]);
});

test('malformed fields read nothing', () => {
  const container = { env: [null, 3, { valueFrom: { secretKeyRef: 'x' } }], envFrom: {}, volumeMounts: [null, {}] };
  expect(reads(container, { volumes: [null, { secret: [] }] })).toEqual([]);
});
