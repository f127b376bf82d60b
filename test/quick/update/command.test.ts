import { chmodSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { writeAll } from '../../../src/update/write/files.js';
import { lockstep, lockstepJson } from '../../support/cli.js';
import { fakeRegistry, sendError } from '../../support/fake-registry.js';
import { scratch, writeFiles } from '../../support/files.js';
import { git, newCheckout } from '../../support/git.js';
import { deployment, object } from '../../support/objects.js';
import { chart, kustomized, like, managed, REPO, update } from '../../support/update.js';

const registry = await fakeRegistry();
const R = registry.host;
for (const tag of ['1.0.0', '1.1.0', '2.0.0']) registry.push(`app:${tag}`);
const marked = (tag) => `image: ${R}/app:${tag} # lockstep: ~1\n`;
const service = (name, settings, metadata, image = `${R}/app`) => ({
  [`apps/${name}.yaml`]: managed(name, { 'image-list': `app=${image}:~1`, ...settings }, {}, metadata),
  ...kustomized(name, { web: `${image}:1.0.0` }),
});
const names = (items) => items.map(({ subject }) => subject.name);

describe('the command', () => {
  test('--dry-run prints a diff that git can apply, and writes nothing', async () => {
    const cwd = newCheckout({ ...service('web'), 'v.yaml': marked('1.0.0').trim() });
    git(cwd, 'remote', 'add', 'origin', REPO);
    const { stdout, status } = await lockstep(['update', '--dry-run'], { cwd });
    expect(status).toBe(0);
    expect(stdout).toContain(`-${marked('1.0.0')}`);
    expect(stdout).toMatch(/2 changes; only planned, nothing was written; 2 images watched\.\n$/);
    expect(git(cwd, 'status', '--short')).toBe('');

    const { writes } = await lockstepJson(['update', '--dry-run'], { cwd });
    git(cwd, 'apply', join(scratch({ patch: writes[0].diff }), 'patch'));
    expect(await lockstepJson(['update'], { cwd })).toMatchObject({ status: 0, changes: [], findings: [] });
  });

  test('with no flag it edits the files of a subfolder, and names them from where it runs', async () => {
    const cwd = newCheckout({ 'a/v.yaml': marked('1.0.0'), 'b/v.yaml': marked('1.0.0') });
    const { changes } = await lockstepJson(['update', 'a'], { cwd });
    expect(changes).toMatchObject([{ status: 'written', location: { file: 'a/v.yaml', line: 1 } }]);
    expect(git(cwd, 'status', '--short')).toBe(' M a/v.yaml');
  });

  test.each([
    [['--commit'], /not a git checkout/],
    [['--repo', `${REPO}=nowhere`], /no folder nowhere/],
    [['--pull-request'], /needs --push/],
    [['missing'], /missing: no such file/],
    [['--git-commit-message-path', 'template'], /template: .*/],
  ])('%j is refused before anything is written', async (args, message) => {
    const cwd = scratch({ 'v.yaml': marked('1.0.0'), template: '{{ if }}' });
    expect(await lockstep(['update', ...args], { cwd })).toMatchObject({ status: 2, stderr: like(message) });
    expect(readFileSync(join(cwd, 'v.yaml'), 'utf8')).toBe(marked('1.0.0'));
  });
});

test.each([
  ['a byte order mark and CRLF', (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`)],
  ['UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
  ['big-endian UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ['a Windows code page', (text) => Buffer.from(text, 'latin1')],
])('a file with %s keeps every other byte, and its mode', async (_, saved) => {
  const bytes = (tag) => saved(`# café\n---\na: 1\n---\n${marked(tag)}`);
  const folder = scratch({ 'v.yaml': bytes('1.0.0') });
  chmodSync(join(folder, 'v.yaml'), 0o750);
  expect((await update(folder)).changes).toMatchObject([{ location: { line: 5 } }]);
  expect(readFileSync(join(folder, 'v.yaml'))).toEqual(bytes('1.1.0'));
  expect(statSync(join(folder, 'v.yaml')).mode & 0o777).toBe(0o750);
});

describe('writing several files', () => {
  test('leaves all as they were if one cannot be written', () => {
    const folder = scratch({ a: 'old', file: '' });
    const write = (name, before) => ({ path: join(folder, name), name, before, after: Buffer.from('new') });
    expect(() => writeAll([write('a', Buffer.from('old')), write('new/b'), write('file/c')])).toThrow(/^file\/c: /);
    expect(readdirSync(folder)).toEqual(['a', 'file']);
    expect(readFileSync(join(folder, 'a'), 'utf8')).toBe('old');
  });

  test('does not overwrite what someone saved while the update was planned', async () => {
    const slow = await fakeRegistry();
    for (const tag of ['app:1.0.0', 'app:1.1.0']) slow.push(tag);
    const text = `image: ${slow.host}/app:1.0.0 # lockstep: ~1\n`;
    const folder = scratch({ 'a.yaml': text, 'b.yaml': text });
    slow.intercept = () => writeFiles(folder, { 'b.yaml': `${text}mine: true\n` });
    const report = await update(folder);
    expect(report).toMatchObject({ changes: [], codes: ['write-failed', 'write-failed'] });
    expect([report.read('a.yaml'), report.read('b.yaml')]).toEqual([text, `${text}mine: true\n`]);
  });
});

test('a malformed rule, a broken file, a missing path and a failing registry stop no other Application', async () => {
  const failing = await fakeRegistry();
  failing.intercept = (_, response) => (sendError(response, 503, 'UNAVAILABLE'), true);
  const report = await update(
    scratch({
      ...service('malformed', { 'image-list': `qa=image: ${R}/app:dev` }),
      ...service('broken'),
      'broken/kustomization.yaml': 'resources: [',
      'apps/missing.yaml': managed('missing', { 'image-list': `${R}/app` }),
      ...service('unanswered', {}, {}, `${failing.host}/app`),
      ...service('sound'),
    }),
  );
  expect(names(report.changes)).toEqual(['sound']);
  expect(Object.fromEntries(report.findings.map(({ subject, code }) => [subject.name, code]))).toEqual({
    malformed: 'invalid-config',
    broken: 'invalid-config',
    missing: 'invalid-config',
    unanswered: 'scan-incomplete',
  });
});

test('--max-changes holds the rest for the next run', async () => {
  const folder = scratch({ ...service('a'), ...service('b'), ...service('c') });
  const first = await update(folder, { write: { maxChanges: 2 } });
  expect(names(first.changes)).toEqual(['a', 'b']);
  expect(first.findings).toMatchObject([{ code: 'update-held', severity: 'info', subject: { name: 'c' } }]);
  expect(names((await update(folder, { write: { maxChanges: 2 } })).changes)).toEqual(['c']);
});

describe('Applications that share a file', () => {
  const shared = (...ranges) => {
    const settings = (range) => ({ 'image-list': `${R}/app:${range}`, 'write-back-target': 'kustomization' });
    const applications = ranges.map((range, index) => managed(`web-${index}`, settings(range), { path: 'web' }));
    return scratch({
      'apps.yaml': applications,
      ...kustomized('web', { web: `${R}/app:1.0.0` }, { images: [{ name: `${R}/app`, newTag: '1.0.0' }] }),
    });
  };

  test('move together if they agree, and count as one change', async () => {
    expect(names((await update(shared('~1', '1.x'), { write: { maxChanges: 1 } })).changes)).toEqual([
      'web-0',
      'web-1',
    ]);
  });

  test('are both refused if they want different values', async () => {
    expect(await update(shared('~1', '>=1'))).toMatchObject({
      writes: [],
      codes: ['target-ambiguous', 'target-ambiguous'],
    });
  });

  test('are not moved out of the range of one that is up to date', async () => {
    expect(await update(shared('~1.0', '>=1'))).toMatchObject({
      writes: [],
      findings: [{ message: like(/a rule of web-0 keeps/) }],
    });
  });
});

describe('what an Application may touch', () => {
  const project = (sourceRepos) =>
    object('argoproj.io/v1alpha1', 'AppProject', 'default', {
      spec: { sourceRepos, destinations: [{ server: '*', namespace: '*' }] },
    });

  test.each([
    ['its source', ['https://git.example/other.git'], {}],
    ['the repository that it names for writing', [REPO], { 'git-repository': 'https://git.example/other.git' }],
  ])('its project must allow %s', async (_, allowed, settings) => {
    const report = await update(scratch({ ...service('web', settings), 'project.yaml': project(allowed) }));
    expect(report).toMatchObject({
      writes: [],
      findings: [{ message: like(/AppProject default does not allow the repository/) }],
    });
  });

  test('a script for credentials runs only if the operator allows it', async () => {
    const guarded = await fakeRegistry({ login: 'robot:secret' });
    for (const tag of ['app:1.0.0', 'app:1.1.0']) guarded.push(tag);
    const script = join(scratch({ login: '#!/bin/sh\necho robot:secret\n' }), 'login');
    chmodSync(script, 0o755);
    const folder = scratch(service('web', { 'pull-secret': `ext:${script}` }, {}, `${guarded.host}/app`));
    expect((await update(folder)).findings).toMatchObject([
      { code: 'invalid-config', message: like(/not allowed ext:/) },
    ]);
    expect(guarded.requests).toEqual([]);
    expect((await update(folder, { allowances: { allowExt: true } })).changes).toHaveLength(1);
  });
});

test('a candidate that a policy refuses is passed over for the next best', async () => {
  const validate = { failureAction: 'Enforce', pattern: { spec: { containers: [{ image: '!*:2.*' }] } } };
  const rules = [{ name: 'tags', match: { any: [{ resources: { kinds: ['Pod'] } }] }, validate }];
  const policyPaths = [
    scratch({ 'policy.yaml': object('kyverno.io/v1', 'ClusterPolicy', 'no-two', { spec: { rules } }) }),
  ];
  const folder = scratch({
    'apps.yaml': managed('web', { 'image-list': `${R}/app` }),
    'web/d.yaml': deployment('web', `${R}/app:1.0.0`),
  });
  expect(await update(folder, { policyPaths })).toMatchObject({
    to: [`${R}/app:1.1.0`],
    findings: [{ code: 'update-held', message: like(/2.0.0 was passed over.*policy-denied/s) }],
  });
});

test.each([
  ['1.0.0', []],
  ['2.0.0', ['override-shadowed']],
  ['1.1.O', ['override-shadowed', 'image-missing']],
])("the Application's own tag %s, hidden by the override file, gives %j", async (tag, codes) => {
  const helm = (value) => ({ helm: { parameters: [{ name: 'image.tag', value }] } });
  const folder = scratch({
    'apps.yaml': managed('web', { 'image-list': `${R}/app:~1` }, helm(tag)),
    'web/.argocd-source-web.yaml': helm('1.1.0'),
    ...chart('web', { image: { repository: `${R}/app`, tag: '1.0.0' } }),
  });
  expect(await update(folder)).toMatchObject({ changes: [], codes });
});
