// For tests of `stale` and `rotate` on real pods.
import { expect } from 'vitest';
import { EVENTS, PODS, REPLICA_SETS, STATEFUL_SETS, DEPLOYMENTS } from '../../src/kube/resources.js';
import { lockstepJson, startLockstep } from './cli.js';
import { admin, REGISTRY } from './cluster.js';
import { deployment } from './objects.js';
import { PASSWORD } from './redis.js';
import { until } from './wait.js';

/** A workload that reads the password and does nothing. */
export function idle(name, { container, pod, ...rest } = {}) {
  return deployment(name, `${REGISTRY}/busybox:1`, {
    ...rest,
    pod: { terminationGracePeriodSeconds: 1, ...pod },
    container: { command: ['sh', '-c', 'trap exit TERM; sleep 100000 & wait'], env: [PASSWORD], ...container },
  });
}

export function stale(namespace, args = []) {
  return lockstepJson(['stale', '-n', namespace, ...args]);
}

export function rotate(namespace, args = [], options = {}) {
  return lockstepJson(['rotate', 'secret/cache-auth', '-n', namespace, ...args], options);
}

/** Runs a rotation that must succeed without a finding, and gives the names of what it restarted, in order. */
export async function rotated(namespace, args, options) {
  const { findings, status, restarted, stderr } = await rotate(namespace, args, options);
  expect({ findings, status }, stderr).toEqual({ findings: [], status: 0 });
  return restarted.map(({ name }) => name);
}

/** Starts a rotation, and kills it once its progress matches. An earlier run may have got further, and left it less. */
export async function rotateAndKill(namespace, progress) {
  const running = startLockstep(['rotate', 'secret/cache-auth', '-n', namespace]);
  running.child.stderr.on('data', () => progress.test(running.stderr) && running.child.kill('SIGKILL'));
  return (await running.ended).signal;
}

export function subjectsWith(code, { findings }) {
  return findings.flatMap((finding) => (finding.code === code ? finding.subject.name : [])).sort();
}

export async function podIds(namespace, labelSelector) {
  return (await admin.list(PODS, { namespace, labelSelector })).map(({ metadata }) => metadata.uid).sort();
}

export function untilNoPodStops(namespace) {
  return until('no pod is stopping', async () =>
    (await admin.list(PODS, { namespace })).every(({ metadata }) => !metadata.deletionTimestamp),
  );
}

/** No value may be in what the commands printed, or in any object that a rotation writes or causes. */
export async function expectNoLeak(namespace, values, results) {
  const kinds = [EVENTS, DEPLOYMENTS, STATEFUL_SETS, REPLICA_SETS, PODS];
  const objects = await Promise.all(kinds.map((kind) => admin.list(kind, { namespace })));
  const text = [JSON.stringify(objects), ...results.flatMap(({ stdout, stderr }) => [stdout, stderr])].join('\n');
  expect(text).toContain('Restarted for a change in Secret');
  for (const value of values) {
    for (const form of [value, JSON.stringify(value).slice(1, -1), Buffer.from(value).toString('base64')]) {
      expect(text.includes(form), `${form} shows`).toBe(false);
    }
  }
}
