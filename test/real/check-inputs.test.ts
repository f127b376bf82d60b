import { join } from 'node:path';
import { expect, test } from 'vitest';
import { allowing } from '../support/check.js';
import { lockstep, lockstepJson, tool } from '../support/cli.js';
import { apply, newNamespace, REGISTRY } from '../support/cluster.js';
import { scratch, writeFiles } from '../support/files.js';
import { git } from '../support/git.js';
import { pushImage } from '../support/images.js';
import { deployment, object, service, toYaml } from '../support/objects.js';

const placed = (items) => items.map(({ image, to, location }) => `${image ?? to} ${location.file}:${location.line}`);
const of = ({ findings }, code) => findings.filter((finding) => finding.code === code);

const CHART = {
  'chart/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
  'chart/values.yaml': 'image:\n  repository: r.example/app\n  tag: "1"\n',
  'chart/templates/app.yaml': toYaml(deployment('app', '{{ .Values.image.repository }}:{{ .Values.image.tag }}')),
};
const HOOK = deployment('test', 'busybox', { annotations: { 'helm.sh/hook': 'test' } });
const OVERLAYS = {
  'app/base/app.yaml': [deployment('app', 'placeholder'), deployment('helper', 'r.example/helper:1')],
  'app/base/kustomization.yaml': 'resources: [app.yaml]\n',
  'app/prod/kustomization.yaml':
    'namePrefix: prod-\nresources: [../base]\nimages:\n  - name: placeholder\n    newName: r.example/app\n    newTag: "2"\n',
};

/** Under a policy that refuses everything, the findings list each image with its place. */
async function imagesOf(files, args) {
  const cwd = scratch({ ...files, '.policy.yaml': allowing('none.example/') });
  return placed(
    of(await lockstepJson(['check', ...args, '--offline', '--policy', '.policy.yaml'], { cwd }), 'policy-denied'),
  );
}

test('an overlay is rendered, its base is not, and each image has the line that decides it', async () => {
  for (const path of ['app', 'app/prod', 'app/prod/kustomization.yaml']) {
    expect(await imagesOf(OVERLAYS, [path])).toEqual([
      'r.example/app:2 app/prod/kustomization.yaml:4',
      'r.example/helper:1 app/base/app.yaml:33',
    ]);
  }
});

test('kubectl renders where kustomize is not installed', async () => {
  const bin = scratch();
  await tool('sh', ['-c', 'ln -s "$(command -v kubectl)" "$0"', bin]);
  const { images, status } = await lockstepJson(['check', 'app/prod', '--offline'], {
    cwd: scratch(OVERLAYS),
    env: { PATH: bin },
  });
  expect([images, status]).toEqual([2, 0]);
});

test('a chart is rendered with its values flags', async () => {
  const files = { ...CHART, 'chart/templates/tests/hook.yaml': HOOK, 'prod.yaml': '# production\nimage: {tag: "2"}\n' };
  expect(await imagesOf(files, ['.'])).toEqual(['r.example/app:1 chart/values.yaml:3']);
  expect(await imagesOf(files, ['chart', '-f', 'prod.yaml'])).toEqual(['r.example/app:2 prod.yaml:2']);
  expect(await imagesOf(files, ['chart', '--set-string', 'image.tag=3'])).toEqual([
    'r.example/app:3 chart/templates/app.yaml:16',
  ]);
});

test.each([
  [
    { ...CHART, 'chart/templates/bad.yaml': '\n{{ required "give a host" .Values.host }}' },
    'chart',
    /chart\/templates\/bad.yaml:2: helm failed: .*give a host/,
  ],
  [
    { ...OVERLAYS, 'app/base/kustomization.yaml': 'resources: [absent.yaml]' },
    'app/prod',
    /kustomization.yaml: kustomize failed: .*absent.yaml/,
  ],
])('failed render %# ends with 2', async (files, path, message) => {
  expect(await lockstep(['check', path, '--offline'], { cwd: scratch(files) })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(message),
  });
});

