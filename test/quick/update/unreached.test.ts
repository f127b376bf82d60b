// Rules and edits that would reach nothing must not pass as up to date.
import { describe, expect, test } from 'vitest';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch } from '../../support/files.js';
import { deployment, object, toYaml } from '../../support/objects.js';
import { chart, kustomized, like, managed, REPO, update } from '../../support/update.js';

const registry = await fakeRegistry();
const IMAGE = `${registry.host}/app`;
for (const tag of ['1.0.0', '1.1.0']) registry.push(`app:${tag}`);
const PREFIX = 'argocd-image-updater.argoproj.io';
const source = kustomized('web', { web: `${IMAGE}:1.0.0` });
const web = toYaml(managed('web', { 'image-list': `app=${IMAGE}:~1` }));
const unmanaged = (name, fields) => managed(name, {}, fields, { annotations: {} });
const updater = (spec, namespace = 'argocd') => object(`${PREFIX}/v1alpha1`, 'ImageUpdater', 'u', { namespace, spec });
const refs = (namePattern) => ({ applicationRefs: [{ namePattern, images: [{ alias: 'a', imageName: IMAGE }] }] });

describe('a rule that reaches no Application', () => {
  const set = object('argoproj.io/v1alpha1', 'ApplicationSet', 'all', {
    annotations: { [`${PREFIX}/image-list`]: IMAGE },
    spec: { generators: [{ list: { elements: [{}] } }], template: unmanaged('web') },
  });

  test.each([
    ['misspelt annotations', web.replace('annotations:', 'annotation:'), 'error', /under metadata.annotation$/],
    ['annotations outside metadata', web.replace('  annotations:', 'annotations:'), 'error', /under annotations$/],
    ["a slip in the list's prefix", web.replace('.io/image-list', '.com/image-list'), 'error', /misspelt prefix/],
    [
      "a slip in a filter's prefix",
      managed('web', { 'image-list': `app=${IMAGE}`, 'argocd-imageupdater.argoproj.io/app.ignore-tags': '1.1.*' }),
      'error',
      /misspelt prefix/,
    ],
    ["an ApplicationSet's own annotation", set, 'error', /do not reach/],
    ['no applicationRefs', [unmanaged('web'), updater({ applicationRef: [] })], 'error', /no applicationRefs/],
    ['a pattern that fits none', [unmanaged('web'), updater(refs('wbe'))], 'warning', /selects no Application/],
    ['another namespace', [unmanaged('web'), updater(refs('web'), 'other')], 'warning', /selects no Application/],
  ])('is reported: %s', async (_, written, severity, message) => {
    expect(await update(scratch({ 'apps.yaml': written, ...source }))).toMatchObject({
      changes: [],
      findings: [{ code: 'invalid-config', severity, message: like(message), location: { file: like(/apps.yaml$/) } }],
    });
  });

  test('so is a name to match that fits none', async () => {
    const report = await update(scratch({ 'apps.yaml': web, ...source }), { selection: { names: ['w*', 'api'] } });
    expect(report.to).toEqual([`${IMAGE}:1.1.0`]);
    expect(report.findings).toMatchObject([{ severity: 'warning', message: 'No Application is named "api".' }]);
  });
});

describe('a marked value', () => {
  const manifest = toYaml(deployment('web', 'IMAGE')).replace('IMAGE', `${IMAGE}:1.0.0 # lockstep: ~1`);
  const pinning = (comment) =>
    `resources: [web.yaml]\nimages:\n- name: ${IMAGE}\n  newTag: 1.0.0${comment ? ' # lockstep: ~1' : ''}\n`;
  const values = {
    ...chart('web', `image:\n  repository: ${IMAGE}\n  tag: 1.0.0 # lockstep: ~1\n`),
    'web/prod.yaml': { image: { tag: '1.0.0' } },
    'prod.yaml': unmanaged('prod', { path: 'web', helm: { valueFiles: ['prod.yaml'] } }),
  };

  test.each([
    ['its kustomization', { 'web.yaml': manifest, 'kustomization.yaml': pinning() }, /kustomization.yaml:3 overrides/],
    ["its only Application's values", values, /web\/prod.yaml:2 overrides/],
  ])('that %s overrides is reported in every run', async (_, files, message) => {
    const folder = scratch(files);
    const findings = [{ code: 'override-shadowed', severity: 'warning', message: like(message) }];
    expect(await update(folder)).toMatchObject({ findings, to: [`${IMAGE}:1.1.0`] });
    expect(await update(folder)).toMatchObject({ findings, to: [] });
  });

  test.each([
    ['another Application takes it', { ...values, 'dev.yaml': unmanaged('dev', { path: 'web' }) }],
    ['what overrides it is marked too', { 'web.yaml': manifest, 'kustomization.yaml': pinning(true) }],
    ['an Application reads elsewhere', { 'web.yaml': manifest, 'a.yaml': unmanaged('a', { repoURL: `${REPO}2` }) }],
  ])('is not reported if %s', async (_, files) => {
    expect((await update(scratch(files))).findings).toEqual([]);
  });
});

test.each([
  ['1.9.0', ['error override-shadowed', 'error image-missing']],
  ['1.1.O', ['warning override-shadowed', 'warning image-missing']],
  ['0.9.0', []],
])('the tag %s in a kustomization that the override file hides gives %j', async (newTag, expected) => {
  const folder = scratch({
    'apps.yaml': web,
    ...kustomized('web', { web: IMAGE }, { images: [{ name: IMAGE, newTag }] }),
    'web/.argocd-source-web.yaml': { kustomize: { images: [`${IMAGE}:1.1.0`] } },
  });
  expect((await update(folder)).findings.map(({ severity, code }) => `${severity} ${code}`)).toEqual(expected);
});
