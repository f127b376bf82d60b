// The objects of one case, and its change. Each case has a source and a workload of its own.
import { call, create, pathOf } from '../lab/cluster.js';

export const CSI = 'secrets-store.csi.x-k8s.io/v1';
export const API_VERSIONS = {
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  Job: 'batch/v1',
  CronJob: 'batch/v1',
  Rollout: 'argoproj.io/v1alpha1',
};
const DEFAULTS = { kind: 'Deployment', source: 'Secret', way: 'envFrom', change: 'value' };
const container = (name, fields) => ({ name, image: 'localhost:5000/busybox:1', ...fields });

/** Each way of reading a source, as a part of a pod's spec. */
function waysOf({ source, optional }, name) {
  const field = source === 'Secret' ? 'secret' : 'configMap';
  const reference = { name, optional };
  const env = [{ name: 'VALUE', valueFrom: { [`${field}KeyRef`]: { ...reference, key: 'read' } } }];
  const envFrom = [{ [`${field}Ref`]: reference }];
  const volumeMounts = [{ name: 'files', mountPath: '/files' }];
  const volume = (more) => ({ [field]: { [source === 'Secret' ? 'secretName' : 'name']: name, optional, ...more } });
  const mounting = (fields, mount) => ({
    volumes: [{ name: 'files', ...fields }],
    containers: [container('app', { volumeMounts: [{ ...volumeMounts[0], ...mount }] })],
  });
  const volumes = [{ name: 'files', ...volume() }];
  return {
    none: {},
    env: { containers: [container('app', { env })] },
    envFrom: { containers: [container('app', { envFrom })] },
    prefix: { containers: [container('app', { envFrom: [{ ...envFrom[0], prefix: 'APP_' }] })] },
    hidden: { containers: [container('app', { envFrom, env: [{ name: 'read', value: 'fixed' }] })] },
    volume: mounting(volume()),
    items: mounting(volume({ items: [{ key: 'read', path: 'file' }] })),
    subPath: mounting(volume(), { subPath: 'read' }),
    projected: mounting({ projected: { sources: [{ [field]: reference }] } }),
    csi: mounting({ csi: { driver: 'secrets-store.csi.k8s.io', volumeAttributes: { secretProviderClass: name } } }),
    unmounted: { volumes },
    secondVolume: { ...mounting(volume()), volumes: [{ name: 'spare', ...volume() }, ...volumes] },
    initEnv: { initContainers: [container('init', { env })] },
    initVolume: { volumes, initContainers: [container('init', { volumeMounts })] },
    sidecar: { initContainers: [container('init', { envFrom, restartPolicy: 'Always' })] },
    second: { containers: [container('app'), container('second', { env })] },
    both: { volumes, containers: [container('app', { env }), container('second', { volumeMounts })] },
    initAndSecond: {
      volumes,
      initContainers: [container('init', { volumeMounts })],
      containers: [container('app'), container('second', { env })],
    },
    pullSecret: { imagePullSecrets: [{ name }] },
  };
}

function specOf({ kind, inTemplate, variable, spec }, name, reading) {
  const labels = { app: name };
  const pod = { schedulerName: 'none', containers: [container('app')], ...reading };
  if (variable) pod.containers[0].env = [{ name: variable, value: 'earlier' }];
  const template = { metadata: { labels, annotations: inTemplate }, spec: pod };
  const job = { template: { ...template, spec: { ...pod, restartPolicy: 'Never' } } };
  if (kind === 'CronJob') return { schedule: '0 0 29 2 *', jobTemplate: { spec: job }, ...spec };
  return { ...(kind === 'Job' ? job : { selector: { matchLabels: labels }, template }), ...spec };
}

function changesOf(source, holder) {
  const patch = (body) => () => call('PATCH', pathOf(holder), body);
  const values = (data) => (source.kind === 'Secret' ? { stringData: data } : { data });
  const remove = () => call('DELETE', pathOf(source));
  const recreate = (object) => () => remove().then(() => create(object));
  return {
    value: patch(holder === source ? values({ read: 'two' }) : { status: { objects: [{ id: 'db', version: '2' }] } }),
    otherKey: patch(values({ other: 'two' })),
    newKey: patch(values({ added: 'two' })),
    removedKey: patch({ data: { other: null } }),
    binary: patch({ binaryData: { bytes: 'AAEC' } }),
    metadata: patch({ metadata: { labels: { edited: 'yes' }, annotations: { edited: 'yes' } } }),
    create: () => create(source),
    delete: remove,
    recreate: recreate({ ...source, ...values({ read: 'two', other: 'one' }) }),
    recreateSame: recreate(source),
  };
}

/** In a case, `#` stands for its id. Its source is `src-#.x`. */
export function objectsOf(given, id, namespace) {
  const one = { ...DEFAULTS, ...JSON.parse(JSON.stringify(given).replaceAll('#', id)) };
  const [name, sourceName] = [`app-${id}`, `src-${id}.x`];
  const metadata = { namespace, name: sourceName, annotations: one.onSource, labels: one.sourceLabels };
  const data = { [one.source === 'Secret' ? 'stringData' : 'data']: { read: 'one', other: 'one' } };
  const mounted = one.source === 'SecretProviderClass';
  const source = { apiVersion: mounted ? CSI : 'v1', kind: one.source, metadata, ...(!mounted && data) };
  const status = { secretProviderClassName: sourceName, objects: [{ id: 'db', version: '1' }] };
  const mount = { apiVersion: CSI, kind: 'SecretProviderClassPodStatus', metadata: { namespace, name }, status };

  // An owner of a kind that the cluster lacks keeps the garbage collector away.
  const owner = { apiVersion: 'example.com/v1', kind: 'Operator', name, uid: name, controller: true };
  const workload = {
    apiVersion: API_VERSIONS[one.kind],
    kind: one.kind,
    metadata: { namespace, name, annotations: one.on, ownerReferences: one.owned && [owner] },
    spec: specOf(one, name, waysOf(one, sourceName)[one.way]),
  };
  const sources = one.change === 'create' ? [] : mounted ? [source, mount] : [source];
  const others = [];
  if (one.borrows) {
    const lender = { apiVersion: 'apps/v1', kind: 'Deployment', name: `lender-${id}` };
    others.push({
      ...lender,
      name: undefined,
      metadata: { namespace, name: lender.name },
      spec: { ...workload.spec, replicas: 0 },
    });
    workload.spec = { selector: workload.spec.selector, workloadRef: lender };
  }
  return {
    workload,
    objects: [...sources, ...others, workload],
    change: changesOf(source, mounted ? mount : source)[one.change],
  };
}
