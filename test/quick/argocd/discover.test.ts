import { describe, expect, test } from 'vitest';
import { discoverInFolder } from '../../../src/argocd/discover.js';
import { unreadOverride } from '../../../src/argocd/open-source.js';
import { Projects } from '../../../src/argocd/project.js';
import { fateOfSpecEdit } from '../../../src/argocd/sets/spec-edits.js';
import { application, openSource, parsed, REPO, repositoriesOf } from '../../support/applications.js';
import { scratch } from '../../support/files.js';
import { object, toYaml } from '../../support/objects.js';

async function discover(files) {
  const folder = scratch(files);
  const discovery = await discoverInFolder(folder, { repositories: repositoriesOf(folder) });
  return { ...discovery, names: discovery.applications.map(({ name }) => name) };
}

describe('a folder', () => {
  const text = toYaml(application('shop'));

  test('unrelated broken files, templates and patches do no harm', async () => {
    const { names, findings } = await discover({
      'apps/shop.yaml': text,
      'broken.yaml': 'a: [',
      'rollout.yaml': 'apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nspec: {{ .Values.spec }}',
      'chart/Chart.yaml': 'name: apps',
      'chart/templates/app.yaml': text.replace('shop', '{{ .Values.name }}'),
      'prod/kustomization.yaml': { patches: [{ path: 'patch.yaml', target: { kind: 'Application' } }] },
      'prod/patch.yaml': object('argoproj.io/v1alpha1', 'Application', 'shop', { spec: { project: 'prod' } }),
      'oam.yaml': object('core.oam.dev/v1beta1', 'Application', 'other', { spec: {} }),
    });
    expect(names).toEqual(['shop']);
    expect(findings.map(({ severity, location }) => `${severity} ${location.file.split('/').at(-1)}`)).toEqual([
      'info app.yaml',
      'info patch.yaml',
    ]);
  });

  test.each([
    ['broken YAML', text.replace('  project', '\tproject')],
    ['merge conflict markers', text.replace('    path', '<<<<<<< HEAD\n    path: a\n=======\n    path')],
    ['a misspelt kind', text.replace('Application', 'Aplication')],
    ['a misspelt group', text.replace('argoproj', 'argproj')],
    ['no apiVersion', text.replace(/^.*\n/, '')],
    ['no repoURL', text.replace(/.*repoURL.*\n/, '')],
    ['a name that is a path', text.replace('name: shop', 'name: ../../x')],
    ['a number as its revision', text.replace('    path', '    targetRevision: 1.10\n    path')],
    ...[33, 45, 70, 110].map((length) => [`only its first ${length} characters`, text.slice(0, length)]),
  ])('an Application with %s is reported, and the others are read', async (_, mangled) => {
    const { names, findings } = await discover({ 'bad.yaml': mangled, 'good.yaml': application('good') });
    expect(names).toEqual(['good']);
    expect(findings).toMatchObject([
      { code: 'invalid-config', severity: 'error', location: { file: expect.stringMatching(/bad.yaml$/) } },
    ]);
  });

  test.each([
    ['ApplicationSet', 'argoproj.io', 'Applicationset', { template: { spec: { destination: { name: 'a' } } } }],
    ['AppProject', 'argoproj.io', 'Project', { sourceRepos: [REPO] }],
    ['ImageUpdater', 'argocd-image-updater.argoproj.io', 'ImageUpdator', { applicationRefs: [] }],
    ['ImageUpdater', 'argoproj.io', 'ImageUpdater', { applicationRefs: [] }],
  ])('what is meant as an %s is reported if it says %s %s', async (meant, group, kind, spec) => {
    const { findings } = await discover({ 'a.yaml': object(`${group}/v1alpha1`, kind, 'a', { spec }) });
    expect(findings).toMatchObject([{ severity: 'error', message: expect.stringContaining(`"kind: ${meant}"`) }]);
  });

  test.each([
    ['a BOM and CRLF', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${text}`, 'utf16le')],
    ['JSON in a List', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [application('shop')] })],
  ])('reads %s', async (_, content) => {
    expect(await discover({ 'shop.yaml': content })).toMatchObject({ names: ['shop'], findings: [] });
  });
});

test("Argo CD's namespace is known from a status or an AppProject, and a file that it would not read is named", async () => {
  const www = application('www', {}, { namespace: 'gitops' });
  expect(parsed({ ...www, status: { controllerNamespace: 'gitops' } }).instanceName).toBe('www');
  const project = object('argoproj.io/v1alpha1', 'AppProject', 'team', { namespace: 'gitops' });
  expect((await discover({ 'all.yaml': [www, project] })).applications[0].instanceName).toBe('www');

  const files = { 'app/.argocd-source-www.yaml': { kustomize: {} } };
  expect(unreadOverride(await openSource(files, www))).toMatchObject([
    { fix: expect.stringContaining('--argocd-namespace gitops') },
  ]);
  expect(unreadOverride(await openSource(files, application('www')))).toEqual([]);
});

function applicationSet(generators, name, path, spec = {}) {
  const template = { metadata: { name }, spec: application('x', { path }).spec };
  return object('argoproj.io/v1alpha1', 'ApplicationSet', 'shops', {
    namespace: 'argocd',
    spec: { generators, template, ...spec },
  });
}

describe('an ApplicationSet', () => {
  const files = {
    'envs/Prod_EU/config.json': '{"cluster": {"size": 3}}',
    'envs/qa/deep/config.json': '[{"cluster": {"size": 1}}, {"cluster": {"size": 2}}]',
    'envs/.hidden/a': '',
    'envs/old/a': '',
  };
  const list = {
    list: { elements: [{ env: 'qa', values: { dir: 'a' } }], elementsYaml: '- {env: prod, values: {dir: b}}' },
  };
  const folders = { git: { repoURL: REPO, directories: [{ path: 'envs/*' }, { path: 'envs/old', exclude: true }] } };
  const configs = { git: { repoURL: REPO, files: [{ path: 'envs/*/config.json' }] } };
  const go = { goTemplate: true };

  test.each([
    [[list], '{{env}}', '{{ values.dir }}/{{unknown}}', {}, ['qa a/{{unknown}}', 'prod b/{{unknown}}']],
    [[list], '{{ .env }}', '{{ .values.dir | upper }}', go, ['qa A', 'prod B']],
    [[{ ...list, selector: { matchLabels: { 'values.dir': 'b' } } }], '{{env}}', 'x', {}, ['prod x']],
    [
      [{ list: { ...list.list, template: { spec: { project: '', source: { path: 'own' } } } } }],
      '{{env}}',
      'x',
      {},
      ['qa own', 'prod own'],
    ],
    [
      [list],
      '{{ .env }}',
      'x',
      { ...go, templatePatch: '{{ if eq .env "qa" }}spec: {source: {path: y2}}{{ end }}' },
      ['qa y2', 'prod x'],
    ],
    [
      [folders],
      '{{path.basenameNormalized}}',
      '{{path}}/{{path[0]}}',
      {},
      ['prod-eu envs/Prod_EU/envs', 'qa envs/qa/envs'],
    ],
    [[folders], '{{.path.basenameNormalized}}', '{{index .path.segments 1}}', go, ['prod-eu Prod_EU', 'qa qa']],
    [[configs], 's{{cluster.size}}', '{{path}}', {}, ['s3 envs/Prod_EU', 's1 envs/qa/deep', 's2 envs/qa/deep']],
    [
      [{ git: { ...configs.git, pathParamPrefix: 'p', values: { file: '{{.p.path.filename}}' } } }],
      's{{.cluster.size}}',
      '{{.values.file}}',
      go,
      ['s3 config.json', 's1 config.json', 's2 config.json'],
    ],
  ])('expands %j as %s', async (generators, name, path, spec, expected) => {
    const { applications, findings } = await discover({
      ...files,
      'set.yaml': applicationSet(generators, name, path, spec),
    });
    expect(findings).toEqual([]);
    expect(applications.map((one) => `${one.name} ${one.sources[0].path}`)).toEqual(expected);
    expect(applications[0].owner.name).toBe('shops');
  });

  test('reports what it cannot expand, and expands the rest', async () => {
    const generators = [
      { clusters: {} },
      list,
      { git: { ...folders.git, repoURL: 'https://down.example/x' } },
      { list: { elements: [{}] } },
    ];
    const { names, findings } = await discover({ 'set.yaml': applicationSet(generators, '{{env}}', 'x') });
    expect(names).toEqual(['qa', 'prod']);
    expect(findings.map(({ code, message }) => `${code} ${message}`)).toEqual([
      expect.stringMatching(/^not-rendered .*clusters generator is not expanded/),
      expect.stringMatching(/^not-rendered .*did not answer/),
      expect.stringMatching(/^invalid-config .*no valid name/),
    ]);
  });

  const ignoring = (rule) => ({ ignoreApplicationDifferences: [rule] });
  test.each([
    ['yes', {}],
    ['no', { syncPolicy: { applicationsSync: 'create-only' } }],
    ['yes', { syncPolicy: { applicationsSync: 'create-update' } }],
    ['no', ignoring({ jsonPointers: ['/spec/source/helm'] })],
    ['yes', ignoring({ name: 'other', jsonPointers: ['/spec/source/helm'] })],
    ['yes', ignoring({ jsonPointers: ['/spec/source/targetRevision'] })],
    ['no', ignoring({ jqPathExpressions: ['.spec.source.helm.parameters'] })],
    ['maybe', ignoring({ jqPathExpressions: ['.spec.source.helm.parameters[] | select(.name == "a")'] })],
  ])('reverts a spec edit: %s, with %j', async (reverted, spec) => {
    const { applications } = await discover({ 'set.yaml': applicationSet([list], '{{env}}', 'x', spec) });
    expect(fateOfSpecEdit(applications[0], ['spec', 'source', 'helm', 'parameters']).reverted).toBe(reverted);
  });
});

describe('an AppProject', () => {
  const ANYWHERE = [{ server: '*', namespace: '*' }];
  const projects = (spec) =>
    new Projects(
      [
        object('argoproj.io/v1alpha1', 'AppProject', 'default', {
          spec: { sourceRepos: ['*'], destinations: ANYWHERE, ...spec },
        }),
      ],
      true,
    );

  test.each([
    [true, ['*'], REPO],
    [false, [], REPO],
    [true, ['https://GIT.example/team/config'], REPO],
    [true, ['https://git.example/team/*'], REPO],
    [false, ['https://git.example/*'], REPO],
    [true, ['https://git.example/**'], REPO],
    [false, ['*', '!https://git.example/team/*'], REPO],
    [true, ['!https://git.example/other/*'], REPO],
    [true, ['git@git.example:team/*'], 'ssh://git@git.example/team/config.git'],
    [false, ['https://git.example/team/**'], 'https://git.example/team/../other/config'],
  ])('allows (%s) under %j the repository %s', (allowed, sourceRepos, url) => {
    expect(projects({ sourceRepos }).repositoryRefusal({ project: 'default' }, url) === undefined).toBe(allowed);
  });

  test.each([
    [true, [{ name: 'in-cluster', namespace: 'sh*' }]],
    [false, [{ server: '*', namespace: 'other' }]],
    [false, [...ANYWHERE, { server: '*', namespace: '!shop' }]],
    [false, [...ANYWHERE, { server: '!https://kubernetes.default.svc', namespace: '*' }]],
    [false, []],
  ])('allows (%s) the destination under %j', (allowed, destinations) => {
    expect(projects({ destinations }).refusal(parsed(application('shop'))) === undefined).toBe(allowed);
  });

  test('takes Applications from other namespaces only if it names them', () => {
    const tenant = parsed(application('shop', {}, { namespace: 'team-a' }));
    expect(projects({}).refusal(tenant)).toMatch(/does not allow Applications in namespace team-a/);
    expect(projects({ sourceNamespaces: ['team-*'] }).refusal(tenant)).toBeUndefined();
  });

  test('must exist in a cluster, and may be left out of a folder', () => {
    const tenant = parsed(application('shop', {}, { spec: { project: 'team' } }));
    expect(new Projects([], true).refusal(tenant)).toBe('the AppProject team does not exist');
    expect(new Projects([], false).refusal(tenant)).toBeUndefined();
  });
});
