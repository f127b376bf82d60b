import { expect, test } from 'vitest';
import { KubeError } from '../../../src/kube/errors.js';
import { staleFindings } from '../../../src/rotate/stale/findings.js';
import { readingsOf } from '../../../src/rotate/stale/judge.js';
import { secretVariable } from '../../support/objects.js';
import { evidence, liveSecret, owner, podOf, reader, time } from '../../support/running.js';

const api = reader('api');
const verdicts = (pod, source, judge) =>
  readingsOf(pod, evidence(source ? [source] : [], judge)).map(({ verdict }) => verdict);
const changedAt100 = liveSecret([owner(100)]);

test.for([
  ['a clearly later change', [owner(103)], 'stale'],
  ['a change 2s later', [owner(102)], 'unknown'],
  ['a change 2s earlier', [owner(98)], 'unknown'],
  ['a clearly earlier change', [owner(97)], 'fresh'],
  ['a later change of another key', [owner(10), owner(200, ['note'])], 'fresh'],
  ['a second owner that applied the same value later', [owner(10), owner(200)], 'fresh'],
  ['a second owner without a time', [owner(10), owner(undefined)], 'unknown'],
  ['a later apply of stringData', [owner(10), owner(200, ['auth'], 'stringData')], 'stale'],
  ['no managedFields', undefined, 'unknown'],
])('a container that started at 100, after %s', ([, managedFields, verdict]) => {
  expect(verdicts(podOf(api, 100), liveSecret(managedFields))).toEqual([verdict]);
});

test('a container that is older than its Secret is stale even without managedFields', () => {
  expect(verdicts(podOf(api, -50), liveSecret())).toEqual(['stale']);
});

test('a container counts by its last run, and not at all before its first', () => {
  const waiting = { waiting: { reason: 'CrashLoopBackOff' } };
  const lastState = { terminated: { startedAt: time(50) } };
  expect(verdicts(podOf(api, 0, { state: waiting, status: { lastState } }), changedAt100)).toEqual(['stale']);
  expect(verdicts(podOf(api, 0, { state: waiting }), changedAt100)).toEqual([]);
  expect(verdicts(podOf(api, 0, { state: { running: {} } }), changedAt100)).toEqual(['unknown']);
});

test('a container that restarts just after a change may have found the old file', () => {
  const container = { env: [], volumeMounts: [{ name: 'v', mountPath: '/v' }] };
  const mounting = reader('api', { container, pod: { volumes: [{ name: 'v', secret: { secretName: 'pw' } }] } });
  const restarted = (seconds) => podOf(mounting, 10, { state: { running: { startedAt: time(seconds) } } });
  const pods = [restarted(130), restarted(300), podOf(mounting, 130)];
  expect(pods.flatMap((pod) => verdicts(pod, changedAt100))).toEqual(['unknown', 'fresh', 'fresh']);
});

test('a pod that was restarted for this very version is fresh, whatever its clock', () => {
  const stamped = (version) => podOf(api, 50, { annotations: { 'lockstep/restarted-for': `secret/pw@${version}` } });
  expect([7, 6].flatMap((version) => verdicts(stamped(version), changedAt100))).toEqual(['fresh', 'stale']);
});

test("the controller's record outweighs the estimate, and shows a removed key", () => {
  const [fresh] = readingsOf(
    podOf(api, 50),
    evidence([changedAt100], () => ({ verdict: 'fresh', proven: true })),
  );
  expect(fresh).toMatchObject({ verdict: 'fresh', basis: 'proven' });
  const optional = reader('api', { container: { env: [secretVariable('A', 'pw', 'removed', true)] } });
  expect(verdicts(podOf(optional, 200), changedAt100)).toEqual([]);
  expect(verdicts(podOf(optional, 200), changedAt100, () => ({ verdict: 'stale', proven: true }))).toEqual(['stale']);
});

test('a near tie in the record is settled only by an estimate that is clearly fresh', () => {
  const tie = () => ({ verdict: 'unknown', proven: false });
  expect([103, 102, 50].flatMap((start) => verdicts(podOf(api, start), changedAt100, tie))).toEqual([
    'fresh',
    'unknown',
    'unknown',
  ]);
});

test('a Secret that may not be read is unknown, with the rule to add', () => {
  const known = evidence([]);
  known.sources.forbidden.set('Secret/shop/pw', new KubeError(403, 'add this rule'));
  const findings = staleFindings(readingsOf(podOf(api, 50), known));
  expect(findings).toMatchObject([{ code: 'staleness-unknown', message: expect.stringContaining('add this rule') }]);
});

test('readers are split only where one is clearly on each side', () => {
  const findings = (...starts) =>
    staleFindings(
      starts.flatMap((start, index) => readingsOf(podOf(reader(`app${index}`), start), evidence([changedAt100]))),
    );
  expect(findings(10, 20).map(({ code }) => code)).toEqual(['stale-value', 'stale-value']);
  expect(findings(10, 101).map(({ code }) => code)).toEqual(['stale-value', 'staleness-unknown']);
  const [split] = findings(10, 300, 200);
  expect(split.message.split('\n')).toEqual([
    `The readers of key auth of Secret shop/pw have disagreed since ${time(200)}. Estimated from timestamps.`,
    'On an older value: Deployment app0 (app0)',
    'On the current value: Deployment app1 (app1) and Deployment app2 (app2)',
  ]);
});
