// A controller in a cluster full of Secrets and ConfigMaps, of which a few change.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, range } from '../measure.js';
import { call, createAll, createNamespace, reader, until, watchTemplates } from '../lab/cluster.js';
import { inTurn, LOCKSTEP, start } from './controllers.js';

const [NAMESPACES, CHANGES, QUIET_PERIOD] = [5, 7, 500];
const UNITS = {
  megabytes: ['peak memory', 'MB'],
  seconds: ['time to sync', 's'],
  cpuSeconds: ['CPU time', 's'],
  delay: ['from a change to its patch, beyond any quiet period', 'ms'],
  syncRequests: ['to sync', 'requests'],
  requests: [`with ${CHANGES} changes`, 'requests'],
};

const namespaceOf = (index) => `crowd-${index % NAMESPACES}`;
const text = (bytes) => randomBytes(Math.ceil(bytes / 2)).toString('hex');

export async function createNamespaces() {
  await Promise.all(range(NAMESPACES).map((index) => createNamespace(namespaceOf(index))));
}

export function createSources(kind, indexes, bytes) {
  return createAll(indexes, (index) => ({
    apiVersion: 'v1',
    kind,
    metadata: { namespace: namespaceOf(index), name: `source-${index}` },
    [kind === 'Secret' ? 'stringData' : 'data']: { password: text(24), user: text(8), payload: text(bytes) },
  }));
}

/** Each reads the Secret with its index, and the ConfigMap if there is one. */
export function createWorkloads(indexes) {
  return createAll(indexes, (index) =>
    reader(namespaceOf(index), `app-${index}`, {
      env: [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: `source-${index}`, key: 'password' } } }],
      envFrom: [{ configMapRef: { name: `source-${index}`, optional: true } }],
    }),
  );
}

export function measureCrowd(contenders, rounds, workloads) {
  return inTurn(contenders, rounds, UNITS, async (contender, turn) => {
    const controller = await start(contender, { own: [`--quiet-period=${QUIET_PERIOD}ms`] });
    const syncRequests = await controller.requests();
    const { changed, stop } = await watchTemplates();
    const delays = [];
    for (const index of range(CHANGES, turn * CHANGES).map((index) => index % workloads)) {
      await sleep(300);
      const path = `/api/v1/namespaces/${namespaceOf(index)}/secrets/source-${index}`;
      await call('PATCH', path, { stringData: { password: text(24) } });
      const due = performance.now() + (contender === LOCKSTEP ? QUIET_PERIOD : 0);
      await until(`app-${index} is patched`, () => changed.has(`app-${index}`));
      delays.push(changed.get(`app-${index}`) - due);
    }
    stop();
    if (changed.size !== CHANGES) throw new Error(`${contender.name} patched ${changed.size} of ${CHANGES} workloads`);
    const used = { megabytes: controller.megabytes(), cpuSeconds: controller.cpuSeconds() };
    await controller.stop();
    const requests = await controller.requests();
    return { ...used, seconds: controller.secondsToSync, delay: median(delays), syncRequests, requests };
  });
}
