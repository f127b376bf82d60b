import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch } from '../../support/files.js';
import { chart, like, managed, REPO, settled, update } from '../../support/update.js';

const registry = await fakeRegistry();
const R = registry.host;
for (const name of ['app', 'sms', 'email', 'team/api'])
  for (const tag of ['1.0.0', '1.1.0']) registry.push(`${name}:${tag}`);
for (const tag of ['app:2.0.0', 'app:2.1.0', 'build:1', 'build:4651090']) registry.push(tag);
const develop = registry.push('svc:develop');
const APP = { 'image-list': `app=${R}/app:~1` };
const OVERRIDE = 'web/.argocd-source-web.yaml';
const values = (tag = '1.0.0') => ({ image: { repository: `${R}/app`, tag } });

describe('Helm', () => {
  const VALUES = { ...APP, 'write-back-target': 'helmvalues' };

  test("a new override file carries the Application's own parameters over", async () => {
    const parameters = [
      { name: 'ingress.host', value: 'x' },
      { name: 'image.tag', value: '1.0.0' },
    ];
    const report = await settled(managed('web', APP, { helm: { parameters } }), chart('web', values()));
    expect(report.yaml(OVERRIDE).helm.parameters).toEqual([parameters[0], { name: 'image.tag', value: '1.1.0' }]);
    expect((await update(report.folder)).findings).toEqual([]);
  });

  test('the report says where the value in effect comes from', async () => {
    const parameters = [{ name: 'image.tag', value: '1.1.0' }];
    const { images } = await settled(managed('web', APP, { helm: { parameters } }), chart('web', values()));
    const layers = images[0].layers.filter(({ kind }) => kind !== 'app-version');
    expect(
      layers.map(({ state, key, value, location }) => [state, key, value, location.file.split('/').at(-1)]),
    ).toEqual([
      ['applies', 'repository', `${R}/app`, 'values.yaml'],
      ['overridden', 'tag', '1.0.0', 'values.yaml'],
      ['wins', 'tag', '1.1.0', 'apps.yaml'],
    ]);
  });

  test("an old override file that hides the Application's parameters is reported", async () => {
    const report = await settled(
      managed('web', APP, { helm: { parameters: [{ name: 'ingress.host', value: 'x' }] } }),
      {
        ...chart('web', values()),
        [OVERRIDE]: { helm: { parameters: [{ name: 'image.tag', value: '1.1.0' }] } },
      },
    );
    expect(report.findings).toMatchObject([
      { code: 'override-shadowed', severity: 'warning', message: like(/hides ingress.host/) },
    ]);
  });

  test.each([
    ['a whole reference', { web: { image: `${R}/app:1.0.0` } }, { web: { image: `${R}/app:1.1.0` } }],
    ['a repository and a tag', values(), values('1.1.0')],
    ['an empty tag', values(''), values('1.1.0')],
    ['no tag', { image: { repository: `${R}/app` } }, values('1.1.0')],
    ['a list', { sidecars: [{ image: `${R}/app:1.0.0` }] }, { sidecars: [{ image: `${R}/app:1.1.0` }] }],
  ])('the keys of %s are found', async (_, before, after) => {
    expect((await settled(managed('web', VALUES), chart('web', before))).yaml('web/values.yaml')).toEqual(after);
  });

  test.each([
    ['the override file', {}, OVERRIDE],
    ['the Application', { 'write-back-method': 'argocd' }, 'apps.yaml'],
    ['the values', { 'write-back-target': 'helmvalues' }, 'web/values.yaml'],
  ])('the host is not doubled for a separate registry, in %s', async (_, settings, file) => {
    const keys = {
      'image-list': `api=${R}/team/api`,
      'api.helm.image-name': 'image.repository',
      'api.helm.image-tag': 'image.tag',
    };
    const files = chart('web', { image: { registry: R, repository: 'team/api', tag: '1.0.0' } });
    const report = await settled(managed('web', { ...keys, ...settings }), files);
    expect(report.to).toEqual([`${R}/team/api:1.1.0`]);
    expect(report.read(file).replace(/.*image-list.*/, '')).not.toContain(`${R}/team`);
  });

  test('two images with no keys named each get their own', async () => {
    const image = (name, tag) => ({ image: { repository: `${R}/${name}`, tag } });
    const application = managed('web', { ...VALUES, 'image-list': `sms=${R}/sms:1.x,email=${R}/email:1.x` });
    const report = await settled(
      application,
      chart('web', { sms: image('sms', '1.0.0'), email: image('email', '1.0.0') }),
    );
    expect(report.yaml('web/values.yaml')).toEqual({ sms: image('sms', '1.1.0'), email: image('email', '1.1.0') });
  });

  test('a digest keeps its tag, and goes to the digest key where there is one', async () => {
    const application = managed('web', { ...VALUES, 'image-list': `s=${R}/svc:develop`, 'update-strategy': 'digest' });
    const image = { repository: `${R}/svc`, tag: 'develop' };
    expect((await settled(application, chart('web', { image }))).yaml('web/values.yaml').image.tag).toBe(
      `develop@${develop}`,
    );
    const report = await settled(application, chart('web', { image: { ...image, digest: '' } }));
    expect(report.yaml('web/values.yaml').image).toEqual({ ...image, digest: develop });
  });

  test('a tag of digits is quoted in values, and forced to a string in parameters', async () => {
    const rule = { 'image-list': `b=${R}/build`, 'update-strategy': 'alphabetical' };
    const files = chart('web', `image:\n  repository: ${R}/build\n  tag: 1\n`);
    expect((await settled(managed('web', { ...VALUES, ...rule }), files)).read('web/values.yaml')).toContain(
      'tag: "4651090"',
    );
    const report = await settled(
      managed('web', rule, { helm: { parameters: [{ name: 'image.tag', value: '1' }] } }),
      files,
    );
    expect(report.yaml(OVERRIDE).helm.parameters).toEqual([{ name: 'image.tag', value: '4651090', forcestring: true }]);
  });

  test('a values file that the Application does not read is refused, and not made', async () => {
    const report = await settled(
      managed('web', { ...APP, 'write-back-target': 'helmvalues:other.yaml' }),
      chart('web', values()),
    );
    expect(report).toMatchObject({ codes: ['target-ambiguous'], changes: [] });
    expect(existsSync(join(report.folder, 'web/other.yaml'))).toBe(false);
  });

  test.each([{}, { 'write-back-target': 'helmvalues:prod.yaml' }])(
    "an item of the chart's list is not set from above, with %j",
    async (target) => {
      const report = await settled(managed('web', { ...APP, ...target }, { helm: { valueFiles: ['prod.yaml'] } }), {
        ...chart('web', { sidecars: [{ name: 'proxy', image: `${R}/app:1.0.0` }] }),
        'web/prod.yaml': { replicas: 2 },
      });
      expect(report).toMatchObject({ writes: [], findings: [{ message: like(/replace the whole list sidecars/) }] });
    },
  );

  test('a values file beneath a parameter is not written', async () => {
    const application = managed('web', VALUES, { helm: { parameters: [{ name: 'image.tag', value: '1.0.0' }] } });
    expect(await settled(application, chart('web', values()))).toMatchObject({
      codes: ['override-shadowed'],
      changes: [],
    });
  });

  test('a tag that another image shares by an anchor is written only if both are to move', async () => {
    const text = (tag) =>
      `sms:\n  image: {repository: "${R}/sms", tag: &tag ${tag}}\nemail:\n  image: {repository: "${R}/email", tag: *tag}\n`;
    const one = await settled(managed('web', { ...VALUES, 'image-list': `${R}/sms` }), chart('web', text('1.0.0')));
    expect(one.findings).toMatchObject([
      { code: 'target-ambiguous', message: like(/also change .*email:1.0.0 to .*email:1.1.0/) },
    ]);
    expect(one.read('web/values.yaml')).toBe(text('1.0.0'));
    const both = await settled(
      managed('web', { ...VALUES, 'image-list': `${R}/sms,${R}/email` }),
      chart('web', text('1.0.0')),
    );
    expect(both.changes).toHaveLength(2);
    expect(both.read('web/values.yaml')).toBe(text('1.1.0'));
  });

  test('keys that hold another image are replaced only with force-update', async () => {
    const keys = { ...VALUES, 'app.helm.image-name': 'image.repository' };
    const files = chart('web', { image: { repository: 'nginx', tag: '9' } });
    expect(await settled(managed('web', keys), files)).toMatchObject({ codes: ['target-ambiguous'], changes: [] });
    const forced = await settled(managed('web', { ...keys, 'force-update': 'true' }), files);
    expect(forced.yaml('web/values.yaml')).toEqual(values('1.1.0'));
  });

  test('two aliases that name one key are refused', async () => {
    const keys = { 'a.helm.image-tag': 'image.tag', 'b.helm.image-tag': 'image.tag' };
    const application = managed('web', { ...VALUES, ...keys, 'image-list': `a=${R}/app:~1,b=${R}/app:>=1` });
    expect(await settled(application, chart('web', values()))).toMatchObject({
      codes: ['target-ambiguous', 'target-ambiguous'],
      changes: [],
    });
  });
});

