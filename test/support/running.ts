// Live objects as an API server gives them, for the pure parts of `stale` and `rotate`. Times are seconds after `T0`.
import { Sources } from '../../src/rotate/stale/sources.js';
import { deployment, secret, secretVariable } from './objects.js';

const T0 = Date.UTC(2024, 0, 1);
export const time = (seconds) => new Date(T0 + seconds * 1000).toISOString().replace('.000', '');

export function owner(seconds, keys = ['auth'], field = 'data') {
  const fieldsV1 = { [`f:${field}`]: Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) };
  return { fieldsV1, time: seconds === undefined ? undefined : time(seconds) };
}

/** Secret `pw`, created at 0. */
export function liveSecret(managedFields, values = { auth: 'new-value' }) {
  const made = secret('pw', values, { namespace: 'shop' });
  return { ...made, metadata: { ...made.metadata, resourceVersion: '7', creationTimestamp: time(0), managedFields } };
}

export function reader(name, { image = 'app:1', container, ...rest } = {}) {
  const env = [secretVariable('PASSWORD', 'pw', 'auth')];
  const made = deployment(name, image, { namespace: 'shop', container: { env, ...container }, ...rest });
  const replicas = made.spec.replicas ?? 1;
  made.metadata.generation = 1;
  return { ...made, status: { observedGeneration: 1, replicas, updatedReplicas: replicas } };
}

let serial = 0;

export function podOf({ kind, metadata, spec }, started, { ready = true, state, status, ...extra } = {}) {
  const replicated = kind === 'Deployment';
  const name = `${metadata.name}-${++serial}`;
  const controller = replicated ? { kind: 'ReplicaSet', name: `${metadata.name}-abc` } : { kind, name: metadata.name };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      ...spec.template.metadata,
      name,
      namespace: 'shop',
      uid: name,
      creationTimestamp: time(started),
      labels: { ...spec.template.metadata.labels, ...(replicated && { 'pod-template-hash': 'abc' }) },
      ownerReferences: [{ ...controller, controller: true }],
      ...extra,
    },
    spec: spec.template.spec,
    status: {
      startTime: time(started),
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
      containerStatuses: spec.template.spec.containers.map((container) => ({
        name: container.name,
        state: state ?? { running: { startedAt: time(started) } },
        ...status,
      })),
    },
  };
}

export function evidence(sources, judge = () => undefined) {
  const found = new Sources();
  for (const source of sources) found.add(source);
  return { sources: found, proofs: { judge } };
}
