import { chmodSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { renderApplication } from '../../src/argocd/render.js';
import { helmTemplate } from '../../src/render/helm.js';
import { kustomizeBuild } from '../../src/render/kustomize.js';
import { imageUses } from '../../src/workloads/images.js';
import { application, chartFiles, parsed, REPO, repositoriesOf } from '../support/applications.js';
import { tool } from '../support/cli.js';
import { scratch } from '../support/files.js';
import { newRemote, serveGit } from '../support/git.js';
import { serve } from '../support/http.js';
import { configMap, deployment, object, toYaml } from '../support/objects.js';

const CHART = chartFiles('app', { image: { repository: 'app', tag: 'v1' } });
const OVERLAY = { 'app/kustomization.yaml': { resources: ['web.yaml'] }, 'app/web.yaml': deployment('web', 'app:1') };

async function render(files, source, options, rest) {
  const manifests = await renderApplication(parsed(application('shop', source, rest)), repositoriesOf(files), options);
  return manifests.map((manifest) => manifest.object);
}
const imagesOf = (objects) => objects.flatMap(imageUses).map(({ text }) => text);
const valuesOf = ([first]) => JSON.parse(first.metadata.annotations.values);

afterEach(() => vi.unstubAllEnvs());

describe('the tools', () => {
  test('get none of the environment, and an empty home', async () => {
    const folder = scratch({ helm: '#!/bin/sh\nenv\nls -A "$HOME"\n' });
    chmodSync(join(folder, 'helm'), 0o755);
    vi.stubEnv('PATH', `${folder}:${process.env.PATH}`);
    vi.stubEnv('GITHUB_TOKEN', 'hunter2');
    vi.stubEnv('HTTPS_PROXY', 'http://user:hunter2@127.0.0.1:1');
    const printed = await helmTemplate(folder);
    expect(printed).toMatch(/^HOME=.*lockstep-render-/m);
    expect(printed).not.toMatch(/hunter2|KUBECONFIG|^[^=\n]+$/m);
  });

  test('kubectl stands in for a missing kustomize', async () => {
    const [bin, folder] = [scratch(), scratch(OVERLAY)];
    const kubectl = (await tool('sh', ['-c', 'command -v kubectl'])).trim();
    vi.stubEnv('PATH', bin);
    await expect(kustomizeBuild(join(folder, 'app'))).rejects.toThrow(/kustomize \(or kubectl\) is not installed/);
    symlinkSync(kubectl, join(bin, 'kubectl'));
    expect(await kustomizeBuild(join(folder, 'app'))).toContain('image: app:1');
  });

  test('are stopped at their time limit', async () => {
    const { url } = await serve(() => undefined);
    const folder = scratch({ 'kustomization.yaml': { resources: [`${url}/never.yaml`] } });
    await expect(kustomizeBuild(folder, { timeout: 300 })).rejects.toThrow(/did not end within 300ms/);
  });

  test('a values file may have a comma in its name', async () => {
    const folder = scratch({ ...CHART, 'a,b.yaml': 'image: {tag: v2}' });
    expect(await helmTemplate(join(folder, 'app'), { valuesFiles: [join(folder, 'a,b.yaml')] })).toContain('app:v2');
  });
});

describe.concurrent('a failed render names its file, line and cause', () => {
  test.for([
    [
      { ...CHART, 'app/templates/bad.yaml': 'a: 1\n{{ required "give a host" .Values.host }}' },
      /^app\/templates\/bad.yaml:2: .*give a host/,
    ],
    [{ ...CHART, 'app/templates/bad.yaml': '\n\n{{ nope }}' }, /^app\/templates\/bad.yaml:3: .*"nope" not defined/],
    [{ ...CHART, 'app/values.yaml': 'a: 1\n b: 2\n' }, /^app\/values.yaml:2: /],
    [
      { ...OVERLAY, 'app/web.yaml': 'apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n   b: c\n' },
      /^app\/web.yaml:5: kustomize failed/,
    ],
    [
      { 'app/kustomization.yaml': { resources: ['../base'] }, 'base/kustomization.yaml': { resorces: [] } },
      /^base\/kustomization.yaml: .*resorces/,
    ],
  ])('%#', async ([files, message]) => {
    const error = await render(files).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: 'InputError', message: expect.stringMatching(message) });
    expect(error.message).not.toContain('lockstep-render-');
  });
});

