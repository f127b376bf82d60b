import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Destinations } from '../../src/argocd/destination.js';
import { NAMESPACES } from '../../src/kube/resources.js';
import { helmPull } from '../../src/render/helm-pull.js';
import { application, chartAt, parameters, pinning, parsed, REPO } from '../support/applications.js';
import { lockstep, lockstepJson, tool } from '../support/cli.js';
import { admin, apply, defineResource, kubectl, newNamespace, REGISTRY } from '../support/cluster.js';
import { scratch } from '../support/files.js';
import { git, newCheckout, newRemote, serveGit } from '../support/git.js';
import { serve } from '../support/http.js';
import { deployment, object, secret } from '../support/objects.js';

const unique = (name) => `${name}-${randomBytes(4).toString('hex')}`;
const imagesIn = (report) => report.applications[0].sources.flatMap(({ images }) => images);

function checkoutOf(files) {
  const cwd = newCheckout(files);
  git(cwd, 'remote', 'add', 'origin', 'git@git.example:team/config.git');
  return cwd;
}

async function pushChart() {
  const repoURL = `${REGISTRY}/${unique('charts')}`;
  const cwd = scratch(chartAt('1.0.0'));
  await tool('helm', ['package', 'app'], { cwd });
  await tool('helm', ['push', 'shop-0.1.0.tgz', `oci://${repoURL}`, '--plain-http'], { cwd });
  return repoURL;
}

