import { expect, test } from 'vitest';
import { applicationRules, isImageUpdater } from '../../../../src/update/rules/application.js';
import { object } from '../../../support/objects.js';
import { annotated, manifestOf } from '../../../support/rules.js';

function updater(spec, { name = 'all', namespace = 'argocd', annotations } = {}) {
  const fields = { namespace, annotations, spec };
  return manifestOf(object('argocd-image-updater.argoproj.io/v1alpha1', 'ImageUpdater', name, fields), 'updater.yaml');
}
const image = (alias, fields) => ({ alias, imageName: `r.example:5000/${alias}`, ...fields });
const ref = (namePattern, alias, fields) => ({ namePattern, images: [image(alias)], ...fields });
const read = (spec, application = annotated({})) => applicationRules(application, [updater(spec)]);
const aliases = ({ rules }) => rules.map(({ alias }) => alias);

test('only the resource itself is an ImageUpdater', () => {
  expect([updater({}), annotated({})].map(({ object }) => isImageUpdater(object))).toEqual([true, false]);
});

test('the most specific reference wins, and then the first', async () => {
  const refs = [
    ref('*', 'any'),
    ref('sh*', 'prefix'),
    ref('s?o*', 'tied'),
    ref('*', 'labelled', { labelSelectors: { matchLabels: { tier: 'web' } } }),
    ref('shop', 'exact'),
  ];
  const winner = async (name, labels) =>
    aliases(await read({ applicationRefs: refs }, annotated({}, { name, labels })));
  expect(await winner('shop', { tier: 'web' })).toEqual(['exact']);
  expect(await winner('show', { tier: 'web' })).toEqual(['labelled']);
  expect(await winner('show', { tier: 'db' })).toEqual(['prefix']);
  expect(await winner('mail')).toEqual(['any']);
});

test('it selects nothing in another namespace', async () => {
  expect(await read({ applicationRefs: [ref('*', 'a')] }, annotated({}, { namespace: 'team' }))).toBeUndefined();
});

test('the innermost level wins field by field, and lists replace', async () => {
  const result = await read({
    commonUpdateSettings: {
      updateStrategy: 'alphabetical',
      ignoreTags: ['x'],
      forceUpdate: true,
      allowTags: 'regexp:^a',
    },
    writeBackConfig: { method: 'git', gitConfig: { branch: 'main', pullRequest: { github: {}, labels: ['old'] } } },
    imagesVerification: { cosignKey: { secretName: 'keys', key: 'cosign.pub' } },
    applicationRefs: [
      {
        namePattern: 'shop',
        commonUpdateSettings: { ignoreTags: ['y,z'], allowTags: 'regexp:^b' },
        writeBackConfig: { gitConfig: { writeBackTarget: 'helmvalues', pullRequest: { gitlab: {} } } },
        images: [
          image('a', { manifestTargets: { helm: { spec: 'a.image' } } }),
          image('b', {
            commonUpdateSettings: { ignoreTags: [], forceUpdate: false },
            imagesVerification: { enabled: false },
            manifestTargets: { kustomize: { name: 'b' } },
          }),
          image('c', { manifestTargets: { plugin: { name: 'NAME', tag: 'TAG' } } }),
        ],
      },
    ],
  });
  expect(result).toMatchObject({
    findings: [],
    imageUpdater: { kind: 'ImageUpdater', name: 'all' },
    writeBack: {
      method: 'git',
      baseBranch: 'main',
      target: { kind: 'helm-values' },
      pullRequest: { forge: 'gitlab', labels: [] },
    },
    rules: [
      {
        policy: { strategy: 'alphabetical', ignoreGlobs: ['y,z'], filter: '^b' },
        forceUpdate: true,
        helm: { spec: 'a.image' },
        cosignKey: { namespace: 'argocd', secretName: 'keys', key: 'cosign.pub' },
        subject: { kind: 'Application', name: 'shop' },
      },
      { policy: { ignoreGlobs: [] }, forceUpdate: false, kustomizeName: 'b' },
      { plugin: { name: 'NAME', tag: 'TAG' } },
    ],
  });
  expect(result.rules[1].cosignKey).toBeUndefined();
});

