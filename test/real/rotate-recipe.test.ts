// The Redis recipe on the forms that well-known charts give a server.
import { expect, test } from 'vitest';
import { apply, kubectl, newNamespace } from '../support/cluster.js';
import { secret } from '../support/objects.js';
import {
  IMAGE,
  PASSWORD,
  podsOfApp,
  redisServer,
  restarts,
  setPassword,
  startStack,
  untilPodsAreOld,
  untilReady,
  untilServed,
  wrongPasswords,
} from '../support/redis.js';
import { idle, rotate, rotated } from '../support/rotation.js';
import { until } from '../support/wait.js';

const annotations = { 'lockstep/overlap': 'redis' };

async function inServer(namespace, ...command) {
  const [pod] = await podsOfApp(namespace, 'cache');
  return kubectl(['exec', '-n', namespace, pod.metadata.name, '--', ...command]);
}

test.concurrent('a password in a mounted file rotates by --from-stdin, and halts once it is lost', async (context) => {
  const namespace = await newNamespace(context);
  const container = {
    command: ['sh', '-c', 'exec redis-server --save "" --requirepass "$(cat /secrets/auth)"'],
    env: [],
    volumeMounts: [{ name: 'secrets', mountPath: '/secrets' }],
  };
  const pod = { volumes: [{ name: 'secrets', secret: { secretName: 'cache-auth' } }] };
  await startStack(namespace, { server: { annotations, container, pod } });

  expect(await rotated(namespace, ['--from-stdin', 'auth'], { input: 'second password\n' })).toEqual(['api', 'cache']);
  await untilServed(namespace, ['api']);
  await untilPodsAreOld(namespace);

  await setPassword(namespace, 'third-password');
  await until('the file has followed', async () => /third/.test(await inServer(namespace, 'cat', '/secrets/auth')));
  const late = await rotate(namespace);
  expect(late).toMatchObject({ status: 1, codes: ['rotation-halted'], restarted: [] });
  expect(late.findings[0].message).toContain('Redis accepts none of the passwords in its container');
  expect(await restarts(namespace)).toEqual({ api: 1, cache: 1 });
  expect(wrongPasswords(namespace)).toBe(0);
});

const BAKE = `printf 'save ""\\nrequirepass "%s"\\n' "$REDIS_PASSWORD" >/config/redis.conf
printf 'sentinel monitor main 127.0.0.1 6379 2\\nsentinel auth-pass main "%s"\\n' "$REDIS_PASSWORD" >/config/sentinel.conf`;

test.concurrent('a Sentinel without a password stays so, and presents the new one to its server', async (context) => {
  const namespace = await newNamespace(context);
  const common = { image: IMAGE, env: [PASSWORD], volumeMounts: [{ name: 'config', mountPath: '/config' }] };
  const listening = (name, port, ...args) => ({
    ...common,
    name,
    command: ['redis-server', `/config/${name}.conf`, ...args],
    ports: [{ containerPort: port }],
    readinessProbe: { tcpSocket: { port }, periodSeconds: 1, timeoutSeconds: 10 },
  });
  const pod = {
    initContainers: [{ ...common, name: 'bake', command: ['sh', '-c', BAKE] }],
    containers: [listening('redis', 6379), listening('sentinel', 26379, '--sentinel')],
    volumes: [{ name: 'config', emptyDir: {} }],
  };
  // The client's new pod fails on the new value, so the rotation halts while the old server is there to be looked at.
  const command = ['sh', '-c', '[ "$REDIS_PASSWORD" = first-password ] && exec httpd -f -p 8080'];
  const client = idle('api', {
    container: { command, readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 } },
  });
  await apply([secret('cache-auth', { auth: 'first-password' }), redisServer({ annotations, pod }), client], namespace);
  for (const name of ['cache', 'api']) await untilReady(namespace, name);
  await untilPodsAreOld(namespace);
  await setPassword(namespace, 'second-password');

  const result = await rotate(namespace, ['--timeout', '1s']);
  expect(result.stderr).toContain('overlap confirmed: Deployment cache');
  expect(result.findings).toMatchObject([{ code: 'rotation-halted', related: [{ name: 'cache' }] }]);
  for (const password of ['first-password', 'second-password'])
    expect(await inServer(namespace, 'redis-cli', '--pass', password, 'ping')).toContain('PONG');
  expect(await inServer(namespace, 'redis-cli', '-p', '26379', 'ping')).toContain('PONG');
  expect(await inServer(namespace, 'cat', '/config/sentinel.conf')).toMatch(/auth-pass main "?second-password/);
});
