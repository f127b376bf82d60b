import { afterAll, expect, test } from 'vitest';
import { DEPLOYMENTS, PODS, REPLICA_SETS, SECRETS, STATEFUL_SETS } from '../../src/kube/resources.js';
import { lockstep } from '../support/cli.js';
import { admin, apply, defineResource, kubeconfigWithRights, kubectl, newNamespace } from '../support/cluster.js';
import { scene } from '../support/controller.js';
import { scratch, writeFiles } from '../support/files.js';
import { object, secret, secretVariable } from '../support/objects.js';
import {
  PASSWORD,
  podsOfApp,
  restarts,
  setPassword,
  startStack,
  untilClearlyAfter,
  untilPodsAreOld,
  untilReady,
  untilServed,
  wrongPasswords,
} from '../support/redis.js';
import {
  expectNoLeak,
  idle,
  podIds,
  rotate,
  rotateAndKill,
  rotated,
  stale,
  subjectsWith,
  untilNoPodStops,
} from '../support/rotation.js';
import { until } from '../support/wait.js';

const READ_ONLY = [{ apiGroups: ['', 'apps', 'networking.k8s.io'], resources: ['*'], verbs: ['get', 'list'] }];

const rollouts = await defineResource('argoproj.io/v1alpha1', 'Rollout');
afterAll(() => kubectl(['delete', 'customresourcedefinition', 'rollouts.argoproj.io']));

/** Starts workloads that are clearly younger than their Secret, and clearly older than any later change. */
async function start(context, workloads, values = { auth: 'first-password' }) {
  const namespace = await newNamespace(context);
  await apply(secret('cache-auth', values), namespace);
  await untilClearlyAfter();
  if (workloads.length > 0) await apply(workloads, namespace);
  for (const { metadata, spec } of workloads) await untilReady(namespace, metadata.name, spec.replicas);
  await untilPodsAreOld(namespace);
  return namespace;
}

test.concurrent('a split is found, and healed without restarting the client that is fresh', async (context) => {
  const namespace = await newNamespace(context);
  await startStack(namespace, { clients: ['api', 'worker'] });
  await setPassword(namespace, 'second-password');
  await untilClearlyAfter();
  await kubectl(['rollout', 'restart', '-n', namespace, 'deployment/api']);
  await kubectl(['rollout', 'status', '-n', namespace, 'deployment/api']);
  await until('the restarted client is refused', () => wrongPasswords(namespace) > 0);
  await untilNoPodStops(namespace);

  const viewer = ['--kubeconfig', await kubeconfigWithRights(namespace, READ_ONLY)];
  const found = await stale(namespace, viewer);
  expect(found.status).toBe(1);
  expect(subjectsWith('stale-value', found)).toEqual(['cache', 'worker']);
  const [fresh] = await podsOfApp(namespace, 'api');
  expect(found.findings[0]).toMatchObject({
    code: 'value-split',
    basis: 'estimated',
    keys: ['auth'],
    since: fresh.status.containerStatuses[0].state.running.startedAt,
    sides: { old: [{ name: 'cache' }, { name: 'worker' }], new: [{ name: 'api' }] },
    fix: expect.stringContaining(`lockstep rotate secret/cache-auth -n ${namespace}`),
  });

  const dry = await lockstep(['rotate', 'secret/cache-auth', '-n', namespace, '--dry-run', ...viewer]);
  expect(dry.stdout).toMatch(
    /step 1\s+restart Deployment cache.*\s+step 2\s+restart Deployment worker.*\s+needs Deployment cache: both read key auth/,
  );
  const refused = await rotate(namespace, viewer);
  expect(refused.findings[0].fix).toContain('{apiGroups: ["apps"], resources: ["deployments"], verbs: ["patch"]}');
  expect(await restarts(namespace)).toEqual({ api: 1, cache: 0, worker: 0 });

  const [oldServer] = await podsOfApp(namespace, 'cache');
  const healing = rotate(namespace);
  await until('the client restarts', async () => (await restarts(namespace)).worker === 1);
  expect(await podIds(namespace, 'app=cache')).not.toContain(oldServer.metadata.uid);
  const healed = await healing;
  expect(healed).toMatchObject({ status: 0, findings: [], restarted: [{ name: 'cache' }, { name: 'worker' }] });
  expect(await podIds(namespace, 'app=api')).toEqual([fresh.metadata.uid]);
  await untilServed(namespace, ['api', 'worker']);
  expect(await stale(namespace)).toMatchObject({ status: 0, findings: [] });
  expect(await rotated(namespace)).toEqual([]);
  await expectNoLeak(namespace, ['first-password', 'second-password'], [found, dry, refused, healed]);
});

