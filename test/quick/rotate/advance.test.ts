import { expect, test } from 'vitest';
import { KubeError } from '../../../src/kube/errors.js';
import { advance, annotating, restartMethod } from '../../../src/rotate/advance.js';
import { podsOf } from '../../../src/rotate/pods.js';
import { podOf, reader, time } from '../../support/running.js';

/** One move, where pods from before second 100 are stale. `writes` lists what it asked the API server for. */
async function move(object, pods, { refusal, ...options } = {}) {
  const writes = [];
  const write = async (_, { name }, body) => {
    if (refusal) throw new KubeError(refusal, 'refused');
    writes.push({ name, body });
  };
  const isStale = (pod) => pod.metadata.creationTimestamp < time(100);
  const restart = { isStale, patch: annotating({ mark: 'new' }), ...options };
  return { ...(await advance({ patch: write, create: write }, object, pods, restart)), writes };
}

const api = reader('api');
const rolling = (annotations, status) => {
  const object = structuredClone(api);
  object.spec.template.metadata.annotations = annotations;
  return { ...object, status: { ...api.status, replicas: 2, ...status } };
};

test('patches only the version that it read, and waits if that is gone', async () => {
  const object = { ...api, metadata: { ...api.metadata, resourceVersion: '5' } };
  const { writes } = await move(object, [podOf(api, 0)]);
  expect(writes).toMatchObject([{ body: { metadata: { resourceVersion: '5' }, spec: { template: {} } } }]);
  expect(await move(object, [podOf(api, 0)], { refusal: 409 })).toMatchObject({ state: 'waiting', writes: [] });
});

test("joins anyone's rollout that will replace the stale pods, and no other", async () => {
  const object = rolling({ 'kubectl.kubernetes.io/restartedAt': 'now' });
  expect(await move(object, [podOf(api, 0), podOf(object, 200)])).toMatchObject({ state: 'waiting', writes: [] });
  expect((await move(object, [podOf(api, 0), podOf(object, 50)])).did).toBe('template');
  const unseen = { ...api, metadata: { ...api.metadata, generation: 2 } };
  expect((await move(unseen, [podOf(api, 0)])).writes).toEqual([]);
});

test('evicts, and does not patch again, once another writer has undone the patch', async () => {
  expect((await move(api, [podOf(api, 0)], { patched: true })).did).toBe('evict');
});

test('is done only when the new pods are ready and the old ones are gone', async () => {
  const stopping = podOf(api, 0, { deletionTimestamp: time(200) });
  const states = [[podOf(api, 200)], [podOf(api, 200), stopping], [podOf(api, 200, { ready: false })], []];
  const results = await Promise.all(states.map((pods) => move(api, pods)));
  expect(results.map(({ state }) => state)).toEqual(['done', 'waiting', 'waiting', 'waiting']);
  expect((await move(rolling({}), [podOf(api, 200)])).state).toBe('waiting');
});

test('does not trust a young pod without a readiness probe', async () => {
  const probed = reader('api', { container: { readinessProbe: { tcpSocket: { port: 1 } } } });
  expect((await move(api, [podOf(api, 200)], { steadyFor: Infinity })).state).toBe('waiting');
  expect((await move(probed, [podOf(probed, 200)], { steadyFor: Infinity })).state).toBe('done');
});

test("fails at a third crash or a passed deadline, without the container's own words", async () => {
  const crashed = (restartCount) => {
    const status = { restartCount, lastState: { terminated: { exitCode: 1, message: 'bad value hunter2' } } };
    return [podOf(api, 200, { ready: false, state: { waiting: { reason: 'CrashLoopBackOff' } }, status })];
  };
  expect((await move(api, crashed(1))).state).toBe('waiting');
  expect(await move(api, crashed(2))).toMatchObject({
    state: 'failed',
    detail: expect.stringMatching(/3 times, last with status 1$/),
  });
  const late = rolling({}, { conditions: [{ reason: 'ProgressDeadlineExceeded' }] });
  expect((await move(late, [])).state).toBe('failed');
});

test('waits for a client whose crashes came before its server was mended', async () => {
  const status = { restartCount: 9, lastState: { terminated: { exitCode: 1, startedAt: time(300) } } };
  const pods = [podOf(api, 200, { ready: false, state: { waiting: { reason: 'CrashLoopBackOff' } }, status })];
  const late = rolling({}, { conditions: [{ reason: 'ProgressDeadlineExceeded', lastUpdateTime: time(300) }] });
  const stateSince = async (seconds) => (await move(late, pods, { servedSince: Date.parse(time(seconds)) })).state;
  expect([await stateSince(400), await stateSince(250)]).toEqual(['waiting', 'failed']);
});

test('evicts the next pod only when the last one has a ready successor', async () => {
  const store = reader('store', { kind: 'StatefulSet', spec: { replicas: 2, updateStrategy: { type: 'OnDelete' } } });
  const old = podOf(store, 0);
  for (const others of [[], [podOf(store, 200, { ready: false })], [podOf(store, 0, { deletionTimestamp: time(1) })]]) {
    expect((await move(store, [old, ...others])).writes).toEqual([]);
  }
  const { writes } = await move(store, [old, podOf(store, 200)]);
  expect(writes).toMatchObject([
    { name: old.metadata.name, body: { deleteOptions: { preconditions: { uid: old.metadata.uid } } } },
  ]);
});

test.for([
  [api, 'template'],
  [{ ...api, metadata: { ownerReferences: [{ kind: 'Redis', controller: true }] } }, 'evict'],
  [reader('a', { annotations: { 'lockstep/restart': 'evict' } }), 'evict'],
  [reader('a', { kind: 'StatefulSet', spec: { updateStrategy: { rollingUpdate: { partition: 1 } } } }), 'evict'],
  [reader('a', { kind: 'Job' }), undefined],
])('chooses the way to restart (%#)', ([object, method]) => {
  expect(restartMethod(object)).toBe(method);
});

test('a workload does not own the pods of one with a longer name', () => {
  const pods = [podOf(api, 0), podOf(reader('api-v2'), 0), podOf(reader('api', { kind: 'StatefulSet' }), 0)];
  expect(podsOf(api, pods)).toEqual([pods[0]]);
});