describe.concurrent('Helm', () => {
  test("gets the Application's settings as Argo CD passes them", async () => {
    const helm = {
      releaseName: 'store',
      kubeVersion: '1.31.0',
      values: 'ignored: true',
      valuesObject: { kept: 1, gone: 1 },
      parameters: [
        { name: 'list', value: '{a,b}' },
        { name: 'commas', value: 'a,b=c' },
        { name: 'number', value: '4651090' },
        { name: 'text', value: '4651090', forceString: true },
        { name: 'dotted\\.key', value: '$ARGOCD_APP_NAME-${ARGOCD_APP_REVISION_SHORT}-$$-$HOME' },
      ],
      fileParameters: [{ name: 'script', path: '/run.sh' }],
    };
    const override = { helm: { valuesObject: { added: 2, gone: null } } };
    const objects = await render({ ...CHART, 'run.sh': 'echo\n', 'app/.argocd-source.yaml': override }, { helm });
    expect(objects[0].metadata).toMatchObject({
      name: 'store-shop',
      namespace: 'shop',
      annotations: { release: 'shop v1.31.0' },
    });
    expect(valuesOf(objects)).toEqual({
      image: { repository: 'app', tag: 'v1' },
      kept: 1,
      added: 2,
      list: ['a', 'b'],
      commas: 'a,b=c',
      number: 4651090,
      text: '4651090',
      'dotted.key': 'shop-abcdef0-$-',
      script: 'echo\n',
    });
  });

  test("an override file's parameters hide all of the spec's", async () => {
    const files = {
      ...CHART,
      'app/.argocd-source-shop.yaml': {
        helm: { parameters: [{ name: 'image.tag', value: '12e3456', forcestring: true }] },
      },
    };
    const objects = await render(files, { helm: { parameters: [{ name: 'host', value: 'x' }] } });
    expect(valuesOf(objects)).toEqual({ image: { repository: 'app', tag: '12e3456' } });
  });

  test('reads no file outside the checkout', async () => {
    const outside = join(scratch({ token: 'hunter2' }), 'token');
    const fileParameters = [{ name: `stolen=${outside},other`, path: 'values.yaml' }];
    expect(JSON.stringify(await render(CHART, { helm: { fileParameters } }))).not.toContain('hunter2');

    const folder = scratch(CHART);
    symlinkSync(outside, join(folder, 'app/token'));
    await expect(render(folder)).rejects.toThrow(/app\/token: it is a symbolic link that leaves the repository/);
  });
});