describe('a chart repository', () => {
  const source = { repoURL: 'https://charts.example', chart: 'web', targetRevision: '1.0.0' };
  async function withChart(application) {
    const folder = scratch({ 'apps.yaml': application, 'env/v.yaml': values(), 'env/more.yaml': { replicas: 2 } });
    const mapped = [
      { url: REPO, folder },
      { url: 'https://charts.example/web', folder: scratch(chart('.', values(''))) },
    ];
    return update(folder, { repositories: { mapped } });
  }

  test.each([
    {},
    { 'write-back-target': 'helmvalues:/env/v.yaml' },
    { 'write-back-target': 'helmvalues:$values/env/v.yaml' },
  ])('its values from git are written, with %j', async (target) => {
    const helm = { valueFiles: ['$values/env/v.yaml', '$values/env/more.yaml'] };
    const report = await withChart(managed('web', { ...APP, ...target }, [{ ...source, helm }, { ref: 'values' }]));
    expect(report.writes[0].files).toEqual(['env/v.yaml']);
    expect(load(report.read('env/v.yaml'))).toEqual(values('1.1.0'));
  });

  test('with no values from git, the report says what is missing', async () => {
    const { findings } = await withChart(managed('web', APP, source));
    expect(findings).toMatchObject([
      { code: 'invalid-config', message: like(/chart repository/), fix: like(/ref: values/) },
    ]);
  });
});
