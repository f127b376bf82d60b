import { describe, expect, test } from 'vitest';
import { pendingSync, renderPending } from '../../../src/argocd/pending-sync.js';
import { bypassOf, readPendingSync } from '../../../src/check/presync.js';
import { application, REPO, repositoriesOf } from '../../support/applications.js';
import { deployment } from '../../support/objects.js';

const [A, B] = ['a', 'b'].map((letter) => letter.repeat(40));
const SHOP = application('shop', { targetRevision: 'main' });
const running = (sync, syncResult, rest) => ({
  status: { operationState: { phase: 'Running', operation: { sync, ...rest }, syncResult } },
});
const pending = (fields, base = SHOP) => pendingSync({ ...base, ...fields }, 'argocd');
const summary = ({ application: { sources }, revisions, pinned }) => [
  sources.map(({ path }) => path),
  revisions,
  pinned,
];
const at = (path) => ({ repoURL: REPO, path });

test.each([
  ['the resolved revision', running({ revision: 'main' }, { revision: A, source: at('app') }), [['app'], [A], true]],
  ['the operation before its result is stored', running({ revision: A }), [['app'], [A], true]],
  ['a retry with the latest revision', running({}), [['app'], ['main'], false]],
  ["another source than the spec's", running({ revision: A, source: at('old') }), [['old'], [A], true]],
  [
    'several sources, beside an empty source',
    running({}, { revision: '', source: { repoURL: '' }, sources: [at('x'), at('y')], revisions: [A, B] }),
    [['x', 'y'], [A, B], true],
  ],
  ['a chart version', running({ revision: '1.2.3', source: { ...at('c'), chart: 'c' } }), [['c'], ['1.2.3'], true]],
  [
    'a range of chart versions',
    running({ revision: '1.2.*', source: { ...at('c'), chart: 'c' } }),
    [['c'], ['1.2.*'], false],
  ],
  [
    'a new operation, not the finished one',
    {
      operation: { sync: { revision: B } },
      status: { operationState: { phase: 'Succeeded', syncResult: { revision: A, source: at('old') } } },
    },
    [['app'], [B], true],
  ],
  [
    'the hydrated branch',
    {
      ...running({}),
      spec: { sourceHydrator: { drySource: at('dry'), syncSource: { targetBranch: 'live', path: 'wet' } } },
    },
    [['wet'], ['live'], false],
  ],
])('it takes %s', (_, fields, expected) => {
  expect(summary(pending(fields))).toEqual(expected);
});

test.each(['Succeeded', 'Failed', 'Error', 'Terminating'])('an operation in phase %s is not pending', (phase) => {
  const operationState = { phase, operation: { sync: { revision: A } }, syncResult: { revision: A } };
  expect(pending({ status: { operationState } })).toBeUndefined();
});

test('it waits for a branch to be resolved', async () => {
  const states = [running({ revision: 'main' }), running({ revision: 'main' }, { revision: A })];
  const home = { get: async () => ({ ...SHOP, ...states.shift() }) };
  const found = await readPendingSync(home, SHOP.metadata, { argocdNamespace: 'argocd', wait: 100_000 });
  expect(found.revisions).toEqual([A]);
});

test('each source is fetched at its own revision, and local manifests replace them all', async () => {
  const repositories = repositoriesOf({ 'x/a.yaml': deployment('x', 'x:1'), 'y/a.yaml': deployment('y', 'y:1') });
  const asked = [];
  const open = (address) => (asked.push(address.targetRevision), repositories.open(address));
  const names = async (sync) =>
    (await renderPending(pending(running(sync)), { open }, {})).map(({ object }) => object.metadata.name);
  expect(await names({ sources: [at('x'), at('y')], revisions: [A, B] })).toEqual(['x', 'y']);
  expect(await names({ manifests: [JSON.stringify(deployment('local', 'z:1'))] })).toEqual(['local']);
  expect(asked).toEqual([A, B]);
});

describe('a bypass', () => {
  const annotated = (value) => application('shop', {}, { annotations: { 'lockstep/bypass': value } });

  test('by the operation needs a reason', () => {
    const withInfo = (value) =>
      bypassOf(pending(running({ revision: A }, undefined, { info: [{ name: 'lockstep/bypass', value }] })));
    expect(withInfo('outage').message).toContain('(outage)');
    expect(withInfo('')).toBeUndefined();
  });

  test.each([
    ['aaaaaaa', { revision: A }, true],
    ['aaaaaaa', { revision: B }, false],
    ['a', { revision: A }, false],
    ['true', { revision: A }, false],
    ['main', { revision: 'main' }, false],
    ['main', { manifests: ['{}'] }, false],
    [`${A}, ${B}`, { sources: [at('x'), at('y')], revisions: [A, B] }, true],
    [A, { sources: [at('x'), at('y')], revisions: [A, B] }, false],
  ])('by the annotation %s holds for %j: %s', (value, sync, holds) => {
    expect(bypassOf(pending(running(sync), annotated(value))) !== undefined).toBe(holds);
  });
});
