import { describe, expect, test } from 'vitest';
import { planText } from '../../../src/rotate/heal/describe.js';
import { planRotation } from '../../../src/rotate/heal/plan.js';
import { valueIn, withValue } from '../../../src/rotate/heal/write.js';
import { overlapKeys } from '../../../src/rotate/overlap/settings.js';
import { workloadsIn } from '../../../src/workloads/workload.js';
import { selfSigned } from '../../support/certificates.js';
import { configMap, secretVariable } from '../../support/objects.js';
import { evidence, liveSecret, owner, podOf, reader } from '../../support/running.js';

const target = { kind: 'Secret', namespace: 'shop', name: 'pw' };
const [OLD, TIE, NEW] = [10, 101, 200];
const redis = (options) => reader('cache', { image: 'redis:7', ...options });
const overlapping = redis({ annotations: { 'lockstep/overlap': 'redis' } });
const api = reader('api');

/** The key changed at 100. Each workload comes with the start of its pod, and its state. */
function plan(workloads, { source = liveSecret([owner(100)]), others = [], ...choices } = {}) {
  const objects = workloads.map(([object]) => object);
  const pods = workloads.map(([object, ...pod]) => podOf(object, ...pod));
  return planRotation({ target, objects, pods, ...evidence([source, ...others]) }, source, choices);
}
const steps = ({ steps }) =>
  steps.map(
    ({ members, blocked }) =>
      members.map((one) => `${one.action} ${one.workload.object.metadata.name}`).join() + (blocked ? ' (blocked)' : ''),
  );

test.for([
  ['the server, then the client', redis(), OLD, OLD, ['restart cache', 'restart api']],
  ['only the server', redis(), OLD, NEW, ['restart cache']],
  ['the client once a fresh server is ready', redis(), NEW, OLD, ['wait cache', 'restart api']],
  ['nothing when all are fresh', redis(), NEW, NEW, []],
  ['no client of a server that is unknown', redis(), TIE, OLD, ['leave cache', 'restart api (blocked)']],
  ['the client first, with an overlap', overlapping, OLD, OLD, ['restart api', 'restart cache']],
  ['without an overlap that is over', overlapping, NEW, OLD, ['wait cache', 'restart api']],
  ['no server while a client may need its overlap', overlapping, OLD, TIE, ['leave api', 'restart cache (blocked)']],
])('restarts %s', ([, server, serverStart, clientStart, expected]) => {
  expect(
    steps(
      plan([
        [api, clientStart],
        [server, serverStart],
      ]),
    ),
  ).toEqual(expected);
});

test.for([
  [NEW, ['wait db', 'restart api']],
  [TIE, ['leave db', 'restart api (blocked)']],
])('minds a server that is needed only through a proxy, which reads nothing (%#)', ([serverStart, expected]) => {
  const proxy = reader('proxy', { annotations: { 'lockstep/after': 'db' }, container: { env: [] } });
  const client = reader('api', { annotations: { 'lockstep/after': 'proxy' } });
  const workloads = [
    [client, OLD],
    [proxy, OLD],
    [reader('db'), serverStart],
  ];
  expect(steps(plan(workloads))).toEqual(expected);
});

test('a second run still waits for a client that the first restarted, and that is not back', () => {
  const restarted = reader('api');
  restarted.spec.template.metadata.annotations = { 'lockstep/restarted-for': 'secret/pw@7' };
  const second = (ready, ...others) => steps(plan([[restarted, NEW, { ready }], ...others]));
  expect(second(false)).toEqual(['wait api']);
  expect(second(false, [overlapping, OLD])).toEqual(['wait api', 'restart cache']);
  expect(second(true, [overlapping, OLD])).toEqual(['restart cache']);
});

test('prints its steps with their evidence', () => {
  const made = plan([
    [api, OLD],
    [overlapping, OLD],
    [reader('worker'), NEW],
  ]);
  expect(planText(made, target, false).split('\n')).toEqual([
    'Plan for key auth of Secret shop/pw:',
    '  overlap: make Deployment cache accept the new value beside the old',
    '  step 1',
    '    restart Deployment api (stale, estimated)',
    '      needs Deployment cache: both read key auth of Secret pw, and Deployment cache runs Redis',
    '  step 2',
    '    restart Deployment cache (stale, estimated)',
    '  not stale, left alone: Deployment worker',
  ]);
});

test('reports a cycle, and restarts it as one step', () => {
  const after = (name, other) => [reader(name, { annotations: { 'lockstep/after': other } }), OLD];
  const made = plan([after('a', 'b'), after('b', 'a')]);
  expect(steps(made)).toEqual(['restart a,restart b']);
  expect(made.findings).toMatchObject([{ code: 'order-cycle', severity: 'warning' }]);
});

test('a changed bundle that is cut off holds the rotation back, and an unchanged one does not', () => {
  const { cert } = selfSigned('shop.example');
  const proxy = reader('proxy', { container: { env: [], envFrom: [{ secretRef: { name: 'pw' } }] } });
  const codes = (bundle, changedAt, choices) => {
    const source = liveSecret([owner(100), owner(changedAt, ['ca.crt'])], { auth: 'new-value', 'ca.crt': bundle });
    return plan([[proxy, OLD]], { source, ...choices }).findings.map(({ code }) => code);
  };
  expect(codes(cert.slice(0, 200), 100)).toEqual(['bundle-invalid']);
  expect([codes(cert, 100), codes('', 1), codes('', 100, { skipBundleCheck: true })]).toEqual([[], [], []]);
});