describe.concurrent('explain', () => {
  test('shows every layer, and that an override file hides a typed tag', async () => {
    const { helm } = parameters({ 'image.tag': '1.3.0' });
    const cwd = checkoutOf({
      ...chartAt('1.0.0'),
      ...pinning('1.2.0'),
      'app/prod.yaml': { image: { tag: '1.1.0' } },
      'apps/shop.yaml': application('shop', { helm: { valueFiles: ['prod.yaml'], ...helm } }),
    });
    const [text, markdown] = await Promise.all(
      [[], ['-o', 'markdown']].map((flags) => lockstep(['explain', 'shop', ...flags], { cwd })),
    );
    expect(text.status).toBe(1);
    expect(text.stdout).toContain(`  host:5000/app:1.2.0
    in Deployment shop/shop-shop (shop)
    applies     chart               image.repository: host:5000/app  app/values.yaml:2
    overridden  chart               image.tag: 1.0.0                 app/values.yaml:3
    overridden  values file         image.tag: 1.1.0                 app/prod.yaml:2
    discarded   spec parameter      image.tag: 1.3.0                 apps/shop.yaml:16
    wins        override parameter  image.tag: 1.2.0                 app/.argocd-source-shop.yaml:4
`);
    expect(text.stdout).toContain('host:5000/app:1.3.0 has no effect: app/.argocd-source-shop.yaml:4 overrides it');
    expect(markdown.stdout).toContain('| **wins** | override parameter | `image.tag: 1.2.0` |');
    expect(git(cwd, 'status', '--porcelain')).toBe('');
  });

  test('names no winner where a patch has the last word', async () => {
    const patch = JSON.stringify([{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'other:3' }]);
    const cwd = scratch({
      'app/web.yaml': [deployment('web', 'app:1'), deployment('api', 'app:1')],
      'app/kustomization.yaml': {
        namePrefix: 'p-',
        resources: ['web.yaml'],
        images: [{ name: 'app', newTag: '2' }],
        patches: [{ target: { name: 'web' }, patch }],
      },
      'shop.yaml': application('shop'),
    });
    const report = await lockstepJson(['explain', 'argocd/shop', '--repo', `${REPO}=.`], { cwd });
    expect(report.status).toBe(0);
    expect(imagesIn(report)).toMatchObject([
      { image: 'docker.io/library/app:2', confirmed: true, layers: [{ location: { line: 33 } }, { state: 'wins' }] },
      {
        image: 'docker.io/library/other:3',
        confirmed: false,
        note: expect.stringMatching(/a patch may change an image/),
      },
    ]);
    expect(imagesIn(report)[1].layers.map(({ state }) => state)).not.toContain('wins');
  });

  test('what it cannot render is unknown, and a wrong name is a usage error', async () => {
    const cwd = checkoutOf({
      ...chartAt('1'),
      'all.yaml': [application('plugin', { plugin: {} }), application('far', { repoURL: 'https://git.example/far' })],
    });
    expect(await lockstepJson(['explain', 'plugin'], { cwd })).toMatchObject({ status: 3, codes: ['not-rendered'] });
    expect(await lockstepJson(['explain', 'far', '--offline'], { cwd })).toMatchObject({
      status: 3,
      findings: [{ fix: expect.stringContaining('--repo') }],
    });
    expect(await lockstep(['explain', 'nope'], { cwd })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('there are far and plugin'),
    });
  });

  test('signs in to an OCI registry for a chart', async () => {
    const path = (await pushChart()).slice(REGISTRY.length);
    const { host } = await serve((request, response) => {
      if (request.headers.authorization !== `Basic ${btoa('argo:secret')}`) {
        return response.writeHead(401, { 'www-authenticate': 'Basic realm="charts"' }).end();
      }
      const { method, headers } = request;
      http
        .request(`http://${REGISTRY}${request.url}`, { method, headers }, (reply) =>
          reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
        )
        .end();
    });
    const pull = (password) =>
      helmPull({ repository: host + path, chart: 'shop', version: '0.1.0' }, scratch(), { username: 'argo', password });
    expect(readFileSync(join(await pull('secret'), 'values.yaml'), 'utf8')).toContain('tag: 1.0.0');
    await expect(pull('wrong')).rejects.toMatchObject({ name: 'UnavailableError' });
  });

  test('pulls a chart from an OCI registry, as a source and as a dependency', async () => {
    const repoURL = await pushChart();
    const sources = [
      { repoURL, chart: 'shop', targetRevision: '0.1.*', helm: { valueFiles: ['$values/prod.yaml'] } },
      { repoURL: REPO, ref: 'values' },
    ];
    const cwd = checkoutOf({
      'prod.yaml': { image: { tag: '2.0.0' } },
      'app/Chart.yaml': {
        apiVersion: 'v2',
        name: 'umbrella',
        version: '1.0.0',
        dependencies: [{ name: 'shop', version: '~0.1', repository: `oci://${repoURL}` }],
      },
      'app/values.yaml': { shop: { image: { tag: '3.0.0' } } },
      'apps.yaml': [application('direct', {}, { spec: { sources } }), application('umbrella')],
    });
    for (const [name, tag, file] of [
      ['direct', '2.0.0', 'prod.yaml'],
      ['umbrella', '3.0.0', 'app/values.yaml'],
    ]) {
      const [image] = imagesIn(await lockstepJson(['explain', name], { cwd }));
      expect(image).toMatchObject({ image: `host:5000/app:${tag}`, confirmed: true });
      expect(image.layers.map(({ location }) => location.file).slice(1)).toEqual([
        expect.stringContaining(`${repoURL}/shop@`),
        file,
      ]);
    }
  });
});