test.each([
  ['a literal', { 'kustomization.yaml': 'secretGenerator: [{name: a, literals: [a=hunter2, "b:hunter2"]}]' }, []],
  ['a patch', { 'kustomization.yaml': 'patches: [{patch: "stringData: {a: hunter2"}]' }, []],
  ['a value', { ...CHART, 'chart/templates/secret.yaml': 'a: {{ .Values.a }}' }, ['--set', 'a=*hunter2']],
  ['a flag', CHART, ['--set', 'a=b,hunter2']],
])('a render that fails on %s does not repeat it', async (_, files, args) => {
  const { status, stderr } = await lockstep(['check', '.', '--offline', ...args], { cwd: scratch(files) });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/failed: .*…/)]);
  expect(stderr).not.toContain('hunter2');
});

test('a chart that makes a new Secret at each render is reported', async () => {
  const template = (value) => toYaml(object('v1', 'Secret', 'auth', { stringData: { password: value } }));
  const codes = async (value) =>
    (
      await lockstepJson(['check', 'chart', '--offline'], {
        cwd: scratch({ ...CHART, 'chart/templates/secret.yaml': template(value) }),
      })
    ).codes;
  expect(await codes('{{ randAlphaNum 16 }}')).toContain('unstable-secret');
  expect(await codes('fixed')).not.toContain('unstable-secret');
});

test("a folder that an Application renders is checked only in that way, against the revision's own files", async () => {
  const repoURL = 'https://git.example/team/apps.git';
  const spec = {
    source: { repoURL, path: 'chart', helm: { valueFiles: ['prod.yaml'] } },
    destination: { name: 'in-cluster', namespace: 'shop' },
  };
  const cwd = scratch({
    ...CHART,
    'chart/prod.yaml': 'image: {tag: "2"}\n',
    'chart/templates/tests/hook.yaml': HOOK,
    'app.yaml': object('argoproj.io/v1alpha1', 'Application', 'app', { spec }),
  });
  for (const args of [['init'], ['remote', 'add', 'origin', repoURL], ['add', '.'], ['commit', '-m', 'first']])
    git(cwd, ...args);
  writeFiles(cwd, { 'chart/prod.yaml': 'image: {tag: "3"}\n' });
  const { changes, images } = await lockstepJson(['check', '.', '--base', 'git:HEAD', '--offline'], { cwd });
  expect(changes).toMatchObject([
    { kind: 'updated', from: 'r.example/app:2', to: 'r.example/app:3', location: { file: 'chart/prod.yaml', line: 1 } },
  ]);
  expect(images).toBe(1);
});

test("a revision's chart borrows the dependencies that git ignores, unless it wants others", async () => {
  const parent = (version) =>
    `apiVersion: v2\nname: shop\nversion: 1.0.0\ndependencies: [{name: app, version: "${version}", repository: "https://charts.example"}]\n`;
  const cwd = scratch({ ...CHART, 'shop/Chart.yaml': parent('1.0.0'), '.gitignore': '*.tgz\n' });
  await tool('helm', ['package', 'chart', '--destination', 'shop/charts'], { cwd });
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'first']]) git(cwd, ...args);
  const args = ['check', 'shop', '--base', 'git:HEAD', '--offline'];
  writeFiles(cwd, { 'shop/values.yaml': 'app: {image: {tag: "2"}}\n' });
  expect((await lockstepJson(args, { cwd })).changes).toMatchObject([
    { from: 'r.example/app:1', to: 'r.example/app:2' },
  ]);
  writeFiles(cwd, { 'shop/Chart.yaml': parent('1.x') });
  expect(await lockstep(args, { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/HEAD:shop\/Chart.yaml: .*give that as --base/),
  });
});

