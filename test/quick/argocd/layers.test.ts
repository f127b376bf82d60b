import { describe, expect, test } from 'vitest';
import { HelmValues } from '../../../src/argocd/helm/values.js';
import { formatValuePath, parseValuePath } from '../../../src/argocd/helm/value-path.js';
import { openSources } from '../../../src/argocd/open-source.js';
import { withEdits } from '../../../src/argocd/repositories.js';
import { traceImages } from '../../../src/argocd/trace.js';
import { nodeOf, whereIs } from '../../../src/argocd/written.js';
import { locationName } from '../../../src/findings/names.js';
import { application, chartFiles, openSource, parsed, REPO, repositoriesOf } from '../../support/applications.js';
import { deployment, toYaml } from '../../support/objects.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;
const CHART = chartFiles('app', 'image:\n  repository: host:5000/app\n  tag: 1.0.0\n');
const OVERLAY = {
  'app/kustomization.yaml': { resources: ['web.yaml'] },
  'app/web.yaml': deployment('web', 'host:5000/app:1'),
};

const trace = async (files, source, others) =>
  traceImages(await openSource(files, application('shop', source), others));
const texts = async (...args) => (await trace(...args)).images.map(({ text }) => text);
const where = (layer) => locationName(whereIs(layer));
const tagParameter = (value, rest) => ({ helm: { parameters: [{ name: 'image.tag', value, ...rest }] } });

describe('a source', () => {
  test.each([
    ['Helm', CHART, {}],
    ['Kustomize', { ...CHART, ...OVERLAY }, {}],
    ['Helm', { ...CHART, ...OVERLAY }, { helm: {} }],
    ['Directory', OVERLAY, { directory: { recurse: true } }],
    ['Plugin', OVERLAY, { plugin: {} }],
    ['Helm', { ...CHART, ...OVERLAY, 'app/.argocd-source.yaml': { Helm: { releaseName: 'x' } } }, {}],
  ])('is of type %s', async (type, files, source) => {
    expect((await openSource(files, application('shop', source))).type).toBe(type);
  });

  test.each([
    [{ path: 'nowhere' }, {}, /application.yaml:10: the path "nowhere" is not a folder/],
    [{ path: '/app' }, {}, /is absolute/],
    [{ path: '../..' }, {}, /leaves the repository/],
    [{ directory: {} }, { 'app/.argocd-source.yaml': 'helm: {}\n' }, /source.yaml:1: .*Helm and Directory/],
    [{}, { 'app/.argocd-source.yaml': '- a\n' }, /must be a mapping/],
    [{}, { 'app/.argocd-source.yaml': 'helm:\n  parameters:\n  - name: a\n    value: 1.10\n' }, /:4: .*in quotes/],
    [{ helm: { valueFiles: ['gone.yaml'] } }, {}, /application.yaml:13: the values file app\/gone.yaml does not exist/],
    [{ helm: { valueFiles: ['../../x.yaml'] } }, {}, /application.yaml:13: .*leaves the repository/],
    [{ helm: { valueFiles: ['$values/x.yaml'] } }, {}, /no source of the Application has "ref: values"/],
    [{ helm: { values: 'a: 1\nb: [\n' } }, {}, /application.yaml:14: in helm.values, broken YAML/],
  ])('%j is refused with its cause', async (source, files, cause) => {
    await expect(trace({ ...CHART, ...files }, source)).rejects.toThrow(cause);
  });

  test("its override file has a namespace prefix only outside Argo CD's namespace", async () => {
    const fileIn = async (namespace) => (await openSource(CHART, application('www', {}, { namespace }))).overrideFile;
    expect(await fileIn('argocd')).toBe('app/.argocd-source-www.yaml');
    expect(await fileIn('team')).toBe('app/.argocd-source-team_www.yaml');
  });

  test("a hydrated Application's source is its dry one", () => {
    const sourceHydrator = { drySource: { repoURL: REPO, path: 'dry' }, syncSource: { path: 'wet' } };
    expect(parsed(application('shop', {}, { spec: { sourceHydrator } })).sources).toMatchObject([{ path: 'dry' }]);
  });

  test('pending edits are seen', async () => {
    const edits = new Map([['app/.argocd-source-shop.yaml', toYaml(tagParameter('2.0.0'))]]);
    const [source] = await openSources(
      parsed(application('shop')),
      withEdits(repositoriesOf(CHART), () => edits),
    );
    expect(traceImages(source).images[0].text).toBe('host:5000/app:2.0.0');
  });
});