describe.concurrent('in a cluster', () => {
  const labelled = (type, namespace) => ({ namespace, labels: { 'argocd.argoproj.io/secret-type': type } });

  test("explain uses Argo CD's credentials, projects and ApplicationSets", async (context) => {
    const [namespace, ...kinds] = await Promise.all([
      newNamespace(context),
      ...['Application', 'ApplicationSet', 'AppProject'].map((kind) => defineResource('argoproj.io/v1alpha1', kind)),
    ]);
    // A namespace takes a while to go, and other tests list Applications in all of them.
    context.onTestFinished(() =>
      kubectl(['delete', kinds.map(({ plural }) => `${plural}.argoproj.io`).join(), '--all', '-n', namespace]),
    );
    const remote = newRemote({ 'prod.yaml': { image: { tag: '2.0.0' } } });
    const values = await serveGit(remote, { login: 'argo:git-secret' });
    const work = scratch(chartAt('1.0.0'));
    await tool('helm', ['package', 'app'], { cwd: work });
    await tool('helm', ['repo', 'index', '.'], { cwd: work });
    const charts = await serve((request, response) =>
      request.headers.authorization === `Basic ${btoa('argo:chart-secret')}`
        ? response.end(readFileSync(join(work, request.url)))
        : response.writeHead(401).end(),
    );
    const sources = [
      { repoURL: charts.url, chart: 'shop', targetRevision: '0.1.0', helm: { valueFiles: ['$v/prod.yaml'] } },
      { repoURL: values.url, ref: 'v' },
    ];
    await apply([
      secret('git', { url: values.url, username: 'argo', password: 'git-secret' }, labelled('repository', namespace)),
      secret(
        'charts',
        { url: charts.url, type: 'helm', username: 'argo', password: 'chart-secret' },
        labelled('repository', namespace),
      ),
      object('argoproj.io/v1alpha1', 'ApplicationSet', 'shops', { namespace, spec: {} }),
      object('argoproj.io/v1alpha1', 'AppProject', 'narrow', { namespace, spec: { sourceRepos: [charts.url] } }),
      application('refused', {}, { namespace, spec: { sources, project: 'narrow' } }),
      application('local', { repoURL: remote.url, path: '.' }, { namespace }),
    ]);
    const set = await admin.json({ path: `/apis/argoproj.io/v1alpha1/namespaces/${namespace}/applicationsets/shops` });
    const shop = application('shop', {}, { namespace, spec: { sources } });
    shop.metadata.ownerReferences = [
      { apiVersion: set.apiVersion, kind: set.kind, name: 'shops', uid: set.metadata.uid },
    ];
    await apply(shop);
    const explain = (name, ...flags) =>
      lockstepJson(['explain', `${namespace}/${name}`, '--cluster', '--argocd-namespace', namespace, ...flags]);

    const report = await explain('shop');
    expect(report).toMatchObject({ status: 0, applications: [{ applicationSet: { name: 'shops', specEdit: 'yes' } }] });
    expect(imagesIn(report)).toMatchObject([{ image: 'host:5000/app:2.0.0', confirmed: true }]);
    expect(report.stdout + report.stderr).not.toContain('-secret');
    expect(await explain('refused')).toMatchObject({
      status: 1,
      findings: [{ message: expect.stringContaining('does not allow the repository') }],
    });
    expect(await explain('local')).toMatchObject({
      status: 3,
      findings: [{ message: expect.stringContaining('--allow-local-repositories') }],
    });
    expect(await explain('local', '--allow-local-repositories')).toMatchObject({ status: 0 });
  });

  test('a destination is reached through its cluster Secret, or is unavailable', async (context) => {
    const namespace = await newNamespace(context);
    const { server, ca, insecure, identity } = admin.transport.config;
    const bearerToken = (await identity(false)).authorization.replace('Bearer ', '');
    const cluster = (name, config) =>
      secret(name, { name, server, config: JSON.stringify(config) }, labelled('cluster', namespace));
    const tlsClientConfig = { caData: ca()?.toString('base64'), insecure };
    await apply([
      cluster('prod', { bearerToken, tlsClientConfig }),
      cluster('wrong', { bearerToken: 'x', tlsClientConfig }),
      cluster('eks', { execProviderConfig: { command: 'aws' } }),
    ]);
    const destinations = new Destinations(admin, { argocdNamespace: namespace });
    context.onTestFinished(() => destinations.close());
    const clientFor = (name) =>
      destinations.clientFor(parsed(application('shop', {}, { spec: { destination: { name } } })));

    expect(await clientFor('in-cluster')).toBe(admin);
    expect(await (await clientFor('prod')).get(NAMESPACES, { name: namespace })).toBeDefined();
    await expect((await clientFor('wrong')).get(NAMESPACES, { name: namespace })).rejects.toMatchObject({
      status: 401,
    });
    await expect(clientFor('eks')).rejects.toThrow(/signs in by a command.*--destination eks=CONTEXT/);
    await expect(clientFor('absent')).rejects.toThrow(/no cluster Secret/);
  });
});
