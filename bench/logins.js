// The password of a real Redis changes while two clients log in five times a second each. How many logins fail?
//   test/lab/run node bench/logins.js [--peer RELOADER] [--rounds 3]
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { figure } from './measure.js';
import {
  call,
  create,
  createAll,
  createNamespace,
  get,
  pathOf,
  reader,
  removeDeployments,
  until,
} from './lab/cluster.js';
import { inTurn, LOCKSTEP, readFlags, start } from './rotation/controllers.js';

const { contenders, rounds } = readFlags({ rounds: 3 });
const CLIENTS = ['api', 'worker'];
const PASSWORD = { name: 'REDIS_PASSWORD', valueFrom: { secretKeyRef: { name: 'cache-auth', key: 'auth' } } };
const PING_FOREVER = `trap 'exit 0' TERM
while :; do
  reply=$(timeout 2 redis-cli -h "$REDIS_HOST" --pass "$REDIS_PASSWORD" --no-auth-warning ping 2>&1 </dev/null | head -n 1)
  echo "\${reply:-no reply}" >>"/replies/$HOSTNAME"
  sleep 0.2
done`;
const UNITS = {
  refused: ['refused for a wrong password', 'logins'],
  unanswered: ['not answered', 'logins'],
  served: ['served', 'logins'],
  seconds: ['until all run on the new password', 's'],
  requests: ['in all', 'requests'],
  megabytes: ['peak memory', 'MB'],
};

function running(namespace, name, container, volumes) {
  const deployment = reader(namespace, name, { image: 'localhost:5000/redis:1', ...container });
  Object.assign(deployment.spec.template.spec, { schedulerName: undefined, terminationGracePeriodSeconds: 3, volumes });
  return deployment;
}

/** Waits until each Deployment has one pod, which is ready and not among the old. Gives their names. */
async function untilReplaced(namespace, count, old = []) {
  let names;
  const isReady = ({ status }) => status.containerStatuses?.[0].ready;
  const replaced = async () => {
    const { items } = await get(`/api/v1/namespaces/${namespace}/pods`);
    names = items.map(({ metadata }) => metadata.name);
    return items.length === count && items.every(isReady) && !names.some((name) => old.includes(name));
  };
  await until('the pods are ready', replaced, 250);
  return names;
}

async function startStack(namespace, folder) {
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { namespace, name: 'cache' } };
  const { spec } = JSON.parse(
    await create({ ...service, spec: { selector: { app: 'cache' }, ports: [{ port: 6379 }] } }),
  );
  const server = running(namespace, 'cache', {
    command: ['redis-server', '--save', '', '--requirepass', '$(REDIS_PASSWORD)'],
    env: [PASSWORD],
    ports: [{ containerPort: 6379 }],
    // Without it, a Redis that stops is gone before its Service has let go of it, whoever restarts it.
    lifecycle: { preStop: { sleep: { seconds: 2 } } },
    readinessProbe: { tcpSocket: { port: 6379 }, periodSeconds: 1 },
  });
  server.metadata.annotations['lockstep/overlap'] = 'redis';
  const client = {
    command: ['sh', '-c', PING_FOREVER],
    env: [{ name: 'REDIS_HOST', value: spec.clusterIP }, PASSWORD],
    volumeMounts: [{ name: 'replies', mountPath: '/replies' }],
  };
  const volumes = [{ name: 'replies', hostPath: { path: folder } }];
  await createAll([server, ...CLIENTS.map((name) => running(namespace, name, client, volumes))]);
  return untilReplaced(namespace, CLIENTS.length + 1);
}

const failures = [];
await inTurn(contenders, rounds, UNITS, async (contender, turn) => {
  const namespace = `redis-${turn}`;
  const folder = join(process.env.LOCKSTEP_LAB, namespace);
  const replies = (pod) => readFileSync(join(folder, pod), { encoding: 'utf8', flag: 'a+' }).split('\n').slice(0, -1);
  const untilServed = (pods) =>
    until('the clients are served', () =>
      pods.every((pod) => pod.startsWith('cache') || replies(pod).at(-1) === 'PONG'),
    );
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'cache-auth' } };
  mkdirSync(folder);
  await createNamespace(namespace);
  await create({ ...secret, stringData: { auth: 'first-password' } });
  const old = await startStack(namespace, folder);
  await untilServed(old);
  const controller = await start(contender, { flags: [`--namespaces=${namespace}`], sources: 2 });
  await sleep(2000);

  const before = new Map(old.map((pod) => [pod, replies(pod).length]));
  const changed = performance.now();
  await call('PATCH', pathOf(secret), { stringData: { auth: 'second-password' } });
  await untilServed(await untilReplaced(namespace, old.length, old));
  const seconds = (performance.now() - changed) / 1000;
  await sleep(2000);
  const all = readdirSync(folder).flatMap((pod) => replies(pod).slice(before.get(pod)));
  const [served, refused] = [/^PONG/, /WRONGPASS/].map((reply) => all.filter((one) => reply.test(one)).length);
  const megabytes = controller.megabytes();
  await controller.stop();
  await removeDeployments(namespace);
  if (contender === LOCKSTEP) failures.push(refused);
  const requests = await controller.requests();
  return { refused, unanswered: all.length - served - refused, served, seconds, requests, megabytes };
});
figure('refused in the worst round', Math.max(...failures), 'logins', 0);