describe('refuses to begin with', () => {
  const replicated = (options) => redis({ kind: 'StatefulSet', spec: { replicas: 3 }, ...options });
  const mounting = {
    container: { volumeMounts: [{ name: 'v', mountPath: '/v' }] },
    pod: { volumes: [{ name: 'v', configMap: { name: 'conf' } }] },
  };
  const others = [configMap('conf', { 'redis.conf': 'port 6379\nmasterauth replaced-later\n' }, { namespace: 'shop' })];
  const annotated = (annotations) => redis({ annotations });
  const needing = (name, key) =>
    reader('api', { container: { env: [secretVariable('A', 'pw', 'auth'), secretVariable('B', name, key)] } });

  test.for([
    ['another Secret that is missing', needing('lost', 'k'), 'needs Secret shop/lost, which does not exist'],
    ['a key that is missing', needing('pw', 'lost'), 'needs key lost of Secret shop/pw'],
    ['a paused Deployment', reader('api', { spec: { paused: true } }), 'paused'],
    ['a typo in lockstep/after', annotated({ 'lockstep/after': 'nobody' }), 'names "nobody"'],
    ['an unknown recipe', annotated({ 'lockstep/overlap': 'true' }), 'must be redis, valkey or none'],
    ['two overlaps', annotated({ 'lockstep/overlap': 'redis', 'lockstep/overlap-command': 'x' }), 'keep one'],
    [
      'an unknown container',
      annotated({ 'lockstep/overlap': 'redis', 'lockstep/overlap-container': 'x' }),
      'not one of its',
    ],
    ['a Redis that replicates by its configuration', replicated(mounting), 'replicated Redis without an overlap'],
  ])('%s', ([, workload, words]) => {
    expect(plan([[workload, OLD]], { others }).findings).toMatchObject([
      { severity: 'error', message: expect.stringContaining(words) },
    ]);
  });

  test.for([
    replicated(),
    replicated({ ...mounting, annotations: { 'lockstep/overlap': 'none' } }),
    replicated({ container: { args: ['--replicaof', 'master', '6379', '--masterauth', '$(PASSWORD)'] } }),
  ])('but not a Redis whose roll would not stall (%#)', (workload) => {
    expect(plan([[workload, OLD]], { others }).findings).toEqual([]);
  });
});

describe('the overlap is for', () => {
  const source = liveSecret([], { user: 'a', password: 'b', size: 'c', other: 'd' });
  const keys = (annotations, container, pod) =>
    overlapKeys(workloadsIn([redis({ annotations, container, pod })])[0], source);
  const env = (...names) => names.map((key) => secretVariable(key.toUpperCase(), 'pw', key));
  const recipe = { 'lockstep/overlap': 'redis' };
  const command = { 'lockstep/overlap-command': 'add-password' };

  test('a password, and never a user name or a size', () => {
    expect(keys(recipe, { env: [], envFrom: [{ secretRef: { name: 'pw' } }] })).toEqual(['password']);
    expect(keys(recipe, { env: env('other', 'size'), args: ['--requirepass', '$(OTHER)'] })).toEqual(['other']);
    expect(keys(command, { env: env('user', 'password') })).toEqual(['password']);
  });

  test("nothing that only Redis's sidecar reads", () => {
    const containers = [
      { name: 'redis', image: 'redis:7' },
      { name: 'exporter', image: 'exporter:1', env: env('password') },
    ];
    expect(keys(recipe, {}, { containers })).toEqual([]);
  });

  test('the key that an annotation names, where a command could be meant for several', () => {
    expect(() => keys(command, { env: env('size', 'other') })).toThrow(
      'pw/size and pw/other; name one in lockstep/overlap-key',
    );
    expect(keys({ ...command, 'lockstep/overlap-key': 'pw/other' }, { env: env('size', 'other') })).toEqual(['other']);
  });
});

describe('a value from standard input', () => {
  test.for([
    ['pw\n', 'pw'],
    ['\uFEFFp w \r\n', 'p w '],
    ['one\ntwo\n', 'one\ntwo\n'],
  ])('%j is %j', ([input, value]) => {
    expect(valueIn(Buffer.from(input)).toString()).toBe(value);
  });

  test('may be binary, but not empty or UTF-16', () => {
    expect(valueIn(Buffer.of(0xff, 0x0a))).toEqual(Buffer.of(0xff, 0x0a));
    expect(() => valueIn(Buffer.from('\n'))).toThrow('empty');
    expect(() => valueIn(Buffer.from('\uFEFFpw', 'utf16le'))).toThrow('UTF-16');
  });

  test('needs a key that exists, in a source that may change', () => {
    const value = Buffer.from('x');
    expect(() => withValue(liveSecret(), { key: 'hunter2', value })).toThrow(
      /^Secret shop\/pw has no such key as --from-stdin names; it has auth$/,
    );
    expect(() => withValue({ ...liveSecret(), immutable: true }, { key: 'auth', value })).toThrow('immutable');
    expect(withValue(configMap('c', { a: '1' }), { key: 'a', value }).data).toEqual({ a: 'x' });
  });
});