describe('Helm', () => {
  test('gives every layer of a value with its file and line', async () => {
    const helm = {
      valueFiles: ['prod.yaml'],
      values: 'other: 1\nimage:\n  tag: 3.0.0\n',
      ...tagParameter('4.0.0').helm,
    };
    const files = {
      ...CHART,
      'app/prod.yaml': '# production\nimage: {tag: "2.0.0"}\n',
      'app/.argocd-source.yaml': tagParameter('5.0.0'),
      'app/.argocd-source-shop.yaml': tagParameter('6.0.0', { forcestring: true }),
    };
    const { layers, winner } = new HelmValues(await openSource(files, application('shop', { helm }))).layersOf([
      'image',
      'tag',
    ]);
    expect(layers.map((layer) => [layer.text, where(layer), Boolean(layer.discardedBy)])).toEqual([
      ['1.0.0', 'app/values.yaml:3', false],
      ['2.0.0', 'app/prod.yaml:2', false],
      ['3.0.0', 'application.yaml:17', false],
      ['4.0.0', 'application.yaml:20', true],
      ['5.0.0', 'app/.argocd-source.yaml:4', true],
      ['6.0.0', 'app/.argocd-source-shop.yaml:4', false],
    ]);
    expect(winner).toBe(layers.at(-1));
    expect(nodeOf(layers[1])).toMatchObject({ style: 'double', text: '2.0.0' });
  });

  test.each([
    [{ image: 'host:5000/app:1' }, ['host:5000/app:1']],
    [{ image: { repository: 'app', tag: '' } }, ['app:0.9.0']],
    [{ image: { repository: 'app' } }, ['app:0.9.0']],
    [
      { image: { registry: 'host:5000', repository: 'team/api', tag: '1', digest: DIGEST } },
      [`host:5000/team/api:1@${DIGEST}`],
    ],
    [{ image: { repository: 'app', tag: '1', sha: 'a'.repeat(64) } }, [`app:1@${DIGEST}`]],
    [{ image: { name: 'app', tag: '1' } }, ['app:1']],
    [{ image: 'app', imageTag: '1', proxyImage: 'proxy', proxyTag: '2' }, ['app:1', 'proxy:2']],
    [
      { global: { imageRegistry: 'mirror.example' }, image: { registry: 'docker.io', repository: 'a/b', tag: '1' } },
      ['mirror.example/a/b:1'],
    ],
    [{ images: { api: 'api:1' }, sidecars: [{ name: 'log', image: 'log:2' }] }, ['api:1', 'log:2']],
    [{ git: { repository: 'team/config' }, url: 'https://a.example/b:1', redis: 'cache:6379' }, []],
  ])('finds the images of %j', async (values, images) => {
    expect(await texts(chartFiles('app', values))).toEqual(images);
  });

  test('keeps two images of one repository apart', async () => {
    const values = {
      a: { image: { repository: 'app', tag: 'develop' } },
      b: { image: { repository: 'app', tag: 'main' } },
    };
    const { images } = await trace(chartFiles('app', values));
    expect(images.map(({ text, valuePaths }) => `${formatValuePath(valuePaths.tag)} ${text}`)).toEqual([
      'a.image.tag app:develop',
      'b.image.tag app:main',
    ]);
  });

  test('a list replaces the one beneath it', async () => {
    const files = chartFiles('app', { sidecars: [{ image: 'a:1' }, { image: 'b:1' }] });
    expect(await texts(files, { helm: { valuesObject: { sidecars: [{ image: 'c:1' }] } } })).toEqual(['c:1']);
  });

  test('takes values files from a ref source', async () => {
    const sources = [
      {
        repoURL: 'https://charts.example',
        chart: 'shop',
        targetRevision: '0.1.0',
        helm: { valueFiles: ['$values/$ARGOCD_APP_NAME.yaml'] },
      },
      { repoURL: REPO, ref: 'values' },
    ];
    const chart = chartFiles('.', { image: { repository: 'app' } });
    const { images } = traceImages(
      await openSource({ 'shop.yaml': 'image: {tag: v2}' }, application('shop', {}, { spec: { sources } }), {
        shop: chart,
      }),
    );
    expect(images).toMatchObject([{ text: 'app:v2', winner: { holder: { file: { path: 'shop.yaml' } } } }]);
  });

  test("a pattern's files come folder by folder, and a named file keeps its place", async () => {
    const names = ['envs/a.yaml', 'envs/b.yaml', 'envs/nested/c.yaml', 'envs/z.yaml'];
    const files = { ...CHART, ...Object.fromEntries(names.map((name) => [`app/${name}`, 'image: {tag: x}'])) };
    const helm = { valueFiles: ['envs/**/*.yaml', 'envs/a.yaml', 'none/*.yaml'], ignoreMissingValueFiles: true };
    const { layers } = new HelmValues(await openSource(files, application('shop', { helm }))).layersOf([
      'image',
      'tag',
    ]);
    expect(layers.slice(1).map(where)).toEqual([1, 3, 2, 0].map((index) => `app/${names[index]}:1`));
  });

  test('says when it cannot be sure', async () => {
    const dependencies = [{ name: 'redis', version: '1.0.0', repository: 'https://charts.example' }];
    const { doubts } = await trace(chartFiles('app', 'image: {repository: app, tag: 1.10}', { dependencies }));
    expect(doubts).toEqual([
      expect.stringMatching(/dependency redis is not at hand/),
      expect.stringMatching(/image.tag as a number/),
    ]);
  });

  test.each(['a.b[0].c', 'annotations.example\\.com/a', 'a[1][2]'])(
    'the value path %s survives a round trip',
    (text) => {
      expect(formatValuePath(parseValuePath(text))).toBe(text);
    },
  );
});

