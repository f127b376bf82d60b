// The lab's API server, as its administrator.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';

if (!process.env.LOCKSTEP_LAB) throw new Error('run this inside test/lab/run');

export const kubeconfig = JSON.parse(execFileSync('kubectl', ['config', 'view', '--flatten', '-o', 'json']));
const [{ cluster }] = kubeconfig.clusters;
const agent = new Agent({ keepAlive: true, ca: Buffer.from(cluster['certificate-authority-data'], 'base64') });
const PATIENCE = 10 * 60_000;

async function open(method, path, body) {
  const headers = {
    authorization: `Bearer ${kubeconfig.users[0].user.token}`,
    'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
  };
  const outgoing = request(cluster.server + path, { method, headers, agent }).end(JSON.stringify(body));
  const [response] = await once(outgoing, 'response');
  if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${await text(response)}`);
  return response;
}

export async function call(method, path, body) {
  return text(await open(method, path, body));
}

export async function get(path) {
  return JSON.parse(await call('GET', path));
}

/** The path of an object's list, or with `metadata.name` of the object. */
export function pathOf({ apiVersion, kind, metadata: { namespace, name } = {} }) {
  const parts = [apiVersion === 'v1' ? 'api' : 'apis', apiVersion, namespace && `namespaces/${namespace}`];
  return `/${[...parts, `${kind.toLowerCase()}${kind.endsWith('s') ? 'es' : 's'}`, name].filter(Boolean).join('/')}`;
}

export async function list(apiVersion, kind, namespace) {
  return (await get(pathOf({ apiVersion, kind, metadata: { namespace } }))).items;
}

export function create(object) {
  return call('POST', pathOf({ ...object, metadata: { namespace: object.metadata.namespace } }), object);
}

/** Creates `make(item)` for each item, many at a time. */
export async function createAll(items, make = (object) => object) {
  await pLimit(48).map(items, async (item) => void (await create(make(item))));
}

export async function createNamespace(name, labels) {
  await create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
  await until(`${name} has its account`, () => count(`/api/v1/namespaces/${name}/serviceaccounts`));
}

export async function count(path) {
  const { items, metadata } = await get(`${path}?limit=1`);
  return items.length + (metadata.remainingItemCount ?? 0);
}

export async function until(what, holds, every = 100, patience = PATIENCE) {
  for (const started = Date.now(); Date.now() - started < patience; await sleep(every)) if (await holds()) return;
  throw new Error(`gave up waiting until ${what}`);
}

/** A custom resource that takes any fields. */
export async function defineKind(apiVersion, kind, subresources = {}) {
  const [group, name] = apiVersion.split('/');
  const path = pathOf({ apiVersion, kind });
  const plural = path.split('/').at(-1);
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema, subresources }];
  await create({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, names: { kind, plural }, scope: 'Namespaced', versions },
  });
  await until(`${kind} is served`, () => get(path).catch(() => false));
}

/** A Deployment that has opted in. No scheduler takes its pod. */
export function reader(namespace, name, container) {
  const labels = { app: name };
  const spec = {
    schedulerName: 'none',
    containers: [{ name: 'app', image: 'localhost:5000/busybox:1', ...container }],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, name, annotations: { 'reloader.stakater.com/auto': 'true' } },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

/** Waits until Kubernetes' own controllers have nothing left to do for the Deployments and StatefulSets. */
export async function untilWorkloadsRest(namespace) {
  let last;
  const rest = async () => {
    const items = [
      ...(await list('apps/v1', 'Deployment', namespace)),
      ...(await list('apps/v1', 'StatefulSet', namespace)),
    ];
    const before = last;
    last = items.map(({ metadata }) => metadata.resourceVersion).join();
    return last === before && items.every(({ spec, status }) => (status.replicas ?? 0) >= spec.replicas);
  };
  await until('the workloads rest', rest, 700);
}

/** With their pods. The garbage collector would still be at it during the next round. */
export async function removeDeployments(namespace) {
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  for (const kind of ['deployments', 'replicasets'])
    await call('DELETE', `/apis/apps/v1/namespaces/${namespace}/${kind}`);
  await until('the pods are gone', async () => (await count(pods)) === 0, 250);
}

/**
 * Watches the pod templates of Deployments, so that every controller is timed by the same clock.
 * `changed` has, by name, the time at which each was first seen to change.
 */
export async function watchTemplates(namespace) {
  const path = pathOf({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { namespace } });
  const { items, metadata } = await get(path);
  const before = new Map(items.map((one) => [one.metadata.uid, JSON.stringify(one.spec.template)]));
  const response = await open('GET', `${path}?watch=true&resourceVersion=${metadata.resourceVersion}`);
  const changed = new Map();
  const lines = createInterface(response).on('line', (line) => {
    const { metadata, spec } = JSON.parse(line).object;
    if (changed.has(metadata.name) || JSON.stringify(spec.template) === before.get(metadata.uid)) return;
    changed.set(metadata.name, performance.now());
  });
  const stop = () => {
    lines.close();
    response.destroy();
  };
  return { changed, stop };
}
