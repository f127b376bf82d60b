// Stands for an installation of Argo CD in the lab's API server: its resources and settings, with nothing running.
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { load } from 'js-yaml';
import pLimit from 'p-limit';

const UPDATER_GROUP = 'argocd-image-updater.argoproj.io';
const { clusters, users } = load(readFileSync(process.env.KUBECONFIG, 'utf8'));
const { server, 'certificate-authority': authority } = clusters[0].cluster;
const agent = new Agent({ keepAlive: true, ca: readFileSync(authority) });

async function call(method, path, body) {
  const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
  const headers = { authorization: `Bearer ${users[0].user.token}`, 'content-type': type };
  const response = await new Promise((resolve, reject) =>
    request(server + path, { method, headers, agent }, resolve)
      .on('error', reject)
      .end(JSON.stringify(body)),
  );
  const reply = await text(response);
  if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${reply}`);
  return JSON.parse(reply);
}

/** It takes any fields. */
async function define(group, kind, subresources = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1alpha1', served: true, storage: true, schema, subresources }];
  const spec = { group, names: { kind, plural }, scope: 'Namespaced', versions };
  const definition = { metadata: { name: `${plural}.${group}` }, spec };
  await call('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition);
  while (!(await call('GET', `/apis/${group}/v1alpha1/${plural}`).catch(() => false))) await sleep(100);
}

await Promise.all([
  define('argoproj.io', 'Application'),
  define('argoproj.io', 'AppProject'),
  define(UPDATER_GROUP, 'ImageUpdater', { status: {} }),
]);

export function imageUpdater(name, spec) {
  return { apiVersion: `${UPDATER_GROUP}/v1alpha1`, kind: 'ImageUpdater', metadata: { name }, spec };
}

/** Makes a namespace of Argo CD's with these Applications and ImageUpdaters. */
export async function install(namespace, objects) {
  const pathOf = (apiVersion, kind) =>
    `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s`;
  const core = (kind, name, labels, fields) => ({ apiVersion: 'v1', kind, metadata: { name, labels }, ...fields });
  const partOf = { 'app.kubernetes.io/part-of': 'argocd' };
  // The peer wants a login for every repository, though git asks for none on this machine.
  const login = { stringData: { url: 'file:///', username: 'unused', password: 'unused' } };
  const settings = [
    core('ConfigMap', 'argocd-cm', partOf),
    core('Secret', 'argocd-secret', partOf),
    core('Secret', 'git', { 'argocd.argoproj.io/secret-type': 'repo-creds' }, login),
    {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'AppProject',
      metadata: { name: 'default' },
      spec: { sourceRepos: ['*'], destinations: [{ server: '*', namespace: '*' }] },
    },
  ];
  await call('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
  await pLimit(8).map([...settings, ...objects], (object) =>
    call('POST', pathOf(object.apiVersion, object.kind), { ...object, metadata: { ...object.metadata, namespace } }),
  );
  const applications = pathOf('argoproj.io/v1alpha1', 'Application');
  return {
    applications: async () => (await call('GET', applications)).items,
    patch: (name, body) => call('PATCH', `${applications}/${name}`, body),
  };
}
