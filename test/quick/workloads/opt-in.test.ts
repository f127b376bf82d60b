import { expect, test } from 'vitest';
import { RELOADER_DEFAULTS } from '../../../src/workloads/opt-in-reloader.js';
import { optInOf } from '../../../src/workloads/opt-in.js';
import { deployment, object } from '../../support/objects.js';

const R = 'reloader.stakater.com';
const [AUTO, NAMED, WAVE] = [`${R}/auto`, `secret.${R}/reload`, 'wave.pusher.com/update-on-config-change'];
const ALL = { ...RELOADER_DEFAULTS, autoReloadAll: true };

function workload(annotations, inTemplate) {
  const one = deployment('app', 'app:1', { namespace: 'shop', annotations });
  one.spec.template.metadata.annotations = inTemplate;
  return one;
}

test.each([
  ['nothing', {}, {}, undefined],
  ['lockstep/rotate on the workload', { 'lockstep/rotate': 'true' }, {}, 'lockstep'],
  ['lockstep/rotate on the source', {}, { source: { 'lockstep/rotate': 'true' } }, 'lockstep'],
  [
    'lockstep/rotate on a source that is not read',
    {},
    { source: { 'lockstep/rotate': 'true' }, read: false },
    undefined,
  ],
  [
    'a refusal on the workload',
    { 'lockstep/rotate': 'false', [NAMED]: 'pw' },
    { source: { 'lockstep/rotate': 'true' } },
    undefined,
  ],
  ['a refusal on the source', { [AUTO]: 'true' }, { source: { 'lockstep/rotate': 'false' } }, undefined],
  ['auto', { [AUTO]: 'T' }, {}, 'reloader'],
  ['auto, not read', { [AUTO]: 'true' }, { read: false }, undefined],
  ['auto for the other kind', { [`configmap.${AUTO}`]: 'true' }, {}, undefined],
  ['auto for this kind beside a general false', { [AUTO]: 'false', [`secret.${AUTO}`]: '1' }, {}, 'reloader'],
  ['auto in the template', {}, { template: { [AUTO]: 'true' } }, 'reloader'],
  [
    "the template's auto under any key of the workload's",
    { [NAMED]: 'other' },
    { template: { [AUTO]: 'true' } },
    undefined,
  ],
  [
    "the template's auto under a key for the other kind",
    { [`configmap.${R}/reload`]: 'x' },
    { template: { [AUTO]: 'true' } },
    'reloader',
  ],
  ['an ignored source', { [NAMED]: 'pw' }, { source: { [`${R}/ignore`]: 'true' } }, undefined],
  ['an exclusion', { [AUTO]: 'true', [`secrets.exclude.${R}/reload`]: 'a, pw' }, {}, undefined],
  [
    'an exclusion in the template',
    { [AUTO]: 'true' },
    { template: { [`secrets.exclude.${R}/reload`]: 'pw' } },
    'reloader',
  ],
  ['a name, despite auto false', { [NAMED]: 'a, pw', [AUTO]: 'false' }, { read: false }, 'reloader, whole'],
  ['a pattern', { [NAMED]: '(?i)P[[:alpha:]]' }, { read: false }, 'reloader, whole'],
  ['a dot', { [NAMED]: 'p.' }, {}, 'reloader, whole'],
  ['a prefix', { [NAMED]: 'p' }, {}, undefined],
  ['alternatives, which are not grouped', { [NAMED]: 'p|zzz' }, {}, 'reloader, whole'],
  ['search with match', { [`${R}/search`]: 'true' }, { source: { [`${R}/match`]: 'true' } }, 'reloader'],
  ['search without match', { [`${R}/search`]: 'true' }, {}, undefined],
  ['--auto-reload-all', {}, { options: ALL }, 'reloader'],
  ['--auto-reload-all and auto false', { [AUTO]: 'false' }, { options: ALL }, undefined],
  ['Wave', { [WAVE]: 'true' }, {}, 'wave'],
  ["Wave's extras", { [WAVE]: 'true', 'wave.pusher.com/extra-secrets': 'a, shop/pw' }, { read: false }, 'wave, whole'],
  [
    "Wave's extras elsewhere",
    { [WAVE]: 'true', 'wave.pusher.com/extra-secrets': 'far/pw' },
    { read: false },
    undefined,
  ],
  ["Wave's extras alone", { 'wave.pusher.com/extra-secrets': 'pw' }, {}, undefined],
])('%s', async (_, annotations, { source, template, read = true, options }, expected) => {
  const { covers, faults } = await optInOf(workload(annotations, template), options);
  const cover = covers({ kind: 'Secret', namespace: 'shop', name: 'pw', annotations: source }, read);
  expect([cover && cover.tool + (cover.whole ? ', whole' : ''), faults]).toEqual([expected, []]);
});

test.each([
  [{ 'lockstep/rotate': 'yes' }, 'lockstep/rotate must be "true" or "false", not "yes"'],
  [{ [AUTO]: 'on' }, `${AUTO} must be "true" or "false", not "on"`],
  [{ [`${R}/search`]: 'True' }, `${R}/search must be "true" or "false", not "True"`],
  [{ [NAMED]: 'cfg[' }, `${NAMED}: "cfg[" is not a pattern`],
  [{ [WAVE]: 'True' }, `${WAVE} must be "true" or "false"`],
  [{ [WAVE]: 'true', 'wave.pusher.com/extra-configmaps': 'a/b/c' }, '"a/b/c" is neither NAME nor NAMESPACE/NAME'],
  [{ [`deployment.${R}/pause-period`]: '5m' }, 'only delays a restart'],
])('%j is a fault', async (annotations, words) => {
  expect((await optInOf(workload(annotations))).faults).toEqual([expect.stringContaining(words)]);
});

test("a source's annotation does not run a Job again", async () => {
  const job = object('batch/v1', 'Job', 'migrate', { spec: { template: workload({}).spec.template } });
  const source = { kind: 'Secret', name: 'pw', annotations: { 'lockstep/rotate': 'true' } };
  expect((await optInOf(job)).covers(source, true)).toBeUndefined();
});