test.concurrent(
  'a value that breaks the server leaves every client untouched, also in a second run',
  async (context) => {
    const namespace = await newNamespace(context);
    const command = [
      'sh',
      '-c',
      '[ "$REDIS_PASSWORD" != breaking-value ] && exec redis-server --save "" --requirepass "$REDIS_PASSWORD"',
    ];
    await startStack(namespace, { server: { container: { command }, spec: { strategy: { type: 'Recreate' } } } });
    const clients = await podIds(namespace, 'app=api');
    await setPassword(namespace, 'breaking-value');

    for (const restarted of [[{ name: 'cache' }], []]) {
      const result = await rotate(namespace);
      expect(result).toMatchObject({ status: 1, codes: ['rotation-halted'], restarted });
      expect(result.findings[0]).toMatchObject({ subject: { name: 'cache' }, related: [{ name: 'api' }] });
      expect(result.findings[0].message).toMatch(/has ended \d+ times/);
    }
    expect(await podIds(namespace, 'app=api')).toEqual(clients);
    expect(await restarts(namespace)).toEqual({ api: 0, cache: 1 });
  },
);

test.concurrent('killed at each step, or run twice at once, it restarts each workload once', async (context) => {
  const namespace = await start(context, [
    idle('server'),
    idle('client', { annotations: { 'lockstep/after': 'server' } }),
  ]);
  await setPassword(namespace, 'second-password');
  expect(await rotateAndKill(namespace, /step 1/)).toBe('SIGKILL');
  for (const progress of [/server: /, /server: .*old pod/, /step 2/, /client: /])
    await rotateAndKill(namespace, progress);
  await rotated(namespace);
  expect(await restarts(namespace)).toEqual({ client: 1, server: 1 });
  expect(await stale(namespace)).toMatchObject({ status: 0, findings: [] });

  await untilPodsAreOld(namespace);
  await setPassword(namespace, 'third-password');
  const both = await Promise.all([rotated(namespace), rotated(namespace)]);
  expect(both.flat().sort()).toEqual(['client', 'server']);
  expect(await restarts(namespace)).toEqual({ client: 2, server: 2 });
});

test.concurrent('each way of reading is judged key by key and container by container', async (context) => {
  const { command, image } = idle('any').spec.template.spec.containers[0];
  const mount = (mount) => ({ env: [], volumeMounts: [{ mountPath: '/value', ...mount }] });
  const containers = Object.entries({
    'env-from': { env: [], envFrom: [{ secretRef: { name: 'cache-auth' } }] },
    'sub-path': mount({ name: 'plain', subPath: 'auth' }),
    'other-sub-path': mount({ name: 'plain', subPath: 'note' }),
    volume: mount({ name: 'plain' }),
    projected: mount({ name: 'projected' }),
    optional: { env: [secretVariable('LATE', 'late', 'auth', true)] },
    restarted: {
      ...mount({ name: 'signals' }),
      env: [PASSWORD],
      command: ['sh', '-c', 'trap exit TERM; until rm /value/stop 2>/dev/null; do sleep 0.5; done'],
    },
  }).map(([name, fields]) => ({ name, image, command, ...fields }));
  const signals = scratch();
  const volumes = [
    { name: 'signals', hostPath: { path: signals } },
    { name: 'plain', secret: { secretName: 'cache-auth' } },
    {
      name: 'projected',
      projected: { sources: [{ secret: { name: 'cache-auth', items: [{ key: 'auth', path: 'a' }] } }] },
    },
  ];
  const initContainers = [{ name: 'init', image, command: ['true'], env: [PASSWORD] }];
  const bystander = idle('bystander', { container: { env: [secretVariable('NOTE', 'cache-auth', 'note')] } });
  const namespace = await start(
    context,
    [idle('reader', { pod: { containers, initContainers, volumes } }), bystander],
    { auth: 'first-password', note: 'kept' },
  );
  expect(await stale(namespace)).toMatchObject({ status: 0, findings: [] });

  await setPassword(namespace, 'second-password');
  await apply(secret('late', { auth: 'now-present' }), namespace);
  await untilClearlyAfter();
  writeFiles(signals, { stop: '' });
  await until('the container has restarted', async () => {
    const [pod] = await podsOfApp(namespace, 'reader');
    return pod.status.containerStatuses.some(({ restartCount, state }) => restartCount > 0 && state.running);
  });
  const { findings } = await stale(namespace);
  expect(
    findings.map(({ code, subject, keys }) => `${code} ${subject.container ?? subject.name} ${keys}`).sort(),
  ).toEqual([
    ...['env-from', 'init', 'optional', 'projected', 'sub-path', 'volume'].map((name) => `stale-value ${name} auth`),
    'value-split cache-auth auth',
  ]);
  expect(findings[0].sides.new).toMatchObject([{ name: 'reader', container: 'restarted' }]);
  expect(await rotated(namespace)).toEqual(['reader']);
  expect(await stale(namespace)).toMatchObject({ status: 0, findings: [] });
});

