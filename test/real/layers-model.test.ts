// The models that spare an update its renders, against the real tools on seeded random sources.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { renderSource } from '../../src/argocd/render.js';
import { traceImages } from '../../src/argocd/trace.js';
import { parseManifests } from '../../src/manifests/manifest.js';
import { imageUses } from '../../src/workloads/images.js';
import { application, chartFiles, openSource } from '../support/applications.js';
import { tool } from '../support/cli.js';
import { scratch } from '../support/files.js';
import { deployment, object, toYaml } from '../support/objects.js';

const RUNS = Number(process.env.LOCKSTEP_MODEL_RUNS ?? 20);
const DIGEST = `sha256:${'a'.repeat(64)}`;
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const cases = (arbitrary) => fc.sample(arbitrary, { seed: 7, numRuns: RUNS }).map((value, index) => [index, value]);
const imagesOf = (manifests) =>
  manifests.flatMap((manifest) => imageUses(manifest.object).map(({ text }) => text)).sort();
const tracedTexts = ({ images }) => images.map(({ text }) => text).sort();

describe.concurrent('Kustomize', () => {
  const name = fc.constantFrom('app', 'docker.io/app', 'host:5000/app', 'host:5000/app-two', 'a.b/c', 'a-b/c');
  const version = fc.constantFrom(':1', ':1.10', `@${DIGEST}`, `:2@${DIGEST}`);
  const image = fc.tuple(name, maybe(version)).map((parts) => parts.join(''));
  const entries = fc.array(
    fc.record({
      name: fc.oneof(name, name, image),
      newName: maybe(name),
      newTag: maybe(fc.constantFrom('3', 'v4')),
      digest: maybe(fc.constant(DIGEST)),
    }),
    { maxLength: 4 },
  );
  const argument = fc.oneof(
    fc.tuple(name, version),
    fc.tuple(name, fc.constant('='), fc.oneof(name, fc.constant('*')), maybe(fc.oneof(version, fc.constant(':*')))),
  );
  const list = fc.array(
    argument.map((parts) => parts.join('')),
    { maxLength: 3 },
  );
  const source = fc.record({
    images: fc.array(image, { minLength: 6, maxLength: 6 }),
    base: entries,
    component: entries,
    own: entries,
    spec: list,
    override: maybe(list),
  });

  test.for(cases(source))(
    'agrees with kustomize edit and build: %i',
    async ([, { images, base, component, own, spec, override }]) => {
      const pod = (text) => ({ spec: { containers: [{ name: 'a', image: text }] } });
      const folder = scratch({
        'base/kustomization.yaml': { resources: ['all.yaml'], images: base },
        'base/all.yaml': [
          deployment('web', images[0], { pod: { initContainers: [{ name: 'init', image: images[1] }] } }),
          object('batch/v1', 'CronJob', 'job', { spec: { jobTemplate: { spec: { template: pod(images[2]) } } } }),
          object('example.test/v1', 'Database', 'db', { spec: { image: 'app:1', deep: pod(images[3]) } }),
          deployment('local', 'app:1', { annotations: { 'config.kubernetes.io/local-config': 'true' } }),
        ],
        'part/kustomization.yaml': {
          apiVersion: 'kustomize.config.k8s.io/v1alpha1',
          kind: 'Component',
          resources: ['extra.yaml'],
          images: component,
        },
        'part/extra.yaml': deployment('extra', images[4]),
        'app/own.yaml': deployment('own', images[5]),
        'app/kustomization.yaml': {
          bases: ['../base'],
          resources: ['own.yaml'],
          components: ['../part'],
          patches: [{ patch: toYaml(deployment('web', undefined, { spec: { replicas: 2 } })) }],
          images: own,
        },
        'app/.argocd-source-shop.yaml': { kustomize: { images: override } },
      });
      const open = await openSource(folder, application('shop', { kustomize: { images: spec } }));
      const trace = traceImages(open);
      const rendered = imagesOf(await renderSource(open));

      const set = override ?? spec;
      if (set.length > 0) await tool('kustomize', ['edit', 'set', 'image', ...set], { cwd: join(folder, 'app') });
      const expected = imagesOf(parseManifests(await tool('kustomize', ['build', join(folder, 'app')]), 'output'));
      expect({ doubts: trace.doubts, traced: tracedTexts(trace), rendered }).toEqual({
        doubts: [],
        traced: expected,
        rendered: expected,
      });
    },
  );
});

describe.concurrent('Helm', () => {
  const image = fc.record({
    registry: maybe(fc.constantFrom('host:5000', '')),
    repository: maybe(fc.constantFrom('a', 'b/c')),
    tag: maybe(fc.constantFrom('v1', '1.10', '', null)),
  });
  const values = fc.record({
    image: maybe(image),
    cache: maybe(fc.record({ image: maybe(image), enabled: maybe(fc.boolean()) })),
    side: maybe(fc.record({ image })),
  });
  const parameters = fc.array(
    fc.record({
      name: fc.constantFrom('image.tag', 'cache.image.tag', 'side.image.tag'),
      value: fc.constantFrom('v2', '1.20', '4651090', ''),
      forceString: fc.boolean(),
    }),
    { maxLength: 3 },
  );
  const helm = fc.record({
    values: maybe(values.map(toYaml)),
    valuesObject: maybe(values),
    parameters: maybe(parameters),
  });
  const source = fc.record({
    files: fc.tuple(values, values),
    spec: helm,
    override: maybe(fc.record({ values: maybe(values.map(toYaml)), parameters: maybe(parameters) })),
  });

  let archive;
  async function packagedSubchart() {
    const folder = scratch(
      chartFiles('redis', { image: { repository: 'redis', tag: '7' } }, { name: 'redis', appVersion: '6' }),
    );
    await tool('helm', ['package', 'redis'], { cwd: folder });
    return readFileSync(join(folder, 'redis-0.1.0.tgz'));
  }

  test.for(cases(source))('agrees with helm template: %i', async ([, { files, spec, override }]) => {
    const dependencies = [
      {
        name: 'redis',
        alias: 'cache',
        version: '0.1.0',
        repository: 'https://charts.example',
        condition: 'cache.enabled',
      },
      { name: 'side', version: '0.1.0', repository: 'file://../side' },
    ];
    const open = await openSource(
      {
        ...chartFiles(
          'app',
          { image: { repository: 'app', tag: 'v0' }, side: { image: { tag: 'parent' } } },
          { dependencies },
        ),
        ...chartFiles('side', { image: { repository: 'side' } }, { name: 'side', appVersion: '5' }),
        'app/charts/redis-0.1.0.tgz': await (archive ??= packagedSubchart()),
        'app/one.yaml': files[0],
        'two.yaml': files[1],
        'app/.argocd-source.yaml': { helm: override },
      },
      application('shop', { helm: { valueFiles: ['one.yaml', '../two.yaml'], ...spec } }),
    );
    const trace = traceImages(open);
    expect({ doubts: trace.doubts, images: tracedTexts(trace) }).toEqual({
      doubts: [],
      images: imagesOf(await renderSource(open)),
    });
  });
});
