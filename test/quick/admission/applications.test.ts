import { describe, expect, test } from 'vitest';
import { PASSES, startWebhook } from '../../support/admission.js';
import { application, chartFiles, REPO } from '../../support/applications.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { deployment, object } from '../../support/objects.js';

const registry = await fakeRegistry();
for (const tag of ['1.4.1', '1.4.2', '2.0.0', 'v3.0.0']) registry.push(`shop:${tag}`);
const SHOP = `${registry.host}/shop`;
const KUSTOMIZE = {
  'app/kustomization.yaml': { resources: ['shop.yaml'] },
  'app/shop.yaml': deployment('shop', `${SHOP}:1.4.1`),
};
const CHART = chartFiles('app', { image: { repository: SHOP, tag: '1.4.1' } });

const withImages = (...images) => application('shop', { kustomize: { images } });
const withHelm = (helm, source) => application('shop', { helm, ...source });
const tagParameter = (value) => ({ parameters: [{ name: 'image.tag', value }] });
const refusedFor = (tag) => ({ allowed: false, message: expect.stringContaining(`${SHOP}:${tag} does not exist`) });
const warned = (...texts) => ({ allowed: true, warnings: texts.map((text) => expect.stringContaining(text)) });

describe('a tag that does not exist', () => {
  test.each([
    ['kustomize.images', KUSTOMIZE, (tag) => withImages(`${SHOP}:${tag}`)],
    ['a renaming entry', KUSTOMIZE, (tag) => withImages(`other=${SHOP}:${tag}`)],
    ['a bare tag parameter', CHART, (tag) => withHelm(tagParameter(tag))],
    ['helm.values', CHART, (tag) => withHelm({ values: `image:\r\n  tag: ${tag}` })],
    ['helm.valuesObject', CHART, (tag) => withHelm({ valuesObject: { image: { tag } } })],
    [
      'the second of two sources',
      CHART,
      (tag) =>
        application(
          'shop',
          {},
          {
            spec: {
              sources: [
                { repoURL: REPO, ref: 'values' },
                { repoURL: REPO, path: 'app', helm: tagParameter(tag) },
              ],
            },
          },
        ),
    ],
  ])('in %s is refused with the nearest tags', async (_, files, withTag) => {
    const { review } = await startWebhook({ files });
    expect(await review(withTag('1.4.2'), withTag('1.4.1'))).toEqual(PASSES);
    for (const old of [withTag('1.4.1'), null]) {
      const answer = await review(withTag('1.4.22'), old);
      expect(answer).toMatchObject({ ...refusedFor('1.4.22'), warnings: [] });
      expect(answer.message).toContain('Did you mean 1.4.2');
    }
  });

  test('is accepted as soon as it is pushed', async () => {
    const { review } = await startWebhook({ files: KUSTOMIZE });
    expect(await review(withImages(`${SHOP}:5.0.0`))).toMatchObject(refusedFor('5.0.0'));
    registry.push('shop:5.0.0');
    expect(await review(withImages(`${SHOP}:5.0.0`))).toEqual(PASSES);
  });

  test('is refused without git when the spec spells out the image', async () => {
    const { review } = await startWebhook();
    const elsewhere = { repoURL: 'https://down.example/config.git' };
    const spelled = (tag) => withHelm({ valuesObject: { image: { repository: SHOP, tag } } }, elsewhere);
    expect(await review(spelled('9'))).toMatchObject(refusedFor('9'));
    expect(await review(application('shop', { ...elsewhere, kustomize: { images: [`${SHOP}:9`] } }))).toMatchObject(
      refusedFor('9'),
    );
    // Only the chart could tell: its template may add the v, and it holds the bare tag's repository.
    expect(await review(spelled('3.0.0'))).toMatchObject({ allowed: true });
    expect(await review(withHelm(tagParameter('9'), elsewhere))).toMatchObject(warned('did not answer'));
    const parameters = [
      { name: 'image.repository', value: SHOP },
      { name: 'image.tag', value: 'sha-$ARGOCD_APP_REVISION_SHORT' },
    ];
    expect(await review(withHelm({ parameters }, elsewhere))).toMatchObject(warned('did not answer'));
  });

  test('a missing digest or a newly named repository is refused too', async () => {
    const { review } = await startWebhook({ files: KUSTOMIZE });
    expect((await review(withImages(`${SHOP}@sha256:${'0'.repeat(64)}`))).message).toContain('no such digest');
    expect((await review(withImages(`${SHOP}=${SHOP}p:1.4.1`))).message).toContain('no repository');
    expect(await review(withImages(`${SHOP}-private:1`))).toMatchObject(warned('missing or private'));
  });
});

