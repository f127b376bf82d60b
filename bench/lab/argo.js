// Stands for an installation of Argo CD in the lab's API server: its resources and settings, with nothing running.
import { call, createAll, createNamespace, defineKind, list } from './cluster.js';

const UPDATER_GROUP = 'argocd-image-updater.argoproj.io';

await Promise.all([
  defineKind('argoproj.io/v1alpha1', 'Application'),
  defineKind('argoproj.io/v1alpha1', 'AppProject'),
  defineKind(`${UPDATER_GROUP}/v1alpha1`, 'ImageUpdater', { status: {} }),
]);

export function imageUpdater(name, spec) {
  return { apiVersion: `${UPDATER_GROUP}/v1alpha1`, kind: 'ImageUpdater', metadata: { name }, spec };
}

/** Makes a namespace of Argo CD's with these Applications and ImageUpdaters. */
export async function install(namespace, objects) {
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
      spec: { sourceRepos: ['*'], sourceNamespaces: ['*'], destinations: [{ server: '*', namespace: '*' }] },
    },
  ];
  await createNamespace(namespace);
  await createAll([...settings, ...objects], (one) => ({ ...one, metadata: { ...one.metadata, namespace } }));
  return {
    applications: () => list('argoproj.io/v1alpha1', 'Application', namespace),
    patch: (name, body) =>
      call('PATCH', `/apis/argoproj.io/v1alpha1/namespaces/${namespace}/applications/${name}`, body),
  };
}
