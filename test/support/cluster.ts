import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { connect } from '../../src/kube/client.js';
import { NAMESPACES, resource } from '../../src/kube/resources.js';
import { tool } from './cli.js';
import { scratch } from './files.js';
import { object, toYaml } from './objects.js';
import { until } from './wait.js';

export const REGISTRY = 'localhost:5000';

/** An administrator's client for the lab's cluster. */
export const admin = await connect();

export function kubectl(args, input) {
  return tool('kubectl', args, { input });
}

export function apply(objects, namespace) {
  return kubectl(
    ['apply', '--server-side', '--force-conflicts', '-f', '-', ...(namespace ? ['-n', namespace] : [])],
    toYaml(objects),
  );
}

/** A namespace that can run pods, deleted after the test. A concurrent test passes its own context. */
export async function newNamespace(context = { onTestFinished }, labels = {}) {
  const name = `test-${randomBytes(4).toString('hex')}`;
  await admin.create(NAMESPACES, {}, object('v1', 'Namespace', name, { labels }));
  context.onTestFinished(() => admin.delete(NAMESPACES, { name }));
  await until('the namespace has its account', () =>
    admin.get(resource('v1', 'ServiceAccount'), { namespace: name, name: 'default' }),
  );
  return name;
}

/** Installs a custom resource that takes any fields, and gives its `Resource`. */
export async function defineResource(apiVersion, kind, { namespaced = true, plural, status = false } = {}) {
  const [group, version] = apiVersion.split('/');
  const defined = { ...resource(apiVersion, kind, { namespaced }), ...(plural && { plural }) };
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: version, served: true, storage: true, schema, subresources: status ? { status: {} } : {} }];
  const spec = {
    group,
    names: { kind, plural: defined.plural },
    scope: namespaced ? 'Namespaced' : 'Cluster',
    versions,
  };
  await apply(object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${defined.plural}.${group}`, { spec }));
  await until(`${kind} is served`, async () => {
    const { resources } = await admin.json({ path: `/apis/${apiVersion}` });
    return resources.some((entry) => entry.kind === kind) && (await admin.list(defined));
  });
  return defined;
}

/** The path of a kubeconfig for a new service account that has only these cluster-wide rules. */
export async function kubeconfigWithRights(namespace, rules) {
  const name = `account-${randomBytes(4).toString('hex')}`;
  const rbac = 'rbac.authorization.k8s.io';
  const marker = { nonResourceURLs: [`/${name}`], verbs: ['get'] };
  await apply([
    object('v1', 'ServiceAccount', name, { namespace }),
    object(`${rbac}/v1`, 'ClusterRole', name, { rules: [...rules, marker] }),
    object(`${rbac}/v1`, 'ClusterRoleBinding', name, {
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', namespace, name }],
    }),
  ]);
  const token = (await kubectl(['create', 'token', name, '-n', namespace])).trim();
  const config = readFileSync(process.env.KUBECONFIG, 'utf8').replace(/token: "\w+"/, `token: "${token}"`);
  const path = join(scratch({ kubeconfig: config }), 'kubeconfig');
  await until('the rights hold', () => kubectl(['--kubeconfig', path, 'auth', 'can-i', 'get', `/${name}`]));
  return path;
}
