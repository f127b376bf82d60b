import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { check } from '../../../src/index.js';
import { checkObjects } from '../../support/check.js';
import { lockstep, lockstepJson, ROOT, start } from '../../support/cli.js';
import { scratch, writeFiles } from '../../support/files.js';
import { git } from '../../support/git.js';
import { deployment, object, toYaml } from '../../support/objects.js';

const APP = deployment('app', 'r.example/app:1');
const YAML = toYaml(APP);
const DEFINITION =
  'apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: a\nspec:\n  group: b\n';

/** The images that a check sees in a folder, or in one of its files, with their files and lines. */
async function imagesIn(files, path = '.') {
  const folder = scratch(files);
  const base = join(scratch({ 'base.yaml': DEFINITION }), 'base.yaml');
  const { changes } = await check({ paths: [join(folder, path)], base, offline: true });
  return changes.map(({ to, location }) => `${to} ${location.file.slice(folder.length + 1)}:${location.line}`);
}

describe('what people have', () => {
  test.each([
    ['a BOM', `\uFEFF${YAML}`, 16],
    ['CRLF', YAML.replaceAll('\n', '\r\n'), 16],
    ['UTF-16', Buffer.from(`\uFEFF${YAML.replaceAll('\n', '\r\n')}`, 'utf16le'), 16],
    ['empty documents', `---\n# nothing\n---\n${YAML}---\n`, 19],
    ['files joined with their BOMs', `\uFEFF${DEFINITION}---\n\uFEFF${YAML}`, 23],
    ['resource definitions around it', `${DEFINITION}---\n${YAML}---\n${DEFINITION}`, 23],
    ['a bracket under its key', `${YAML}          args: [\n            a\n          ]\n`, 16],
    ['JSON with tabs', JSON.stringify(APP, undefined, '\t'), 23],
    ['a List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [APP] }), 1],
    [
      "the API's own list",
      JSON.stringify({ apiVersion: 'apps/v1', kind: 'DeploymentList', items: [{ ...APP, kind: undefined }] }),
      1,
    ],
    [
      'JSON objects one after another, as jq prints them',
      `${JSON.stringify(deployment('other', 'x', { pod: { containers: [] } }))}\n${JSON.stringify(APP)}\n`,
      2,
    ],
  ])('%s', async (_, content, line) => {
    expect(await imagesIn({ 'app.yaml': content })).toEqual([`r.example/app:1 app.yaml:${line}`]);
  });

  test('a folder with unrelated files', async () => {
    const files = {
      'deep/app.YML': YAML,
      'README.md': '# kind: metadata',
      'tsconfig.json': '{ // comment\n "a": [, }',
      'ci.yaml': 'run: ${{ x }}\n  broken: [',
      '.hidden/app.yaml': YAML,
      'node_modules/app.yaml': YAML,
    };
    expect(await imagesIn(files)).toEqual(['r.example/app:1 deep/app.YML:16']);
  });

  test('a link back to its own folder is followed once', async () => {
    const folder = scratch({ 'app.yaml': deployment('app', 'BAD') });
    symlinkSync('.', join(folder, 'loop'));
    expect((await check({ paths: [folder], offline: true })).findings.map(({ code }) => code)).toEqual([
      'invalid-reference',
      'existence-not-checked',
    ]);
  });

  test('standard input', async () => {
    const { status, findings } = await lockstepJson(['check', '-', '--offline'], {
      input: toYaml(deployment('app', 'app:')),
    });
    expect(status).toBe(1);
    expect(findings[0]).toMatchObject({ code: 'invalid-reference', location: { file: 'standard input', line: 16 } });
  });
});

describe('bad input', () => {
  test.each([
    ['broken YAML', `${YAML} oops: [\n`, /app.yaml:17: broken YAML/],
    ['a broken resource definition', `${YAML}---\n${DEFINITION}   version: 1\n`, /app.yaml:24: broken YAML/],
    [
      'a template',
      YAML.replace('r.example/app:1', '{{ .Values.image }}'),
      /app.yaml:16: this is an unrendered template/,
    ],
    [
      'a template in quotes',
      YAML.replace('r.example/app:1', '"{{ .Values.image }}:1"'),
      /app.yaml:16: this is an unrendered template/,
    ],
    ['an object with no kind', YAML.replace('kind: Deployment\n', ''), /app.yaml:1: this object has no kind/],
    [
      'a List item with no kind',
      toYaml({ apiVersion: 'v1', kind: 'List', items: [APP, { ...APP, kind: undefined }] }),
      /app.yaml:20: this object has no kind/,
    ],
    [
      'a workload with neither',
      `${YAML}---\n${YAML.replace('apiV', 'ApiV').replace('kind', 'Kind')}`,
      /app.yaml:18: this object has no apiVersion and no kind/,
    ],
    [
      'a misspelt Application',
      toYaml(object('argoproj.io/v1alpha1', 'Aplication', 'a', { spec: { destination: {} } })),
      /app.yaml:2: .* has no kind "Aplication"/,
    ],
    ['a misspelt kind', YAML.replace('Deployment', 'deployment'), /app.yaml:2: apps\/v1 has no kind "deployment"/],
    ['a wrong API version', YAML.replace('apps/v1', 'v1'), /app.yaml:2: v1 has no kind "Deployment"/],
    ['nothing', '# empty\n', /holds no Kubernetes objects/],
  ])('%s is refused, named or in a folder', async (_, content, message) => {
    await expect(imagesIn({ 'app.yaml': content }, 'app.yaml')).rejects.toThrow(message);
    await expect(imagesIn({ 'app.yaml': content })).rejects.toThrow(message);
  });

  test.each([
    [['absent.yaml', '--offline'], 'absent.yaml: no such file or folder'],
    [['app.yaml', '--offline', '--output', 'xml'], 'Allowed choices'],
    [['app.yaml', '--offline', '--base', 'git:main'], 'not in a git checkout'],
    [['app.yaml', '--offline', '--base', 'cluster'], 'no cluster is configured'],
    [['app.yaml', '-', '--offline'], 'standard input: it holds no Kubernetes objects'],
    [['app.yaml', '--offline', '--set', 'image.tag=2'], 'no chart takes them'],
    [['app.yaml', '--offline', '--base', 'app.yaml', '--base', 'app.yaml'], 'There is one base'],
    [['-', '--offline', '--base', '-'], 'only once'],
  ])('check %j ends with 2', async (args, message) => {
    const result = await lockstep(['check', ...args], { cwd: scratch({ 'app.yaml': YAML }) });
    expect(result).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});

test('the base is a git revision, in which a path may be new', async () => {
  const cwd = scratch({ 'apps/app.yaml': [APP, deployment('gone', 'r.example/gone:1')] });
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'first']]) git(cwd, ...args);
  writeFiles(cwd, {
    'apps/app.yaml': deployment('app', 'r.example/app:2'),
    'new.yaml': deployment('new', 'r.example/new:1'),
  });

  const { changes } = await lockstepJson(['check', 'apps', 'new.yaml', '--base', 'git:HEAD', '--offline'], { cwd });
  expect(changes.map(({ kind, location }) => `${kind} ${location.file}`)).toEqual([
    'updated apps/app.yaml',
    'added new.yaml',
    'removed HEAD:apps/app.yaml',
  ]);
  expect(await lockstep(['check', 'apps', '--base', 'git:--absent', '--offline'], { cwd })).toMatchObject({
    status: 2,
  });
});