test.concurrent('without times nothing is fresh, and without its source nothing restarts', async (context) => {
  const namespace = await start(context, [idle('reader')]);
  const address = { namespace, name: 'cache-auth' };
  await setPassword(namespace, 'second-password');
  await admin.patch(SECRETS, address, { metadata: { managedFields: [{}] } });
  expect(await stale(namespace)).toMatchObject({ status: 3, codes: ['staleness-unknown'] });
  expect(await rotate(namespace)).toMatchObject({ status: 3, codes: ['staleness-unknown'], restarted: [] });
  expect(await rotated(namespace, ['--include-unknown'])).toEqual(['reader']);

  await admin.delete(SECRETS, address);
  expect((await stale(namespace)).findings[0].message).toContain('no longer exists');
  expect(await rotate(namespace)).toMatchObject({ status: 1, codes: ['rotation-halted'], restarted: [] });
  expect(await restarts(namespace)).toEqual({ reader: 1 });
  const typo = await lockstep(['stale', '-n', `${namespace}-typo`]);
  expect(typo).toMatchObject({ status: 2, stderr: expect.stringContaining('there is no namespace') });
});

test.concurrent('an OnDelete StatefulSet is evicted pod by pod, within its disruption budget', async (context) => {
  const spec = { replicas: 2, updateStrategy: { type: 'OnDelete' } };
  const namespace = await start(context, [idle('store', { kind: 'StatefulSet', spec })]);
  const budget = (minAvailable) =>
    object('policy/v1', 'PodDisruptionBudget', 'store', {
      spec: { minAvailable, selector: { matchLabels: { app: 'store' } } },
    });
  await apply(budget(2), namespace);
  const before = await podIds(namespace);
  await setPassword(namespace, 'second-password');

  const kept = await rotate(namespace, ['--timeout', '1s']);
  expect(kept).toMatchObject({ status: 1, codes: ['rotation-halted'] });
  expect(kept.findings[0].message).toContain('a disruption budget keeps pod store-1');
  expect(await podIds(namespace)).toEqual(before);

  await apply(budget(1), namespace);
  expect(await rotated(namespace)).toEqual(['store']);
  expect((await podIds(namespace)).filter((id) => before.includes(id))).toEqual([]);
  expect((await admin.get(STATEFUL_SETS, { namespace, name: 'store' })).metadata.generation).toBe(1);
});

