// `update --cluster` against the real API server. Each test's namespace stands for Argo CD's.
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { connect } from '../../src/kube/client.js';
import { lockstep, lockstepJson } from '../support/cli.js';
import { admin, apply, defineResource, kubeconfigWithRights, newNamespace, REGISTRY } from '../support/cluster.js';
import { fakeRegistry } from '../support/fake-registry.js';
import { git, newRemote, serveGit } from '../support/git.js';
import { pushImage } from '../support/images.js';
import { deployment, object, secret } from '../support/objects.js';
import { chart, kustomized, like, managed, update } from '../support/update.js';

const ARGO = 'argoproj.io/v1alpha1';
const [APPLICATIONS, SETS] = await Promise.all([
  ...['Application', 'ApplicationSet', 'AppProject'].map((kind) => defineResource(ARGO, kind)),
  defineResource('argocd-image-updater.argoproj.io/v1alpha1', 'ImageUpdater', { status: true }),
]);
const IMAGE = `${REGISTRY}/update-${randomBytes(4).toString('hex')}/api`;
for (const tag of ['1.0.0', '1.1.0']) await pushImage(`${IMAGE}:${tag}`);
const FILES = {
  ...kustomized('plain', { api: `${IMAGE}:1.0.0` }),
  ...chart('chart', { image: { repository: IMAGE, tag: '1.0.0' } }),
};
const LIVE = { 'write-back-method': 'argocd' };

async function argo(context, files = {}, serving = {}) {
  const namespace = await newNamespace(context);
  const remote = newRemote({ ...FILES, ...files });
  const served = await serveGit(remote, serving);
  const flags = ['update', '--cluster', '--argocd-namespace', namespace, '--watch-namespaces', namespace];
  const destination = { server: 'https://kubernetes.default.svc', namespace };
  return {
    namespace,
    remote,
    served,
    flags,
    application: (name, settings, source, spec) =>
      managed(
        name,
        { 'image-list': `api=${IMAGE}:~1`, ...settings },
        { path: 'plain', ...source },
        { url: served.url, namespace, spec: { destination, ...spec } },
      ),
    run: (...more) => lockstepJson([...flags, ...more]),
    read: (name) => admin.get(APPLICATIONS, { namespace, name }),
  };
}

const byName = (items, field) => Object.fromEntries(items.map((item) => [item.subject.name, item[field]]));

test.concurrent(
  "git is written with Argo CD's credentials, in one fetch and one push, and only with --push",
  async (context) => {
    const { namespace, remote, served, flags, application, run } = await argo(
      context,
      {},
      { login: 'argo:git-secret' },
    );
    const labels = { 'argocd.argoproj.io/secret-type': 'repository' };
    await apply([
      secret('git', { url: served.url, username: 'argo', password: 'git-secret' }, { namespace, labels }),
      application('www'),
      application('shop', { 'force-update': 'true' }, { path: 'chart' }),
    ]);
    const planned = await lockstep(flags);
    expect(planned.stdout).toMatch(/--push writes it.*only planned, nothing was written/s);
    expect(served.pushes).toBe(0);

    served.fetches = 0;
    const report = await run('--push');
    expect(report).toMatchObject({ status: 0, findings: [], writes: [{ status: 'pushed', commit: remote.head() }] });
    expect(report.stdout + report.stderr).not.toContain('git-secret');
    expect(remote.read('plain/.argocd-source-www.yaml')).toContain(`${IMAGE}:1.1.0`);
    expect(remote.read('chart/.argocd-source-shop.yaml')).toContain('1.1.0');
    expect(served).toMatchObject({ fetches: 1, pushes: 1 });
    // No status lists an image, as with a CronJob.
    expect(await run('--push')).toMatchObject({ status: 0, changes: [], writes: [] });
  },
);

test.concurrent(
  'a checkout that is named is committed to, and a local URL is an error without its flag',
  async (context) => {
    const { remote, served, application, run } = await argo(context);
    await apply([application('www'), application('local', {}, { repoURL: remote.url })]);
    const folder = remote.clone(served.url);
    expect(await run('--commit', '--repo', `${served.url}=${folder}`)).toMatchObject({
      status: 1,
      changes: [{ status: 'committed' }],
      findings: [{ code: 'invalid-config', message: like(/--allow-local-repositories/) }],
    });
    expect(git(folder, 'show', '--name-only', '--format=')).toBe('plain/.argocd-source-www.yaml');
    expect(served.pushes).toBe(0);
  },
);

test.concurrent('a patch adds the parameter and keeps every other field, and --dry-run makes none', async (context) => {
  const { application, run, read } = await argo(context);
  const helm = { valuesObject: { big: 12345678901, nested: { a: null, list: [1] } }, future: { on: true } };
  await apply(application('shop', LIVE, { path: 'chart', helm }, { unknown: ['x'] }));
  const before = await read('shop');
  expect((await run('--dry-run')).writes).toMatchObject([
    { status: 'planned', diff: like(/^\+ +- name: image.tag$/m) },
  ]);
  expect(await read('shop')).toEqual(before);

  expect(await run()).toMatchObject({ status: 0, changes: [{ status: 'patched', to: `${IMAGE}:1.1.0` }] });
  before.spec.source.helm.parameters = [{ name: 'image.tag', value: '1.1.0', forceString: true }];
  const after = await read('shop');
  expect(after.spec).toEqual(before.spec);
  expect((await run()).changes).toEqual([]);
  expect(await read('shop')).toEqual(after);
});

