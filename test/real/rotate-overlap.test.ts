import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DEPLOYMENTS, SECRETS, STATEFUL_SETS } from '../../src/kube/resources.js';
import { admin, apply, kubeconfigWithRights, kubectl, newNamespace } from '../support/cluster.js';
import { secret, secretVariable } from '../support/objects.js';
import {
  IMAGE,
  PASSWORD,
  podsOfApp,
  prepareCache,
  redisClient,
  restarts,
  setPassword,
  startStack,
  untilPodsAreOld,
  untilReady,
  untilServed,
  wrongPasswords,
} from '../support/redis.js';
import { expectNoLeak, idle, podIds, rotate, rotateAndKill, rotated, stale } from '../support/rotation.js';
import { startSentinels } from '../support/sentinel.js';
import { until } from '../support/wait.js';

const annotations = { 'lockstep/overlap': 'redis' };

/** Logs in with the password that the container holds. */
function redisCli(namespace, pod, words) {
  return kubectl(['exec', '-n', namespace, pod, '--', 'sh', '-c', `REDISCLI_AUTH=$REDIS_PASSWORD redis-cli ${words}`]);
}

async function storedPassword(namespace) {
  return Buffer.from((await admin.get(SECRETS, { namespace, name: 'cache-auth' })).data.auth, 'base64').toString();
}

