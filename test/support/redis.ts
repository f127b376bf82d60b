// Real Redis servers and clients that share one password: key `auth` of Secret `cache-auth`.
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEPLOYMENTS, PODS, SECRETS, SERVICES } from '../../src/kube/resources.js';
import { admin, apply, REGISTRY } from './cluster.js';
import { deployment, secret, secretVariable, service } from './objects.js';
import { until } from './wait.js';

export const IMAGE = `${REGISTRY}/redis:1`;
export const PASSWORD = secretVariable('REDIS_PASSWORD', 'cache-auth', 'auth');

/** Deployment `cache`. `args` replace those that set the password. */
export function redisServer({ args = ['--requirepass', '$(REDIS_PASSWORD)'], container, pod, ...rest } = {}) {
  return deployment('cache', IMAGE, {
    ...rest,
    pod: { terminationGracePeriodSeconds: 1, ...pod },
    container: {
      command: ['redis-server', '--save', '', ...args],
      env: [PASSWORD],
      ports: [{ containerPort: 6379 }],
      readinessProbe: { tcpSocket: { port: 6379 }, periodSeconds: 1 },
      ...container,
    },
  });
}

const PING_FOREVER = `trap 'exit 0' TERM
while :; do
  timeout 2 redis-cli -h "$REDIS_HOST" --user "$REDIS_USER" --pass "$REDIS_PASSWORD" --no-auth-warning ping 2>&1 </dev/null |
    head -n 1 >>"/pings/$HOSTNAME"
  sleep 0.3
done`;

function pingFolder(namespace) {
  return join(process.env.LOCKSTEP_LAB, 'pings', namespace);
}

/** A Deployment that logs in at `address` about three times a second. `replies` gives what it was told. */
export function redisClient(name, namespace, address, { user = 'default', password = PASSWORD, ...rest } = {}) {
  mkdirSync(pingFolder(namespace), { recursive: true });
  return deployment(name, IMAGE, {
    ...rest,
    pod: { terminationGracePeriodSeconds: 1, volumes: [{ name: 'pings', hostPath: { path: pingFolder(namespace) } }] },
    container: {
      command: ['sh', '-c', PING_FOREVER],
      env: [{ name: 'REDIS_HOST', value: address }, { name: 'REDIS_USER', value: user }, password],
      volumeMounts: [{ name: 'pings', mountPath: '/pings' }],
    },
  });
}

/** The first line of each reply that the namespace's clients got, or one pod. */
export function replies(namespace, pod) {
  const folder = pingFolder(namespace);
  const files = readdirSync(folder).filter((file) => !pod || file === pod);
  return files.flatMap((file) => readFileSync(join(folder, file), 'utf8').split('\n').filter(Boolean));
}

export function wrongPasswords(namespace) {
  return replies(namespace).filter((reply) => reply.includes('WRONGPASS')).length;
}

/** The pods with the label `app: NAME` that are not stopping. */
export async function podsOfApp(namespace, app) {
  const pods = await admin.list(PODS, { namespace, labelSelector: `app=${app}` });
  return pods.filter(({ metadata }) => !metadata.deletionTimestamp);
}

export function untilReady(namespace, app, count = 1) {
  return until(`${app} has ${count} ready`, async () => {
    const pods = await podsOfApp(namespace, app);
    const ready = pods.every(({ status }) =>
      status.conditions?.some((one) => one.type === 'Ready' && one.status === 'True'),
    );
    return ready && pods.length === count && pods;
  });
}

/** Waits until each present pod of the clients has logged in once more. */
export async function untilServed(namespace, clients) {
  for (const client of clients) {
    const before = new Map();
    await until(`${client} is served`, async () => {
      const names = (await podsOfApp(namespace, client)).map(({ metadata }) => metadata.name);
      for (const name of names) if (!before.has(name)) before.set(name, replies(namespace, name).length);
      return (
        names.length > 0 && names.every((name) => replies(namespace, name).slice(before.get(name)).includes('PONG'))
      );
    });
  }
}

/** Waits until the clock is so far past a time that Lockstep cannot take the two for a near tie. */
export function untilClearlyAfter(time = Date.now()) {
  const clear = Math.floor(time / 1000) * 1000 + 3000;
  return until('the near tie is over', () => Date.now() >= clear);
}

/** Waits until a change would clearly come after the start of every container in the namespace. */
export async function untilPodsAreOld(namespace) {
  const statuses = (await admin.list(PODS, { namespace })).flatMap(({ status }) => status.containerStatuses ?? []);
  await untilClearlyAfter(Math.max(0, ...statuses.map(({ state }) => Date.parse(state.running?.startedAt) || 0)));
}

/** Creates the Secret, and Service `cache`, whose address it gives. The lab has no DNS. */
export async function prepareCache(namespace, password, secretMetadata = {}) {
  await admin.create(SECRETS, { namespace }, secret('cache-auth', { auth: password }, secretMetadata));
  return (await admin.create(SERVICES, { namespace }, service('cache', { port: 6379 }))).spec.clusterIP;
}

/**
 * A server and its clients, all logged in and old enough for a change to be clearly later than their start.
 * `server` and `client` are options for `redisServer` and `redisClient`.
 */
export async function startStack(namespace, options = {}) {
  const { password = 'first-password', clients = ['api'], server, client, secretMetadata } = options;
  const address = await prepareCache(namespace, password, secretMetadata);
  await apply(
    [redisServer(server), ...clients.map((name) => redisClient(name, namespace, address, client))],
    namespace,
  );
  await untilReady(namespace, 'cache');
  for (const name of clients) await untilReady(namespace, name, client?.spec?.replicas);
  await untilServed(namespace, clients);
  await untilPodsAreOld(namespace);
  return address;
}

export function setPassword(namespace, password) {
  const data = { auth: Buffer.from(password).toString('base64') };
  return admin.patch(SECRETS, { namespace, name: 'cache-auth' }, { data });
}

/** How often each Deployment has been given a new pod template. */
export async function restarts(namespace) {
  const deployments = await admin.list(DEPLOYMENTS, { namespace });
  return Object.fromEntries(
    deployments.map(({ metadata }) => [
      metadata.name,
      Number(metadata.annotations?.['deployment.kubernetes.io/revision'] ?? 1) - 1,
    ]),
  );
}