test("useAnnotations reads the Application in place of the resource's settings, but keeps verification", async () => {
  const spec = {
    commonUpdateSettings: { updateStrategy: 'digest' },
    writeBackConfig: { method: 'git' },
    imagesVerification: { cosignKey: { secretName: 'keys', key: 'k' } },
    applicationRefs: [{ namePattern: 'sh*', useAnnotations: true }, ref('*', 'fallback')],
  };
  expect(await read(spec, annotated({ 'image-list': 'web=r.example/web' }))).toMatchObject({
    rules: [{ alias: 'web', policy: { strategy: 'semver' }, cosignKey: { secretName: 'keys' } }],
    writeBack: { method: 'argocd' },
  });
  expect((await read(spec)).findings[0].message).toContain('r.example:5000/fallback');
});

test('annotations count only where no reference lists images', async () => {
  const application = annotated({ 'image-list': 'own=r.example/own' });
  expect(aliases(await read({ applicationRefs: [ref('shop', 'listed')] }, application))).toEqual(['listed']);
  expect(aliases(await read({ applicationRefs: [ref('other', 'listed')] }, application))).toEqual(['own']);
});

test("Lockstep's settings come from the resource's annotations, and over them the Application's", async () => {
  const annotations = { 'lockstep/minimum-age': '1h', 'lockstep/a.allow-downgrade': 'true' };
  const resource = updater({ applicationRefs: [ref('*', 'a')] }, { annotations });
  const { rules } = await applicationRules(annotated({ 'lockstep/minimum-age': '1m' }), [resource]);
  expect(rules[0].policy).toEqual({ strategy: 'semver', minimumAgeMs: 60_000, allowDowngrade: true });
});

test('two resources may share an Application, but not an image', async () => {
  const both = (alias) =>
    applicationRules(annotated({}), [
      updater({ applicationRefs: [ref('*', 'a')] }),
      updater({ applicationRefs: [ref('*', alias)] }, { name: 'second' }),
    ]);
  expect(aliases(await both('b'))).toEqual(['a', 'b']);
  expect(await both('a')).toMatchObject({
    rules: [],
    findings: [{ message: expect.stringContaining('all and second') }],
  });
});

test.each([
  [{ imageName: undefined }, 'has no imageName'],
  [{ imageName: 'r.example/a:nope' }, 'is not a version range'],
  [{ commonUpdateSettings: { allowTag: 'any' } }, 'has no field "allowTag"'],
  [{ commonUpdateSettings: 'digest' }, 'is not a mapping'],
  [{ commonUpdateSettings: { allowTags: { regexp: 'a' } } }, 'is not text'],
  [{ manifestTargets: { helm: {}, kustomize: { name: 'a' } } }, 'both helm and kustomize'],
  [{ imagesVerification: {} }, 'names no key'],
])('the image with %j is invalid, and the next one goes on', async (fields, text) => {
  const result = await read({ applicationRefs: [{ namePattern: '*', images: [image('a', fields), image('b')] }] });
  expect(aliases(result)).toEqual(['b']);
  expect(result.findings).toMatchObject([
    { code: 'invalid-config', message: expect.stringContaining(text), location: { file: 'updater.yaml' } },
  ]);
});

test.each([
  [{ namePattern: 'sh[' }, 'is not a glob'],
  [{ images: [] }, 'has no images'],
  [{ labelSelectors: { matchLabel: { a: 'b' } } }, 'has no field "matchLabel"'],
  [{ labelSelector: { matchLabels: { a: 'b' } } }, 'has no field "labelSelector"'],
  [{ writeBackConfig: { method: 'git', gitConfig: { pullRequest: {} } } }, 'exactly one forge'],
])('the reference with %j gives no rules', async (fields, text) => {
  expect(await read({ applicationRefs: [ref('*', 'a', fields)] })).toMatchObject({
    rules: [],
    findings: [{ code: 'invalid-config', message: expect.stringContaining(text) }],
  });
});