test.concurrent('an Application that changes meanwhile is planned again', async (context) => {
  const { namespace, application, read } = await argo(context);
  await apply(application('www', LIVE));
  const cluster = await connect();
  context.onTestFinished(() => cluster.close());
  const patch = cluster.patch.bind(cluster);
  cluster.patch = async (...args) => {
    cluster.patch = patch;
    await admin.patch(
      APPLICATIONS,
      { namespace, name: 'www' },
      { spec: { source: { kustomize: { images: ['redis:7'] } } } },
    );
    return patch(...args);
  };
  const options = {
    cluster,
    live: true,
    destinations: { argocdNamespace: namespace },
    selection: { namespaces: [namespace] },
  };
  expect(await update(undefined, options)).toMatchObject({ findings: [], changes: [{ status: 'patched' }] });
  expect((await read('www')).spec.source.kustomize.images).toEqual(['redis:7', `${IMAGE}:1.1.0`]);
});

test.concurrent('a patch that would be hidden, reverted or useless is reported, and not made', async (context) => {
  const { namespace, application, run, read } = await argo(context, {
    'plain/.argocd-source-hidden.yaml': { kustomize: { images: [`${IMAGE}:1.0.0`] } },
    'bare/api.yaml': deployment('api', `${IMAGE}:1.0.0`),
  });
  const owned = async (name, spec) => {
    const { apiVersion, kind, metadata } = await admin.create(
      SETS,
      { namespace },
      object(ARGO, 'ApplicationSet', name, { spec }),
    );
    const made = application(name, LIVE);
    made.metadata.ownerReferences = [{ apiVersion, kind, name, uid: metadata.uid }];
    return made;
  };
  await apply([
    application('hidden', LIVE),
    application('bare', LIVE, { path: 'bare' }),
    await owned('reverted', { generators: [] }),
    await owned('kept', { ignoreApplicationDifferences: [{ jsonPointers: ['/spec/source/kustomize/images'] }] }),
  ]);
  const { changes, findings } = await run();
  expect(byName(changes, 'status')).toEqual({ kept: 'patched' });
  expect(byName(findings, 'message')).toEqual({
    hidden: like(/argocd-source-hidden.yaml:\d would hide it/),
    reverted: like(/ApplicationSet reverted would revert/),
    bare: like(/plain manifests/),
  });
  expect(byName(findings, 'fix').reverted).toMatch(/git.*ignoreApplicationDifferences/s);
  expect((await read('reverted')).metadata.generation).toBe(1);
});

test.concurrent(
  'a tenant reaches only what its project and namespace allow, and an unread destination passes nothing',
  async (context) => {
    const { namespace, remote, served, application, run } = await argo(context);
    const project = { sourceRepos: ['https://git.example/*'], destinations: [{ server: '*', namespace: '*' }] };
    await apply([
      object(ARGO, 'AppProject', 'narrow', { namespace, spec: project }),
      application('project', {}, {}, { project: 'narrow' }),
      application('local', {}, { repoURL: remote.url }),
      application('git-secret', { 'write-back-method': 'git:secret:default/git' }),
      application('pull-secret', { 'pull-secret': 'pullsecret:default/login' }),
      application('variable', { 'pull-secret': 'env:HOME' }),
      application('elsewhere', {}, {}, { destination: { name: 'far', namespace: 'shop' } }),
    ]);
    expect(byName((await run('--push')).findings, 'message')).toEqual({
      project: like(/AppProject narrow does not allow/),
      local: like(/--allow-local-repositories/),
      'git-secret': like(/another namespace/),
      'pull-secret': like(/another namespace/),
      variable: like(/not allowed env:/),
      elsewhere: like(/policies and pull secrets could not be read/),
    });
    expect(served.pushes).toBe(0);
  },
);

test.concurrent(
  "an ImageUpdater's rule is followed, with its git Secret and the pods' pull secret",
  async (context) => {
    const registry = await fakeRegistry({ login: 'robot:pull' });
    for (const tag of ['api:1.0.0', 'api:1.1.0']) registry.push(tag);
    const pod = { imagePullSecrets: [{ name: 'login' }] };
    const files = { 'private/api.yaml': deployment('api', `${registry.host}/api:1.0.0`, { pod }) };
    const { namespace, remote, served, application, run } = await argo(context, files, { login: 'bot:own' });
    const auths = { [registry.host]: { auth: btoa('robot:pull') } };
    const applicationRefs = [{ namePattern: 'pri*', images: [{ alias: 'api', imageName: `${registry.host}/api:~1` }] }];
    const bare = application('private', {}, { path: 'private' });
    delete bare.metadata.annotations;
    await apply([
      {
        ...secret('login', { '.dockerconfigjson': JSON.stringify({ auths }) }, { namespace }),
        type: 'kubernetes.io/dockerconfigjson',
      },
      secret('git', { username: 'bot', password: 'own' }, { namespace }),
      object('argocd-image-updater.argoproj.io/v1alpha1', 'ImageUpdater', 'rules', {
        namespace,
        spec: { writeBackConfig: { method: 'git:secret:git' }, applicationRefs },
      }),
      bare,
    ]);
    expect(await run('--push')).toMatchObject({
      findings: [],
      images: [{ imageUpdater: { name: 'rules' } }],
      writes: [{ repository: served.url }],
    });
    expect(remote.read('private/api.yaml')).toContain('api:1.1.0');
  },
);

test.concurrent('a missing right to patch is a failure that names the rule', async (context) => {
  const { namespace, application, run } = await argo(context);
  await apply(application('www', LIVE));
  const kubeconfig = await kubeconfigWithRights(namespace, [
    { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] },
  ]);
  expect(await run('--kubeconfig', kubeconfig)).toMatchObject({
    status: 1,
    changes: [],
    findings: [{ code: 'write-failed', message: like(/resources: \["applications"\], verbs: \["patch"\]/) }],
  });
});