test.concurrent('a Rollout that borrows its template gets restartAt once', async (context) => {
  const namespace = await start(context, []);
  const lender = idle('lender', { spec: { replicas: 0 } });
  const spec = {
    selector: { matchLabels: { app: 'web' } },
    workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'lender' },
  };
  await apply(lender, namespace);
  const rollout = await admin.create(
    rollouts,
    { namespace },
    object('argoproj.io/v1alpha1', 'Rollout', 'web', { spec }),
  );
  // The test plays the part of Argo Rollouts: it owns a ReplicaSet, and deletes the pod when asked to restart.
  const labels = { app: 'web', 'rollouts-pod-template-hash': 'abc' };
  const template = { ...lender.spec.template, metadata: { labels } };
  const replicaSet = object('apps/v1', 'ReplicaSet', 'web-abc', {
    spec: { selector: { matchLabels: labels }, template },
  });
  await admin.create(REPLICA_SETS, { namespace }, replicaSet);
  const [pod] = await untilReady(namespace, 'web');
  await untilPodsAreOld(namespace);
  await setPassword(namespace, 'second-password');

  const address = { namespace, name: 'web' };
  await rotateAndKill(namespace, /web: restarting/);
  const rotation = rotated(namespace);
  await admin.delete(PODS, { namespace, name: pod.metadata.name });
  expect(await rotation).toEqual([]);
  const after = await admin.get(rollouts, address);
  expect(Date.parse(after.spec.restartAt)).toBeGreaterThan(Date.parse(pod.metadata.creationTimestamp));
  expect(after.metadata.generation).toBe(rollout.metadata.generation + 1);
  expect((await admin.get(DEPLOYMENTS, { namespace, name: 'lender' })).metadata.generation).toBe(1);
});

test.concurrent('a StatefulSet that a value broke is rolled again once the value is mended', async (context) => {
  const volumeMounts = [{ name: 'config', mountPath: '/config' }];
  const { image } = idle('any').spec.template.spec.containers[0];
  const baking = {
    name: 'bake',
    image,
    command: ['sh', '-c', 'echo "$REDIS_PASSWORD" >/config/value'],
    env: [PASSWORD],
    volumeMounts,
  };
  const store = idle('store', {
    kind: 'StatefulSet',
    container: {
      env: [],
      volumeMounts,
      command: ['sh', '-c', 'grep -q breaking /config/value && exit 1; trap exit TERM; httpd -f -p 8080 & wait'],
      readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    },
    pod: { initContainers: [baking], volumes: [{ name: 'config', emptyDir: {} }] },
  });
  const namespace = await start(context, [store]);
  await setPassword(namespace, 'breaking-value');
  expect(await rotate(namespace)).toMatchObject({ status: 1, codes: ['rotation-halted'] });
  await untilClearlyAfter();
  await setPassword(namespace, 'mended-value');
  expect(await rotated(namespace)).toEqual(['store']);
  expect(await stale(namespace)).toMatchObject({ status: 0, findings: [] });
});

test.concurrent(
  "beside a controller nothing restarts twice, and the controller's record proves the verdicts",
  async (context) => {
    const {
      namespace,
      start: startController,
      setSecret,
    } = await scene(
      context,
      secret('cache-auth', { auth: 'first-password', note: 'a' }, { annotations: { 'lockstep/rotate': 'true' } }),
    );
    await untilClearlyAfter();
    await apply([idle('server'), idle('client', { annotations: { 'lockstep/after': 'server' } })], namespace);
    for (const name of ['server', 'client']) await untilReady(namespace, name);
    const controller = await startController(['--quiet-period=6s']);
    await controller.untilIdle();
    await untilPodsAreOld(namespace);

    await setPassword(namespace, 'second-password');
    const record = ['--controller-namespace', namespace];
    await until('the controller has seen it', async () =>
      (await stale(namespace, record)).readings.some(({ basis }) => basis === 'proven'),
    );
    await untilClearlyAfter();
    const result = await rotate(namespace, record);
    expect(subjectsWith('rotation-halted', result), result.stderr).toEqual([]);
    await untilPodsAreOld(namespace);
    // The same writer owns both keys, so by the timestamps the password has changed again.
    await setSecret({ note: 'b' }, 'cache-auth');
    const { readings } = await until('the record has caught up', async () => {
      const found = await stale(namespace, record);
      return found.readings.every(({ basis, verdict }) => verdict !== 'stale' || basis === 'proven') && found;
    });
    await controller.untilIdle();
    expect(await restarts(namespace)).toEqual({ client: 1, server: 1 });
    expect(readings).toMatchObject([
      { verdict: 'fresh', basis: 'proven' },
      { verdict: 'fresh', basis: 'proven' },
    ]);
    const estimated = await stale(namespace, ['--controller-namespace', 'default']);
    expect(subjectsWith('stale-value', estimated)).toEqual(['client', 'server']);
  },
);