test('a repository that --repo names is read at the revision too', async () => {
  const repoURL = 'https://git.example/team/apps.git';
  const spec = { source: { repoURL, path: 'app' }, destination: { name: 'in-cluster', namespace: 'shop' } };
  const cwd = scratch({
    'app/app.yaml': APP,
    'argo.yaml': object('argoproj.io/v1alpha1', 'Application', 'app', { spec }),
  });
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'first']]) git(cwd, ...args);
  writeFiles(cwd, { 'app/app.yaml': deployment('app', 'other.example/app:1') });
  const args = ['check', 'argo.yaml', '--repo', `${repoURL}=.`, '--base', 'git:HEAD', '--offline'];
  expect((await lockstepJson(args, { cwd })).changes).toMatchObject([{ kind: 'moved', from: 'r.example/app:1' }]);
});

test('a container needs an image, except in a patch', async () => {
  const whole = await checkObjects({ upgrade: deployment('app', undefined, { container: { imgae: 'app:1' } }) });
  expect(whole.of('invalid-reference')).toMatchObject([
    { severity: 'error', subject: { container: 'app' }, location: { line: 15 } },
  ]);
  const patch = await checkObjects({ upgrade: deployment('app', undefined, { spec: { selector: undefined } }) });
  expect(patch.of('invalid-reference')).toEqual([]);
});

test('a chart that only an operator renders is not passed in silence', async () => {
  const { of } = await checkObjects({ upgrade: object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'redis') });
  expect(of('not-rendered')).toMatchObject([{ severity: 'warning', subject: { name: 'redis' } }]);
});

test("the README's example prints what the README shows", async () => {
  const readme = readFileSync(join(ROOT, 'README.md'), 'utf8');
  const [, args] = /dist\/bin\.js (check examples.*)/.exec(readme.replace(/\\\n\s*/g, ''));
  const { status, stdout } = await start(process.execPath, ['dist/bin.js', ...args.split(' ')], { cwd: ROOT }).ended;
  expect(status).toBe(1);
  const shown = /```text\n([^`]+)```/.exec(readme)[1];
  for (const part of shown.split('...\n')) expect(stdout).toContain(part);
});
