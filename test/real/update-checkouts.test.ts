// Checkouts that are not simply the repository and branch that an Application follows, and the routes out of them.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lockstepJson } from '../support/cli.js';
import { fakeRegistry } from '../support/fake-registry.js';
import { commitFiles, git, newCheckout, newRemote } from '../support/git.js';
import { sendJson, serve } from '../support/http.js';
import { object } from '../support/objects.js';
import { following, project, push } from '../support/update-git.js';
import { chart, kustomized, like, managed, REPO, update } from '../support/update.js';

const registry = await fakeRegistry();
const IMAGE = `${registry.host}/app`;
for (const tag of ['1.0.0', '1.1.0']) registry.push(`app:${tag}`);
const marked = `image: ${IMAGE}:1.0.0 # lockstep: ~1\n`;
const rule = { 'image-list': `app=${IMAGE}:~1` };
const commit = (folder, more) => update(folder, { write: { git: 'commit' }, ...more });
const astray = (message) => [{ code: 'target-ambiguous', severity: 'warning', message: like(message) }];

test('a rollback that only removes an entry holds, though the file names the old tag all along', async () => {
  const helm = { valuesObject: { image: { tag: '1.0.0' } } };
  const folder = newCheckout({
    'web.yaml': managed('web', { ...rule, 'write-back-method': 'argocd' }, { helm }),
    ...chart('web', { image: { repository: IMAGE } }),
  });
  expect((await commit(folder)).to).toEqual([`${IMAGE}:1.1.0`]);
  git(folder, 'revert', '--no-edit', 'HEAD');
  expect(await commit(folder)).toMatchObject({ changes: [], findings: [{ message: like(/rolled back from 1.1.0/) }] });
});

test('a push to another branch than the one that is followed says so, also when nothing is left to push', async () => {
  const { folder } = await project((url) => ({
    'web.yaml': managed('web', rule, { targetRevision: 'prod' }, { url }),
    ...kustomized('web', { web: `${IMAGE}:1.0.0` }),
  }));
  const findings = astray(/on main, but the Application takes its updates from prod/);
  expect(await push(folder)).toMatchObject({ findings, to: [`${IMAGE}:1.1.0`] });
  expect(await push(folder)).toMatchObject({ findings, to: [] });
});

test('a push to a fork says that the Application reads another remote', async () => {
  const folder = newRemote(following(IMAGE, 'web', REPO)).clone();
  git(folder, 'remote', 'add', 'upstream', REPO);
  expect((await push(folder)).findings).toMatchObject(astray(/pushes to origin, but the Application reads https/));
});

test("a checkout on another branch than Flux's automation reads says so", async () => {
  const flux = (kind, spec) => object('image.toolkit.fluxcd.io/v1', kind, 'app', { namespace: 'flux', spec });
  const folder = newCheckout({
    'v.yaml': `image: ${IMAGE}:1.0.0 # {"$imagepolicy": "flux:app"}\n`,
    'flux.yaml': [
      flux('ImageRepository', { image: IMAGE }),
      flux('ImagePolicy', { imageRepositoryRef: { name: 'app' }, policy: { semver: { range: '1.x' } } }),
      flux('ImageUpdateAutomation', { git: { checkout: { ref: { branch: 'prod' } } } }),
    ],
  });
  expect((await commit(folder)).findings).toMatchObject(astray(/ImageUpdateAutomation takes its updates from prod/));
});

test("a submodule's file is refused, and the others are committed", async () => {
  const folder = newCheckout({ 'v.yaml': marked });
  git(folder, '-c', 'protocol.file.allow=always', 'submodule', 'add', newRemote({ 'v.yaml': marked }).url, 'vendor');
  commitFiles(folder, {});
  expect((await commit(folder)).findings).toMatchObject([
    { code: 'write-failed', message: like(/vendor is a repository of its own/) },
  ]);
  expect(git(folder, 'show', '--name-only', '--format=')).toBe('v.yaml');
  expect(git(folder, 'status', '--short')).toBe('');
});

test('a mapped folder is not committed to the checkout around it', async () => {
  const folder = newCheckout({
    'v.yaml': marked,
    'web.yaml': managed('web', rule),
    ...kustomized('copy/web', { web: `${IMAGE}:1.0.0` }),
  });
  const report = await commit(folder, { repositories: { mapped: [{ url: REPO, folder: join(folder, 'copy') }] } });
  expect(report.findings).toMatchObject([{ code: 'write-failed', message: like(/copy: it is not a git checkout/) }]);
  expect(git(folder, 'show', '--name-only', '--format=')).toBe('v.yaml');
});

test.each([
  ['github', '/repos/team/config/pulls', 'head', { number: 1, html_url: 'https://forge.example/1' }],
  ['gitlab', '/projects/team%2Fconfig/merge_requests', 'source_branch', { iid: 1, web_url: 'https://forge.example/1' }],
])("an ImageUpdater's pull request is opened on %s, and the base stays", async (forge, path, head, opened) => {
  const spec = {
    writeBackConfig: { method: 'git', gitConfig: { pullRequest: { [forge]: {} } } },
    applicationRefs: [{ namePattern: '*', images: [{ alias: 'app', imageName: `${IMAGE}:~1` }] }],
  };
  const { remote, folder } = await project((url) => ({
    'web.yaml': managed('web', {}, {}, { url, annotations: {} }),
    'updater.yaml': object('argocd-image-updater.argoproj.io/v1alpha1', 'ImageUpdater', 'all', { spec }),
    ...kustomized('web', { web: `${IMAGE}:1.0.0` }),
  }));
  const base = remote.head();
  const api = await serve(({ method }, response) => sendJson(response, method === 'GET' ? [] : opened));
  const env = { LOCKSTEP_FORGE_TOKEN: 'forge-secret' };
  const report = await lockstepJson(['update', folder, '--push', '--forge-api-url', api.url], { env });
  expect(report).toMatchObject({
    status: 0,
    changes: [{ status: 'proposed' }],
    writes: [{ pullRequest: { action: 'opened', url: 'https://forge.example/1' } }],
  });
  const request = api.requests.at(-1);
  expect(request).toMatchObject({ url: path, headers: { authorization: 'Bearer forge-secret' } });
  expect(remote.read('web/.argocd-source-web.yaml', JSON.parse(request.body)[head])).toContain(`${IMAGE}:1.1.0`);
  expect(remote.head()).toBe(base);
});

test('--platform passes over a tag that lacks it', async () => {
  registry.push('multi:1.0.0');
  registry.push('multi:1.1.0', { platforms: ['linux/amd64', 'linux/arm64'] });
  registry.push('multi:1.2.0');
  const folder = newCheckout({ 'v.yaml': marked.replace('/app:', '/multi:') });
  expect(await lockstepJson(['update', folder, '--platform', 'linux/arm64'])).toMatchObject({
    status: 0,
    changes: [{ to: `${registry.host}/multi:1.1.0` }],
    findings: [{ code: 'update-held', message: like(/1.2.0.*arm64/) }],
  });
});