describe.concurrent('Kustomize', () => {
  test("the Application's settings give what `kustomize edit` gives, and the checkout stays as it was", async () => {
    const files = {
      'base/kustomization.yaml': {
        resources: ['web.yaml'],
        configMapGenerator: [{ name: 'a', files: ['key=conf/a.txt'], envs: ['a.env'] }],
      },
      'base/web.yaml': deployment('web', 'app:1'),
      'base/conf/a.txt': 'text',
      'base/a.env': 'A=1',
      'extra/kustomization.yaml': {
        apiVersion: 'kustomize.config.k8s.io/v1alpha1',
        kind: 'Component',
        resources: ['b.yaml'],
      },
      'extra/b.yaml': configMap('b', {}),
      'app/kustomization.yaml': {
        resources: ['../linked'],
        transformers: ['patcher.yaml'],
        replicas: [{ name: 'web', count: 1 }],
      },
      'app/patcher.yaml': object('builtin', 'PatchTransformer', 'p', {
        path: 'pause.json',
        target: { kind: 'Deployment' },
      }),
      'app/pause.json': '[{"op": "add", "path": "/spec/paused", "value": true}]',
    };
    const [ours, theirs] = [scratch(files), scratch(files)];
    for (const folder of [ours, theirs]) symlinkSync('base', join(folder, 'linked'));
    const kustomize = {
      namePrefix: 'a-',
      nameSuffix: '-z',
      namespace: 'prod',
      images: ['app=host:5000/app:1.10'],
      replicas: [{ name: 'web', count: '3' }],
      commonLabels: { owner: '$ARGOCD_APP_NAME' },
      commonAnnotations: { note: '$KEPT' },
      components: ['../extra', '../absent'],
      ignoreMissingComponents: true,
    };
    const edits = [
      'set nameprefix a-',
      'set namesuffix -- -z',
      'set namespace prod',
      'set image app=host:5000/app:1.10',
      'set replicas web=3',
      'add label owner:shop',
      'add annotation note:$KEPT',
      'add component ../extra',
    ];
    for (const edit of edits) await tool('kustomize', ['edit', ...edit.split(' ')], { cwd: join(theirs, 'app') });
    const expected = await render({ 'app/all.yaml': await tool('kustomize', ['build', join(theirs, 'app')]) });

    expect(await render(ours, { kustomize })).toEqual(expected);
    expect(expected).toHaveLength(3);
    expect(readFileSync(join(ours, 'app/kustomization.yaml'), 'utf8')).toBe(toYaml(files['app/kustomization.yaml']));
  });

  test('fetches a remote base over HTTP, but none from this machine, and none when offline', async () => {
    const remote = newRemote(OVERLAY);
    const from = (url) => ({ 'app/kustomization.yaml': { resources: [`${url}//app?ref=main`] } });
    const { url } = await serveGit(remote);
    expect(imagesOf(await render(from(url)))).toEqual(['app:1']);
    await expect(render(from(url), {}, { offline: true })).rejects.toMatchObject({ name: 'UnavailableError' });
    await expect(render(from(remote.url))).rejects.toThrow(/transport 'file' not allowed/);
  });

  test('runs no plugin', async () => {
    const marker = scratch();
    const annotations = { 'config.kubernetes.io/function': 'exec: {path: ./run.sh}' };
    const files = {
      'app/kustomization.yaml': { generators: ['function.yaml'] },
      'app/function.yaml': object('example.test/v1', 'Function', 'f', { annotations, path: 'run.sh' }),
      'app/run.sh': `#!/bin/sh\ntouch ${marker}/ran\n`,
    };
    await expect(render(files)).rejects.toThrow(/external plugins disabled/);
    expect(readdirSync(marker)).toEqual([]);
  });

  test("follows Argo CD's build options, within the checkout", async () => {
    const above = { 'app/kustomization.yaml': { resources: ['../web.yaml'] }, 'web.yaml': deployment('web', 'app:1') };
    const unrestricted = { kustomize: { unrestricted: true } };
    await expect(render(above)).rejects.toThrow(/is not in or below/);
    expect(imagesOf(await render(above, {}, unrestricted))).toEqual(['app:1']);
    const outside = {
      'app/kustomization.yaml': {
        configMapGenerator: [{ name: 'a', files: [`key=${join(scratch({ a: 'a' }), 'a')}`] }],
      },
    };
    await expect(render(outside, {}, unrestricted)).rejects.toThrow(/leaves the repository/);

    const charted = {
      ...chartFiles('app/charts/shop', { image: { repository: 'app' } }),
      'app/kustomization.yaml': { helmCharts: [{ name: 'shop', releaseName: 'a' }] },
    };
    await expect(render(charted)).rejects.toMatchObject({
      name: 'UnavailableError',
      fix: expect.stringContaining('--enable-helm'),
    });
    expect(imagesOf(await render(charted, {}, { kustomize: { enableHelm: true } }))).toEqual(['app:0.9.0']);
  });
});

test('of several sources, the last to make an object wins; a cluster-wide object gets no namespace', async () => {
  const files = {
    'a/all.yaml': [deployment('web', 'app:1'), object('v1', 'Namespace', 'shop')],
    'b/web.yaml': deployment('web', 'app:2'),
  };
  const sources = ['a', 'b'].map((path) => ({ repoURL: REPO, path }));
  const objects = await render(files, {}, {}, { spec: { sources } });
  expect(objects.map(({ metadata }) => metadata.namespace)).toEqual([undefined, 'shop']);
  expect(imagesOf(objects)).toEqual(['app:2']);
});
