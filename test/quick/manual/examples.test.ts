// The manual's examples that need no cluster. Their hosts are replaced by a server of the test's own.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { isOpen, parseWindows } from '../../../src/rotate/controller/window.js';
import { allowing } from '../../support/check.js';
import { lockstep, lockstepJson } from '../../support/cli.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch } from '../../support/files.js';
import { example } from '../../support/manual.js';
import { deployment, object } from '../../support/objects.js';
import { update } from '../../support/update.js';

const registry = await fakeRegistry();
const tags = ['1.2.0', '1.2.9', '1.3.0', '2.0.0', 'main', 'main-41', 'main-100', 'main-99'];
const digests = Object.fromEntries(tags.map((tag) => [tag, registry.push(`app:${tag}`)]));
const local = (text) => text.replace(/registry\.(corp\.)?example(:5000)?/g, registry.host);
const valuesOf = (text) => [...text.matchAll(/^\w+: (\S+)/gm)].map(([, value]) => value);

test("Lockstep's comments", async () => {
  const lines = local(example('update-rules', '# lockstep: ~1.2')).trim().split('\n');
  const { findings, read } = await update(scratch({ 'values.yaml': lines.join('\n---\n') }));
  expect(findings).toEqual([]);
  const image = `${registry.host}/app`;
  expect(valuesOf(read('values.yaml'))).toEqual([
    `${image}:1.2.9`,
    `${image}:main@${digests.main}`,
    `${image}:main-100`,
    '1.3.0',
  ]);
});

test("Flux's markers", async () => {
  const flux = (kind, spec) => object('image.toolkit.fluxcd.io/v1', kind, 'app', { namespace: 'flux-system', spec });
  const image = `${registry.host}/app`;
  const policy = { policy: { semver: { range: '1.x' } }, digestReflectionPolicy: 'IfNotPresent' };
  const { findings, read } = await update(
    scratch({
      'values.yaml': local(example('update-rules', '$imagepolicy')).replace('sha256:…', digests['1.2.0']),
      'flux.yaml': [
        flux('ImageRepository', { image }),
        flux('ImagePolicy', { imageRepositoryRef: { name: 'app' }, ...policy }),
      ],
    }),
  );
  expect(findings).toEqual([]);
  expect(valuesOf(read('values.yaml'))).toEqual([
    `${image}:1.3.0@${digests['1.3.0']}`,
    image,
    '1.3.0',
    digests['1.3.0'],
  ]);
});

test('registries.conf', async () => {
  const conf = example('registries', 'credsexpire').replace('https://registry.corp.example', registry.url);
  // Its login is a Secret, which needs a cluster.
  const cwd = scratch({ 'registries.conf': conf.replace(/pullsecret:\S+/, 'env:LOGIN') });
  const flags = ['--registries-conf-path=registries.conf', '--semver-constraint=~1.2'];
  const result = await lockstep(['test', 'registry.corp.example/app', ...flags], { cwd, env: { LOGIN: 'a:b' } });
  expect(result).toMatchObject({ status: 0, stdout: expect.stringContaining('1.2.9') });
});

test('the commit template', async () => {
  const cwd = scratch({ template: example('git', '.AppChanges') });
  const { stdout } = await lockstep(['template', 'template'], { cwd });
  expect(stdout).toBe('build: update example-app\n\nteam/api: 1.0.0 to 1.0.1\n');
});

test('the restart window', () => {
  const windows = parseWindows(load(example('controller', 'restart-window'))['lockstep/restart-window']);
  const times = ['2026-01-05T21:30Z', '2026-01-05T20:30Z', '2026-01-10T12:00Z'];
  expect(times.map((time) => isOpen(windows, Date.parse(time)))).toEqual([true, false, true]);
});

test('the JSON report', async () => {
  const shown = JSON.parse(example('output', '"version": 1'));
  const [{ from, to, location }] = shown.changes;
  const cache = (image) => deployment('cache', image, { namespace: 'shop', container: { name: 'redis' } });
  const cwd = scratch({ 'old.yaml': cache(from), 'cache.yaml': cache(to), 'policy.yaml': allowing('docker.io/') });
  const lines = readFileSync(join(cwd, 'cache.yaml'), 'utf8').split('\n');
  const at = { ...location, line: lines.findIndex((line) => line.includes(to)) + 1 };
  const report = await lockstepJson(['check', 'cache.yaml', '--base=old.yaml', '--policy=policy.yaml', '--offline'], {
    cwd,
  });
  expect(report.changes).toEqual([{ ...shown.changes[0], location: at }]);
  const words = { message: expect.any(String), fix: expect.any(String) };
  expect(report.findings).toContainEqual({ ...shown.findings[0], ...words, location: at });
});