describe('Kustomize', () => {
  test('gives each layer, and the name that an entry must match', async () => {
    const files = {
      'base/web.yaml': deployment('web', 'app'),
      'base/kustomization.yaml': {
        resources: ['web.yaml'],
        images: [{ name: 'app', newName: 'host:5000/app', newTag: '1' }],
      },
      'app/kustomization.yaml': { resources: ['../base'], images: [{ name: 'host:5000/app', newTag: '2' }] },
      'app/.argocd-source-shop.yaml': { kustomize: { images: ['host:5000/app:4'] } },
    };
    const { images, doubts } = await trace(files, { kustomize: { images: ['host:5000/app:3'] } });
    expect(images[0].layers.map((layer) => `${layer.image} ${where(layer)}`)).toEqual([
      'app base/web.yaml:16',
      'host:5000/app:1 base/kustomization.yaml:4',
      'host:5000/app:2 app/kustomization.yaml:4',
      'host:5000/app:3 application.yaml:13',
      'host:5000/app:4 app/.argocd-source-shop.yaml:3',
    ]);
    expect(images).toMatchObject([{ text: 'host:5000/app:4', kustomizeName: 'host:5000/app' }]);
    expect(doubts).toEqual([]);
  });

  const operation = (op, path, value) => ({
    patches: [{ target: { kind: 'Deployment' }, patch: JSON.stringify([{ op, path, value }]) }],
  });
  test.each([
    [1, { patches: [{ patch: toYaml(deployment('web', 'other:1')) }] }],
    [1, operation('remove', '/spec/template/spec/containers/0')],
    [1, operation('replace', '/spec/template', {})],
    [1, { replacements: [{ path: 'replacement.yaml' }] }],
    [1, { resources: ['https://git.example/base?ref=v1'] }],
    [1, { helmCharts: [{ name: 'redis' }] }],
    [1, { images: [{ name: '.*', newTag: '2' }] }],
    [1, { images: [{ name: 'host:5000/app', tagSuffix: '-x' }] }],
    [0, operation('replace', '/spec/replicas', 3)],
    [0, operation('add', '/spec/template/spec/containers/0/env/-', { name: 'A' })],
    [0, { patches: [{ patch: toYaml(deployment('web', undefined, { spec: { replicas: 2 } })) }] }],
  ])('has %i doubts about %j', async (count, fields) => {
    const { doubts } = await trace({ ...OVERLAY, 'app/kustomization.yaml': { resources: ['web.yaml'], ...fields } });
    expect(doubts).toHaveLength(count);
  });

  test.each([
    [{ resources: ['.'] }, /includes itself/],
    [{ resources: ['gone.yaml'] }, /kustomization.yaml:2: app\/gone.yaml does not exist/],
    [{ resources: ['../../x'] }, /kustomization.yaml:2: .* leaves the repository/],
    ['images:\n- name: a\n  newTag: 1.10\n', /kustomization.yaml:3: .*in quotes/],
  ])('refuses %j', async (kustomization, cause) => {
    await expect(trace({ 'app/kustomization.yaml': kustomization })).rejects.toThrow(cause);
  });
});

describe('plain manifests', () => {
  const files = {
    'app/a.yaml': deployment('a', 'a:1'),
    'app/b.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [{}, deployment('b', 'b:1')] }, null, 1),
    'app/deep/c.yml': deployment('c', 'c:1'),
    'app/d.txt': toYaml(deployment('d', 'd:1')),
    'app/skipped.yaml': `# +argocd:skip-file-rendering\n${toYaml(deployment('e', 'e:1'))}`,
    'app/notes.yaml': 'not: [a manifest',
  };
  test.each([
    [{}, ['a:1', 'b:1']],
    [{ recurse: true }, ['a:1', 'b:1', 'c:1']],
    [{ recurse: true, include: '{*.yml,*.json}' }, ['b:1', 'c:1']],
    [{ recurse: true, exclude: 'deep/*' }, ['a:1', 'b:1']],
  ])('directory %j', async (directory, images) => {
    expect(await texts(files, { directory })).toEqual(images);
  });

  test("gives the image's own node, inside a List too", async () => {
    expect((await trace(files)).images.map(({ winner }) => nodeOf(winner).text)).toEqual(['a:1', 'b:1']);
  });

  test('a broken manifest is an error, and Jsonnet is not rendered', async () => {
    await expect(trace({ 'app/a.yaml': 'apiVersion: v1\nkind: [\nmetadata:' })).rejects.toThrow(
      /a.yaml:\d: broken YAML/,
    );
    await expect(trace({ 'app/a.jsonnet': '{}' })).rejects.toMatchObject({ name: 'UnavailableError' });
  });
});
