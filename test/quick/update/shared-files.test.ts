import { expect, test } from 'vitest';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch } from '../../support/files.js';
import { chart, kustomized, like, managed, update } from '../../support/update.js';

const registry = await fakeRegistry();
const IMAGE = `${registry.host}/app`;
for (const tag of ['1.0.0', '1.1.0', '2.0.0']) registry.push(`app:${tag}`);

const application = (name, range, target, source) =>
  managed(name, { 'image-list': `app=${IMAGE}:${range}`, ...(target && { 'write-back-target': target }) }, source);
const overlays = (...applications) => ({
  'apps.yaml': applications,
  ...kustomized('base', { web: `${IMAGE}:1.0.0` }),
  'dev/kustomization.yaml': { resources: ['../base'] },
  'prod/kustomization.yaml': { resources: ['../base'] },
});
const intoBase = application('dev', '2.x', 'kustomization:../base');
const onChart = { path: 'web', helm: { valueFiles: ['common.yaml'] } };
const refusal = { code: 'target-ambiguous', subject: { name: 'dev' }, message: like(/prod reads the same file/) };

test.each([
  ['a base', overlays(intoBase, application('prod', '1.0.x'))],
  [
    'a values file',
    {
      'apps.yaml': [
        application('dev', '2.x', 'helmvalues:common.yaml', onChart),
        application('prod', '1.0.x', undefined, onChart),
      ],
      ...chart('web', { image: { repository: IMAGE, tag: '1.0.0' } }),
      'web/common.yaml': { replicas: 2 },
    },
  ],
])("a new entry in %s does not move another Application out of its rule's range", async (_, files) => {
  expect(await update(scratch(files))).toMatchObject({ changes: [], findings: [refusal] });
});

test('it is written if the other Application gets an entry of its own in the same run', async () => {
  const files = overlays(intoBase, application('prod', '1.x'));
  expect(await update(scratch(files))).toMatchObject({ to: [`${IMAGE}:2.0.0`, `${IMAGE}:1.1.0`], findings: [] });
  const capped = await update(scratch(files), { write: { maxChanges: 1 } });
  expect(capped).toMatchObject({ changes: [], findings: [refusal, { code: 'update-held' }] });
});

test('overlays of one base move apart', async () => {
  const files = overlays(application('dev', '2.x', 'kustomization'), application('prod', '1.0.x', 'kustomization'));
  expect(await update(scratch(files))).toMatchObject({ to: [`${IMAGE}:2.0.0`], findings: [] });
});
