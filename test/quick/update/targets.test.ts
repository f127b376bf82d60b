import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch } from '../../support/files.js';
import { deployment, object, toYaml } from '../../support/objects.js';
import { chart, kustomized, like, managed, settled, update } from '../../support/update.js';

const registry = await fakeRegistry();
const R = registry.host;
for (const name of ['app', 'sms']) for (const tag of ['1.0.0', '1.1.0']) registry.push(`${name}:${tag}`);
for (const tag of ['app:2.0.0', 'app:2.1.0']) registry.push(tag);
const [develop, main] = ['develop', 'main'].map((tag) => registry.push(`svc:${tag}`));
const APP = { 'image-list': `app=${R}/app:~1` };
const OVERRIDE = 'web/.argocd-source-web.yaml';
const values = (tag = '1.0.0') => ({ image: { repository: `${R}/app`, tag } });

describe('Kustomize', () => {
  const files = kustomized('web', { web: `${R}/app:1.0.0` });

  test("the override file gets the image, and keeps the Application's other images", async () => {
    const report = await settled(managed('web', APP, { kustomize: { images: ['redis:7'] } }), files);
    expect(report.read(OVERRIDE)).toBe(`kustomize:\n  images:\n  - redis:7\n  - ${R}/app:1.1.0\n`);
    expect(report.findings).toEqual([]);
    expect(report.changes).toEqual([
      {
        kind: 'updated',
        from: `${R}/app:1.0.0`,
        to: `${R}/app:1.1.0`,
        status: 'written',
        alias: 'app',
        subject: { kind: 'Application', namespace: 'argocd', name: 'web' },
        location: { file: join(report.folder, OVERRIDE), line: 4 },
      },
    ]);
  });

  test("outside Argo CD's namespace, the override file has the namespace in its name", async () => {
    const { writes } = await settled(managed('web', APP, {}, { namespace: 'team' }), files);
    expect(writes[0].files).toEqual(['web/.argocd-source-team_web.yaml']);
  });

  test('an override file under the other name asks where Argo CD runs, and gets no rival', async () => {
    const report = await settled(managed('web', APP, {}, { namespace: 'gitops' }), { ...files, [OVERRIDE]: {} });
    expect(report).toMatchObject({
      writes: [],
      findings: [{ severity: 'error', fix: like(/--argocd-namespace gitops/) }],
    });
  });

  test('a kustomization gets a new entry, or a new tag in the one that it has', async () => {
    const application = managed('web', { ...APP, 'write-back-target': 'kustomization' });
    expect((await settled(application, files)).yaml('web/kustomization.yaml').images).toEqual([
      { name: `${R}/app`, newTag: '1.1.0' },
    ]);

    const text = (tag) =>
      `resources: [workloads.yaml]\nimages:\n    - name: app # ours\n      newTag: '${tag}'\n      newName: ${R}/app\n`;
    const renamed = { ...kustomized('web', { web: 'app' }), 'web/kustomization.yaml': text('1.0.0') };
    expect((await settled(application, renamed)).read('web/kustomization.yaml')).toBe(text('1.1.0'));
  });

  test("an entry in the override file keeps the kustomization's new name", async () => {
    const images = [{ name: 'app', newName: `${R}/app`, newTag: '1.0.0' }];
    const report = await settled(managed('web', APP), kustomized('web', { web: 'app' }, { images }));
    expect(report.yaml(OVERRIDE).kustomize.images).toEqual([`app=${R}/app:1.1.0`]);
  });

  test('kustomize.image-name replaces a placeholder', async () => {
    const report = await settled(
      managed('web', { ...APP, 'app.kustomize.image-name': 'nginx' }),
      kustomized('web', { web: 'nginx:9' }),
    );
    expect(report.yaml(OVERRIDE).kustomize.images).toEqual([`nginx=${R}/app:1.1.0`]);
    expect(report.changes[0].kind).toBe('moved');
  });

  test('an entry that is spelled another way is replaced, so the list has one entry for each image', async () => {
    const spelled = R.replace('127.0.0.1', 'localhost');
    const report = await settled(managed('web', { 'image-list': `${spelled}/app:~1` }), {
      ...kustomized('web', { web: `${spelled}/app:1.0.0` }),
      [OVERRIDE]: { kustomize: { images: [`${spelled.toUpperCase()}/app:1.0.0`] } },
    });
    expect(report.yaml(OVERRIDE).kustomize.images).toEqual([`${spelled}/app:1.1.0`]);
  });

  test('a digest with no tag gets its tag back, in the same entry', async () => {
    const report = await settled(managed('web', { 'image-list': `s=${R}/svc:develop`, 'update-strategy': 'digest' }), {
      ...kustomized('web', { web: `${R}/svc` }),
      [OVERRIDE]: { kustomize: { images: [`${R}/svc@${main}`] } },
    });
    expect(report.yaml(OVERRIDE).kustomize.images).toEqual([`${R}/svc:develop@${develop}`]);
  });

  test('two ranges of one repository each keep their own container', async () => {
    const application = managed('web', { 'image-list': `old=${R}/app:~1, new=${R}/app:~2` });
    const report = await settled(application, kustomized('web', { a: `${R}/app:1.0.0`, b: `${R}/app:2.0.0` }));
    expect(report.yaml(OVERRIDE).kustomize.images).toEqual([
      `${R}/app:1.0.0=${R}/app:1.1.0`,
      `${R}/app:2.0.0=${R}/app:2.1.0`,
    ]);
  });

  test('a container that the rule does not follow is left alone', async () => {
    const report = await settled(managed('web', APP), kustomized('web', { a: `${R}/app:1.0.0`, b: `${R}/app:2.0.0` }));
    expect(report.yaml(OVERRIDE).kustomize.images).toEqual([`${R}/app:1.0.0=${R}/app:1.1.0`]);
  });

  test("a base is not written when the overlay's own entry would hide it", async () => {
    const report = await settled(managed('web', { ...APP, 'write-back-target': 'kustomization:../base' }), {
      ...kustomized('base', { web: `${R}/app:1.0.0` }),
      'web/kustomization.yaml': { resources: ['../base'], images: [{ name: `${R}/app`, newTag: '1.0.0' }] },
    });
    expect(report).toMatchObject({ codes: ['override-shadowed'], changes: [] });
    expect(report.findings[0].location.file).toMatch(/web\/kustomization.yaml$/);
  });
});