test.concurrent(
  'ten rotations in a row refuse no login, whatever the password holds',
  { timeout: 900_000 },
  async (context) => {
    const namespace = await newNamespace(context);
    await startStack(namespace, { server: { annotations } });
    const passwords = [
      'with some spaces',
      'double"quoted"word',
      "single'quoted'word",
      '$HOME and $(REDIS_PASSWORD) too',
      '`id`; exit 7 && echo',
      'back\\slash\\x41\\n',
      'pässwörd-密码',
      '>#~*&|<%s,comma',
      ' padded on both sides ',
      'two\nlines-in-one',
    ];
    const results = [];
    for (const password of passwords) {
      await setPassword(namespace, password);
      const result = await rotate(namespace);
      results.push(result);
      expect(result.findings, result.stderr).toEqual([]);
      expect(result.restarted.map(({ name }) => name)).toEqual(['api', 'cache']);
      await untilServed(namespace, ['api']);
    }
    expect(wrongPasswords(namespace)).toBe(0);
    expect(await restarts(namespace)).toEqual({ api: 10, cache: 10 });
    const [server] = await podsOfApp(namespace, 'cache');
    expect((await redisCli(namespace, server.metadata.name, 'acl list')).match(/#[0-9a-f]{64}/g)).toHaveLength(1);
    await expectNoLeak(namespace, passwords, results);
  },
);

test.concurrent('--from-stdin refuses no login while the clients of a named user scale up', async (context) => {
  const namespace = await newNamespace(context);
  const args = ['--user', 'default', 'off', '--user', 'shop', 'on', '>$(REDIS_PASSWORD)', '~*', '+@all'];
  await startStack(namespace, { server: { annotations, args }, client: { user: 'shop' } });

  const rotation = rotate(namespace, ['--from-stdin', 'auth'], { input: 'told "first" $1\n' });
  const scale = (replicas) => admin.patch(DEPLOYMENTS, { namespace, name: 'api' }, { spec: { replicas } });
  await scale(2);
  await until('the value is written', async () => (await storedPassword(namespace)) === 'told "first" $1');
  await scale(3);
  const result = await rotation;

  expect(result.findings, result.stderr).toEqual([]);
  expect(result.stderr).toMatch(
    /overlap confirmed[^]*wrote key auth[^]*overlap confirmed[^]*api: restarting[^]*overlap confirmed[^]*cache: restarting/,
  );
  await untilReady(namespace, 'api', 3);
  await untilServed(namespace, ['api']);
  expect(wrongPasswords(namespace)).toBe(0);
  expect(await restarts(namespace)).toEqual({ api: 1, cache: 1 });
  await expectNoLeak(namespace, ['told "first" $1', 'first-password'], [result]);
});

test.concurrent('three pods with Sentinel are left alone without the overlap, and roll with it', async (context) => {
  const namespace = await newNamespace(context);
  const address = await prepareCache(namespace, 'first-password');
  await startSentinels(namespace);
  await apply(redisClient('api', namespace, address), namespace);
  await untilServed(namespace, ['api']);
  await untilReady(namespace, 'api');
  const acquainted = async () => {
    const views = await Promise.all(
      [0, 1, 2].map((index) => redisCli(namespace, `cache-${index}`, '-p 26379 info sentinel')),
    );
    return views.every((view) => view.includes('status=ok') && view.includes('sentinels=3'));
  };
  await until('the Sentinels know each other', acquainted);
  await untilPodsAreOld(namespace);
  const before = await podIds(namespace);
  await setPassword(namespace, 'second $password');

  const refused = await rotate(namespace);
  expect(refused).toMatchObject({ status: 1, codes: ['rotation-halted'], restarted: [] });
  expect(refused.findings[0].message).toContain('replicated Redis without an overlap');
  expect(await podIds(namespace)).toEqual(before);

  await admin.patch(STATEFUL_SETS, { namespace, name: 'cache' }, { metadata: { annotations } });
  expect(await rotated(namespace)).toEqual(['api', 'cache']);
  expect((await podIds(namespace)).filter((id) => before.includes(id))).toEqual([]);
  await untilServed(namespace, ['api']);
  await until('the Sentinels know each other again', acquainted);
  expect(wrongPasswords(namespace)).toBe(0);
  // The master restarted first, so every older replica and Sentinel has had to log in to its pod.
  for (const port of [6379, 26379])
    expect(await redisCli(namespace, 'cache-2', `-p ${port} acl log`)).not.toContain('auth');
});

test.concurrent('a killed rotation with an overlap goes on, and restarts each workload once', async (context) => {
  const namespace = await newNamespace(context);
  // Only an init container reads the Secret, so the recipe must find the old password in the configuration.
  const volumeMounts = [{ name: 'config', mountPath: '/config' }];
  const bake = ['sh', '-c', `printf 'save ""\\nrequirepass "%s"\\n' "$REDIS_PASSWORD" >/config/redis.conf`];
  const initContainers = [{ name: 'bake', image: IMAGE, command: bake, env: [PASSWORD], volumeMounts }];
  const container = { command: ['redis-server', '/config/redis.conf'], env: [], volumeMounts };
  const pod = { initContainers, volumes: [{ name: 'config', emptyDir: {} }] };
  await startStack(namespace, { server: { annotations, container, pod } });
  await setPassword(namespace, 'second-password');
  expect(await rotateAndKill(namespace, /step 1/)).toBe('SIGKILL');
  for (const progress of [/overlap confirmed/, /api: /, /api: .* ready\n/, /cache: /])
    await rotateAndKill(namespace, progress);
  await rotated(namespace);

  await untilServed(namespace, ['api']);
  expect(await restarts(namespace)).toEqual({ api: 1, cache: 1 });
  expect(wrongPasswords(namespace)).toBe(0);
});

test.concurrent(
  'overlap-command gets the value in every pod, and no client restarts while it fails',
  async (context) => {
    const namespace = await newNamespace(context);
    await apply(secret('cache-auth', { auth: 'first-password', user: 'shop' }), namespace);
    const command = 'tee "/told/$HOSTNAME-$LOCKSTEP_KEY" && [ -e /tmp/willing ]';
    const told = { hostPath: { path: `${process.env.LOCKSTEP_LAB}/told-${namespace}`, type: 'DirectoryOrCreate' } };
    const server = idle('db', {
      annotations: { 'lockstep/overlap-command': command },
      spec: { replicas: 2 },
      container: {
        env: [PASSWORD, secretVariable('USER', 'cache-auth', 'user')],
        volumeMounts: [{ name: 'told', mountPath: '/told' }],
      },
      pod: { volumes: [{ name: 'told', ...told }] },
    });
    await apply([server, idle('api')], namespace);
    const pods = (await untilReady(namespace, 'db', 2)).map(({ metadata }) => metadata.name);
    await untilReady(namespace, 'api');
    await untilPodsAreOld(namespace);
    const value = 'a "new" $value\nof two lines\n';
    const fromStdin = (args = []) => rotate(namespace, ['--from-stdin', 'auth', ...args], { input: value });

    const rules = [
      {
        apiGroups: ['', 'apps', 'networking.k8s.io'],
        resources: [
          'pods',
          'secrets',
          'configmaps',
          'services',
          'deployments',
          'statefulsets',
          'daemonsets',
          'networkpolicies',
        ],
        verbs: ['get', 'list', 'patch'],
      },
    ];
    const forbidden = await fromStdin(['--kubeconfig', await kubeconfigWithRights(namespace, rules)]);
    expect(forbidden.findings[0].message).toContain('resources: ["pods/exec"], verbs: ["get", "create"]');
    const failed = await fromStdin();
    expect(failed).toMatchObject({ status: 1, codes: ['rotation-halted'], restarted: [] });
    expect(failed.findings[0].message).toMatch(
      /overlap-command ended with status 1.*Not restarted: Deployment api.*not written/,
    );
    expect(await storedPassword(namespace)).toBe('first-password');
    expect(await restarts(namespace)).toEqual({ api: 0, db: 0 });

    for (const pod of pods) await kubectl(['exec', '-n', namespace, pod, '--', 'touch', '/tmp/willing']);
    const done = await fromStdin();
    expect(done.findings, done.stderr).toEqual([]);
    expect(done.restarted.map(({ name }) => name)).toEqual(['api', 'db']);
    for (const pod of pods) expect(readFileSync(`${told.hostPath.path}/${pod}-auth`, 'utf8')).toBe(value);
    expect((await stale(namespace)).findings).toEqual([]);
    await expectNoLeak(namespace, [value, 'a "new" $value'], [forbidden, failed, done]);
  },
);