describe('only what the request changes is judged', () => {
  test('an old typo holds up no other edit', async () => {
    const webhook = await startWebhook({ files: CHART });
    const broken = withHelm(tagParameter('typo'));
    expect(await webhook.review(withHelm(tagParameter('typo'), { targetRevision: 'next' }), broken)).toEqual(PASSES);
    expect(await webhook.review({ ...broken, status: { health: {} }, operation: { sync: {} } }, broken)).toEqual(
      PASSES,
    );
    expect(await webhook.review(null, broken)).toEqual(PASSES);
    expect(webhook.opened).toEqual([]);

    const parameters = [{ name: 'replicas', value: '2' }, ...tagParameter('typo').parameters];
    expect(await webhook.review(withHelm({ parameters }), broken)).toEqual(PASSES);
    expect(await webhook.review(withHelm({ valuesObject: { image: { tag: 'typo' } } }), broken)).toEqual(PASSES);
  });

  test('nor does one in another entry, or in git', async () => {
    const files = {
      ...KUSTOMIZE,
      'app/shop.yaml': [deployment('shop', `${SHOP}:1.4.1`), deployment('b', `${SHOP}b:gone`)],
    };
    const { review } = await startWebhook({ files });
    const [now, before] = ['1.4.2', '1.4.1'].map((tag) => withImages(`x=${SHOP}:typo`, `${SHOP}:${tag}`));
    expect(await review(now, before)).toEqual(PASSES);
  });

  test('an Application that is being deleted, or has no source, passes', async () => {
    const { review } = await startWebhook({ files: KUSTOMIZE });
    const going = withImages(`${SHOP}:typo`);
    going.metadata.deletionTimestamp = '2026-01-01T00:00:00Z';
    expect(await review(going)).toEqual(PASSES);
    expect(await review({ ...withImages(), spec: { source: 7 } })).toEqual(PASSES);
  });

  test('text that is no reference, and broken values, get a warning', async () => {
    const { review } = await startWebhook({ files: CHART });
    expect(await review(withHelm(tagParameter('1.4 2')))).toMatchObject(warned('is not an image reference'));
    expect(await review(withHelm({ values: 'image: [' }))).toMatchObject(warned('in helm.values'));
  });
});

describe('an override file', () => {
  const FILE = 'app/.argocd-source-shop.yaml';

  test.each([
    [
      'Kustomize',
      { ...KUSTOMIZE, [FILE]: { kustomize: { images: [`${SHOP}:1.4.2`] } } },
      (tag) => withImages(`${SHOP}:${tag}`),
    ],
    ['Helm', { ...CHART, [FILE]: { helm: tagParameter('1.4.2') } }, (tag) => withHelm(tagParameter(tag))],
  ])('that hides a %s edit is named', async (_, files, withTag) => {
    const { review, events } = await startWebhook({ files });
    const hidden = (tag) =>
      expect.stringMatching(`^${SHOP}:${tag} has no effect: ${FILE}:\\d+ overrides it, so ${SHOP}:1.4.2 runs`);
    expect(await review(withTag('2.0.0'), withTag('1.4.1'), { dryRun: true })).toMatchObject({
      allowed: true,
      warnings: [hidden('2.0.0')],
    });
    expect(events).toEqual([]);
    expect(await review(withTag('typo'))).toMatchObject({ ...refusedFor('typo'), warnings: [hidden('typo')] });
    expect(await review(withTag('1.4.2'), withTag('1.4.1'))).toEqual(PASSES);
    await review(withTag('2.0.0'));
    expect(events).toMatchObject([{ type: 'Warning', involvedObject: { name: 'shop' }, message: hidden('2.0.0') }]);
  });

  test('that discards another new parameter is named, without the value', async () => {
    const { review } = await startWebhook({ files: { ...CHART, [FILE]: { helm: tagParameter('1.4.2') } } });
    const old = [{ name: 'replicas', value: '2' }, ...tagParameter('1.4.1').parameters];
    const answer = await review(
      withHelm({ parameters: [...old, { name: 'token', value: 'hunter2' }] }),
      withHelm({ parameters: old }),
    );
    expect(answer).toMatchObject(warned(`Setting token in helm.parameters has no effect: ${FILE}`));
    expect(answer.warnings[0]).not.toContain('hunter2');
  });
});