describe('other sources', () => {
  test('plain manifests have their image lines edited, also with no pod running', async () => {
    const text = (tag) => `${toYaml(deployment('web', `${R}/app:${tag}`, { spec: { replicas: 0 } }))}# end`;
    expect((await settled(managed('web', APP), { 'web/d.yaml': text('1.0.0') })).read('web/d.yaml')).toBe(
      text('1.1.0'),
    );
  });

  test('of several sources, the one that holds the image is written', async () => {
    const report = await settled(managed('web', APP, [{ path: 'other' }, { path: 'web' }]), {
      ...kustomized('other', { sms: `${R}/sms:1.0.0` }),
      ...chart('web', values()),
    });
    expect(report.writes[0].files).toEqual([OVERRIDE]);
  });

  test("a plugin's variables are set, with a warning that nothing confirms them", async () => {
    const image = { alias: 'app', imageName: `${R}/app:~1`, manifestTargets: { plugin: { name: 'NAME', tag: 'TAG' } } };
    const spec = { writeBackConfig: { method: 'git' }, applicationRefs: [{ namePattern: 'web', images: [image] }] };
    const updater = object('argocd-image-updater.argoproj.io/v1alpha1', 'ImageUpdater', 'all', {
      namespace: 'argocd',
      spec,
    });
    const env = [
      { name: 'TAG', value: '1.0.0' },
      { name: 'OTHER', value: 'x' },
    ];
    const folder = scratch({ 'apps.yaml': [managed('web', {}, { plugin: { env } }), updater], 'web/x': '' });
    const report = await update(folder, { render: async () => ({}) });
    expect(load(report.read(OVERRIDE)).plugin.env).toEqual([
      { name: 'TAG', value: '1.1.0' },
      env[1],
      { name: 'NAME', value: `${R}/app` },
    ]);
    expect(report.findings).toMatchObject([{ code: 'not-rendered', severity: 'warning' }]);
    expect((await update(folder)).changes).toEqual([]);
  });

  test('behind a plugin, the named values file is written', async () => {
    const application = managed(
      'web',
      { ...APP, 'write-back-target': 'helmvalues:v.yaml' },
      { plugin: { name: 'secrets' } },
    );
    expect((await settled(application, { 'web/v.yaml': values() })).yaml('web/v.yaml')).toEqual(values('1.1.0'));
  });

  test('an image that no source names is an error, not "up to date"', async () => {
    const { findings } = await settled(managed('web', APP), kustomized('web', { sms: `${R}/sms:1.0.0` }));
    expect(findings).toMatchObject([
      { code: 'target-ambiguous', message: like(/No place .* names .*\/app\. They name .*sms:1.0.0/) },
    ]);
  });

  test.each(['helmvalues:../../out.yaml', 'helmvalues:link.yaml', 'helmvalues:/.git/x.yaml'])(
    'the target %s cannot leave the checkout',
    async (target) => {
      const outside = scratch({ 'out.yaml': values() });
      const folder = scratch({
        'apps.yaml': managed('web', { ...APP, 'write-back-target': target }),
        ...chart('web', values()),
      });
      symlinkSync(join(outside, 'out.yaml'), join(folder, 'web/link.yaml'));
      expect(await update(folder)).toMatchObject({
        findings: [{ code: 'invalid-config', message: like(/leaves the repository/) }],
        writes: [],
      });
    },
  );
});

describe('the method argocd in a folder', () => {
  const ARGOCD = { ...APP, 'write-back-method': 'argocd' };

  test("only adds to the Application's own document", async () => {
    const helm = { valuesObject: { a: { b: 1 } }, future: true };
    const applications = [managed('first', ARGOCD, { path: 'web', helm }), managed('second', ARGOCD, { path: 'web' })];
    const report = await settled(applications, chart('web', values()));
    const parameters = [{ name: 'image.tag', value: '1.1.0', forceString: true }];
    applications[0].spec.source.helm.parameters = parameters;
    applications[1].spec.source.helm = { parameters };
    expect(
      report
        .read('apps.yaml')
        .split('---\n')
        .map((text) => load(text)),
    ).toEqual(applications);
    expect(
      report.changes.map(({ location }) => report.read('apps.yaml').split('\n')[location.line - 1].trim()),
    ).toEqual(['- name: image.tag', '- name: image.tag']);
  });

  test('an override file that would hide the edit is reported, and nothing is written', async () => {
    const report = await settled(managed('web', ARGOCD), {
      ...chart('web', values()),
      [OVERRIDE]: { helm: { parameters: [{ name: 'image.tag', value: '1.0.0' }] } },
    });
    expect(report).toMatchObject({
      findings: [{ code: 'override-shadowed', location: { file: like(/argocd-source-web/) } }],
      writes: [],
    });
  });
});
