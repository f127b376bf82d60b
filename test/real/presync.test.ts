import { beforeAll, expect, test } from 'vitest';
import { accountWith, documented, install, installArgoKinds, wholeFile } from '../support/admission-lab.js';
import { application } from '../support/applications.js';
import { lockstep, lockstepJson } from '../support/cli.js';
import { admin, newNamespace, REGISTRY } from '../support/cluster.js';
import { podRules } from '../support/gate.js';
import { newRemote, serveGit } from '../support/git.js';
import { pushImage } from '../support/images.js';
import { deployment, object, secret, service } from '../support/objects.js';

const POLICIES = 'admissionregistration.k8s.io/v1';
const argocd = await installArgoKinds();
const shop = await newNamespace(wholeFile);
const [APPROVED, MOVED] = ['approved', 'moved'].map((path) => `${REGISTRY}/${shop}/${path}`);
const [JOB] = documented('The PreSync Job');

const release = (cache, web, namespace) => {
  const idle = { namespace, pod: { schedulerName: 'none' } };
  return [
    deployment('cache', cache, idle),
    service('cache', { port: 6379, namespace }),
    deployment('web', web, { ...idle, container: { env: [{ name: 'CACHE', value: 'cache:6379' }] } }),
  ];
};
const filesOf = (...images) => ({
  'app/kustomization.yaml': { resources: ['all.yaml'] },
  'app/all.yaml': release(...images),
});
const remote = newRemote(filesOf(`${APPROVED}/cache:1`, `${APPROVED}/web:2`));
const good = remote.head();
const bad = remote.commit(filesOf(`${MOVED}/cache:1`, `${APPROVED}/web:2`));
remote.commit(filesOf(`${APPROVED}/cache:1`, `${APPROVED}/web:1`));
const git = await serveGit(remote, { login: 'argo:secret-of-argo' });
let env;

beforeAll(async () => {
  await Promise.all(
    [`${APPROVED}/cache:1`, `${MOVED}/cache:1`, `${APPROVED}/web:1`, `${APPROVED}/web:2`].map((image) =>
      pushImage(image),
    ),
  );
  const validations = [{ expression: `object.spec.containers.all(c, c.image.startsWith('${APPROVED}/'))` }];
  const matchResources = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': shop } } };
  const labels = { 'argocd.argoproj.io/secret-type': 'repository' };
  for (const one of [
    ...release(`${APPROVED}/cache:1`, `${APPROVED}/web:1`, shop),
    object(POLICIES, 'ValidatingAdmissionPolicy', shop, { spec: { matchConstraints: podRules(), validations } }),
    object(POLICIES, 'ValidatingAdmissionPolicyBinding', shop, {
      spec: { policyName: shop, validationActions: ['Deny'], matchResources },
    }),
    secret('repo', { url: git.url, username: 'argo', password: 'secret-of-argo' }, { namespace: argocd, labels }),
  ]) {
    await install(one);
  }
  env = {
    KUBECONFIG: await accountWith(documented('Rights for the Job'), { own: shop, argocd }),
    ARGOCD_NAMESPACE: argocd,
  };
});

/** An Application as Argo CD leaves it while its hooks run. Gives the command's arguments. */
async function syncing(name, revision, { phase = 'Running', info, project = 'default' } = {}) {
  const destination = { server: 'https://kubernetes.default.svc', namespace: shop };
  const app = application(
    name,
    { repoURL: git.url, targetRevision: 'main' },
    { namespace: argocd, spec: { destination, project } },
  );
  const operation = { sync: { revision: 'main' }, info };
  const operationState = { phase, operation, syncResult: revision && { revision, source: app.spec.source } };
  await install({ ...app, ...(phase === 'Running' && { operation }), status: { operationState } });
  return ['presync', `${argocd}/${name}`];
}

test.concurrent("a pending registry move that the cluster's policy refuses fails as a split", async () => {
  const { status, codes, revisions, findings, stdout } = await lockstepJson(await syncing('moving', bad), { env });
  expect({ status, codes, revisions }).toEqual({
    status: 1,
    codes: ['registry-moved', 'policy-denied', 'split-upgrade'],
    revisions: [bad],
  });
  expect(findings.at(-1)).toMatchObject({ subject: { name: 'cache', namespace: shop }, related: [{ name: 'web' }] });
  expect(stdout).not.toContain('secret-of-argo');
});

test.concurrent('a good revision passes, with what it changes', async () => {
  await syncing('good', good);
  const result = await lockstepJson(['presync'], { env: { ...env, ARGOCD_APP_NAME: `${argocd}_good` } });
  expect(result).toMatchObject({
    status: 0,
    codes: [],
    bypassed: false,
    changes: [{ kind: 'updated', to: `${APPROVED}/web:2` }],
  });
});

test.concurrent('a branch that is never resolved is checked with a warning', async () => {
  const result = await lockstepJson([...(await syncing('branch')), '--wait=0s'], { env });
  expect(result).toMatchObject({ status: 0, codes: ['revision-not-pinned'], changes: [] });
});

test.concurrent('no sync in progress is an error', async () => {
  const result = await lockstep(await syncing('idle', good, { phase: 'Succeeded' }), { env });
  expect(result).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining('no sync in progress') });
});

test.concurrent('a revision that cannot be fetched does not pass', async () => {
  const result = await lockstepJson([...(await syncing('private', good)), '--no-argocd-credentials'], { env });
  expect(result).toMatchObject({ status: 3, codes: ['not-rendered'] });
});

test.concurrent('nor does an Application that its project does not take', async () => {
  const { status, findings } = await lockstepJson(await syncing('stray', good, { project: 'gone' }), { env });
  expect(status).not.toBe(0);
  expect(findings[0].message).toContain('the AppProject gone does not exist');
});

test.concurrent('a bypass passes, and says so', async () => {
  const args = await syncing('forced', bad, { info: [{ name: 'lockstep/bypass', value: 'incident 7' }] });
  const { status, stdout } = await lockstep([...args, '--strict'], { env });
  expect(status).toBe(0);
  expect(stdout).toMatch(/check-bypassed[^]*Nothing was checked[^]*incident 7/);
});

test.concurrent("the manual's Job is valid", async () => {
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  const made = await admin.json({ method: 'POST', path: `/apis/batch/v1/namespaces/${shop}/jobs`, query, body: JOB });
  expect(made.spec.template.spec.containers[0].args[0]).toBe('presync');
});
