// The objects of docs/admission.md, installed under names of a test's own.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { afterAll } from 'vitest';
import { resource, SERVICE_ACCOUNTS } from '../../src/kube/resources.js';
import { ROOT } from './cli.js';
import { admin, defineResource, newNamespace } from './cluster.js';
import { scratch } from './files.js';
import { object } from './objects.js';
import { until } from './wait.js';

const RBAC = 'rbac.authorization.k8s.io';
const manual = readFileSync(join(ROOT, 'docs/admission.md'), 'utf8');
const cleanUps = [];
afterAll(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

/** Takes the place of a test's context, for what lasts until the file ends. */
export const wholeFile = { onTestFinished: (cleanUp) => cleanUps.push(cleanUp) };

/** The objects of the first YAML block after a heading. */
export const documented = (heading) =>
  loadAll(/```yaml\n([^]+?)```/.exec(manual.slice(manual.indexOf(`# ${heading}\n`)))[1]);

export const kindOf = ({ apiVersion, kind }) =>
  resource(apiVersion, kind, { namespaced: !/^(Cluster|Validating)/.test(kind) });

export async function install(one) {
  const [kind, { name, namespace }] = [kindOf(one), one.metadata];
  if (!kind.namespaced) cleanUps.push(() => admin.delete(kind, { name }));
  return admin.create(kind, { namespace }, one);
}

/** As in Argo CD, an Application's status is no subresource. Gives a namespace for Argo CD. */
export async function installArgoKinds() {
  await Promise.all(
    ['Application', 'ApplicationSet', 'AppProject'].map((kind) => defineResource('argoproj.io/v1alpha1', kind)),
  );
  const namespace = await newNamespace(wholeFile);
  const probe = {
    ...object('argoproj.io/v1alpha1', 'Application', undefined),
    metadata: { generateName: 'probe-' },
    status: { a: 1 },
  };
  await until('the status is kept', async () => (await admin.create(kindOf(probe), { namespace }, probe)).status);
  return namespace;
}

/** A kubeconfig for an account in `own` with the documented roles. Objects that they call `lockstep` are called `own`. */
export async function accountWith(roles, { own, argocd }) {
  await install(object('v1', 'ServiceAccount', 'lockstep', { namespace: own }));
  const user = `system:serviceaccount:${own}:lockstep`;
  for (const { kind, metadata, rules: written } of roles) {
    const namespace = { lockstep: own, argocd }[metadata.namespace];
    const rules = JSON.parse(JSON.stringify(written).replace('["lockstep"]', `["${own}"]`));
    const binding = { roleRef: { apiGroup: RBAC, kind, name: own }, subjects: [{ kind: 'User', name: user }] };
    await install(object(`${RBAC}/v1`, kind, own, { namespace, rules }));
    await install(object(`${RBAC}/v1`, `${kind}Binding`, own, { namespace, ...binding }));
    const [{ apiGroups, resources, verbs, resourceNames }] = rules;
    const resourceAttributes = {
      namespace,
      group: apiGroups[0],
      resource: resources[0],
      verb: verbs[0],
      name: resourceNames?.[0],
    };
    const reviews = resource('authorization.k8s.io/v1', 'SubjectAccessReview', { namespaced: false });
    await until(
      'the rights hold',
      async () => (await admin.create(reviews, {}, { spec: { user, resourceAttributes } })).status.allowed,
    );
  }
  const { status } = await admin.create(
    SERVICE_ACCOUNTS,
    { namespace: own, name: 'lockstep', subresource: 'token' },
    { spec: {} },
  );
  const kubeconfig = readFileSync(process.env.KUBECONFIG, 'utf8').replace(/token: "\w+"/, `token: "${status.token}"`);
  return join(scratch({ kubeconfig }), 'kubeconfig');
}