describe('an ApplicationSet', () => {
  const set = (generators, tag, namespace = 'argocd') => {
    const { spec } = withImages(`${SHOP}:${tag}`);
    const template = { metadata: { name: 'shop-{{name}}' }, spec };
    return object('argoproj.io/v1alpha1', 'ApplicationSet', 'shops', { namespace, spec: { generators, template } });
  };
  const list = (...tags) => [{ list: { elements: tags.map((tag, index) => ({ name: `n${index}`, tag })) } }];

  test('is judged by the Applications that change', async () => {
    const { review } = await startWebhook({ files: KUSTOMIZE });
    const old = set(list('stale'), '{{tag}}');
    expect(await review(set(list('stale', '1.4.2'), '{{tag}}'), old)).toEqual(PASSES);
    expect(await review(set(list('stale', 'typo'), '{{tag}}'), old)).toMatchObject(refusedFor('typo'));
  });

  test('with a generator that is not expanded is judged by its template', async () => {
    const { review } = await startWebhook({ files: KUSTOMIZE });
    const clusters = [{ clusters: {} }];
    expect(await review(set(clusters, 'typo'), set(clusters, '1.4.1'))).toMatchObject(refusedFor('typo'));
    expect(await review(set(clusters, '{{tag}}'))).toMatchObject(warned('clusters generator is not expanded'));
    expect(await review(set([...clusters, ...clusters], 'typo'), set(clusters, 'typo'))).toMatchObject({
      allowed: true,
    });
  });

  test("fetches for a git generator only within the project's namespaces", async () => {
    const project = object('argoproj.io/v1alpha1', 'AppProject', 'default', {
      namespace: 'argocd',
      spec: { sourceRepos: ['*'] },
    });
    const webhook = await startWebhook({ files: KUSTOMIZE, objects: [project] });
    const git = [{ git: { repoURL: REPO, directories: [{ path: '*' }] } }];
    const { warnings } = await webhook.review(set(git, '1.4.2', 'tenant'));
    expect(warnings.join()).toContain('does not allow Applications in namespace tenant');
    expect(webhook.opened).toEqual([]);
  });
});

describe('a tenant', () => {
  const project = (spec) =>
    object('argoproj.io/v1alpha1', 'AppProject', 'team', {
      namespace: 'argocd',
      spec: { sourceRepos: [REPO], destinations: [{ server: '*', namespace: '*' }], ...spec },
    });
  const inTeam = (namespace) =>
    application('shop', { helm: tagParameter('1.4.2') }, { spec: { project: 'team' }, namespace });

  test.each([
    ['the repository', [project({ sourceRepos: ['https://git.example/other/*'] })], 'argocd'],
    ['Applications in namespace tenant', [project()], 'tenant'],
    ['the destination', [project({ destinations: [] })], 'argocd'],
    ['does not exist', [], 'argocd'],
  ])('gets nothing fetched if the project says no: %s', async (reason, objects, namespace) => {
    const webhook = await startWebhook({ files: CHART, objects });
    expect(await webhook.review(inTeam(namespace))).toMatchObject(warned(reason));
    expect(webhook.opened).toEqual([]);
  });

  test("gets no chart dependency from outside the project, and no Secret of the destination's", async () => {
    const dependencies = [{ name: 'private', version: '1.0.0', repository: 'https://charts.example' }];
    const files = chartFiles('app', { image: { repository: SHOP } }, { dependencies });
    const webhook = await startWebhook({ files, objects: [project({ sourceNamespaces: ['tenant'] })] });
    const typo = application(
      'shop',
      { helm: tagParameter('typo') },
      { spec: { project: 'team' }, namespace: 'tenant' },
    );
    expect(await webhook.review(typo)).toMatchObject(refusedFor('typo'));
    expect(webhook.opened).toEqual([REPO]);
    expect(webhook.read).toEqual(['AppProject argocd/team']);
  });
});