test('the base is the live cluster, whose Services show a split that the files alone do not', async () => {
  const namespace = await newNamespace();
  const spec = { replicas: 0 };
  const container = { env: [{ name: 'CACHE', value: 'cache:6379' }] };
  const stack = (cache, web) => [deployment('cache', cache, { spec }), deployment('web', web, { spec, container })];
  await apply([...stack('good.example/redis:7', 'good.example/web:1'), service('cache', { port: 6379 })], namespace);
  const run = (objects) => {
    const cwd = scratch({ 'new.yaml': objects, 'policy.yaml': allowing('good.example/') });
    return lockstepJson(
      ['check', 'new.yaml', '--base', 'cluster', '-n', namespace, '--policy', 'policy.yaml', '--offline'],
      { cwd },
    );
  };

  const both = await run([
    ...stack('bad.example/redis:7', 'good.example/web:2'),
    deployment('new', 'good.example/new:1'),
  ]);
  expect(both.changes.map(({ kind, subject }) => `${kind} ${subject.name}`)).toEqual([
    'moved cache',
    'updated web',
    'added new',
  ]);
  expect(of(both, 'split-upgrade')).toMatchObject([{ related: [{ namespace, name: 'web' }] }]);
  expect((await run(stack('bad.example/redis:7', 'good.example/web:1'))).codes).not.toContain('split-upgrade');
});

test("with a cluster, a chart is rendered for the context's namespace", async () => {
  const namespace = await newNamespace();
  const cwd = scratch({
    ...CHART,
    'chart/templates/app.yaml': deployment('app', 'r.example/app:1', { namespace: '{{ .Release.Namespace }}' }),
    kubeconfig: await tool('kubectl', ['config', 'view', '--flatten']),
  });
  await tool('kubectl', ['--kubeconfig=kubeconfig', 'config', 'set-context', '--current', '--namespace', namespace], {
    cwd,
  });
  const { changes } = await lockstepJson(
    ['check', 'chart', '--base', 'cluster', '--kubeconfig', 'kubeconfig', '--offline'],
    { cwd },
  );
  expect(changes).toMatchObject([{ kind: 'added', subject: { namespace } }]);
});

async function online(image, { from, args = [] } = {}) {
  const folder = scratch({ 'new.yaml': deployment('app', image), 'old.yaml': deployment('app', from ?? image) });
  return lockstepJson(['check', join(folder, 'new.yaml'), '--base', join(folder, 'old.yaml'), ...args]);
}

test('an image is asked for even when it did not change', async () => {
  const repository = `${REGISTRY}/check/exists`;
  for (const tag of ['1.2.3', '9.0.0']) await pushImage(`${repository}:${tag}`, { platforms: ['linux/amd64'] });
  expect(await online(`${repository}:1.2.3`, { args: ['--platform', 'linux/amd64'] })).toMatchObject({
    status: 0,
    codes: [],
  });
  expect(await online(`${repository}:1.2.3`, { args: ['--platform', 'linux/arm64'] })).toMatchObject({
    status: 1,
    codes: ['platform-missing'],
  });
  expect(await online(`${repository}:1.2.33`)).toMatchObject({
    status: 1,
    findings: [{ code: 'image-missing', fix: expect.stringContaining('1.2.3') }],
  });
});

test('a registry that is down ends with 3', async () => {
  expect(await online('localhost:5999/app:1')).toMatchObject({ status: 3, codes: ['image-unverifiable'] });
});

test('a move says whether the content is the same', async () => {
  const from = `${REGISTRY}/check/origin:1`;
  await pushImage(from, { labels: { built: 'upstream' } });
  await tool('crane', ['copy', from, `${REGISTRY}/check/mirror:1`]);
  await pushImage(`${REGISTRY}/check/fork:1`, { labels: { built: 'again' } });
  const same = async (name) => (await online(`${REGISTRY}/check/${name}:1`, { from })).changes[0].sameContent;
  expect([await same('mirror'), await same('fork'), await same('absent')]).toEqual([true, false, undefined]);
});
