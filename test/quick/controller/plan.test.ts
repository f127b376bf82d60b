import { describe, expect, test } from 'vitest';
import { Budget } from '../../../src/rotate/controller/budget.js';
import { changedKeys, owing } from '../../../src/rotate/controller/effect.js';
import { planRestarts } from '../../../src/rotate/controller/plan.js';
import { precedence, rotationsOf } from '../../../src/rotate/controller/precedence.js';
import { isOpen, parseWindows } from '../../../src/rotate/controller/window.js';
import { beginHistory, extendHistory } from '../../../src/rotate/record/history.js';
import { workloadsIn } from '../../../src/workloads/workload.js';
import { deployment, secretVariable } from '../../support/objects.js';

const TIMING = { quietPeriod: 3000, maxWait: 30_000 };
const PW = { kind: 'Secret', namespace: 'shop', name: 'pw' };
const candidate = (pending, rest) => ({ pending: { first: 0, last: 1, overtaken: 0, ...pending }, after: [], ...rest });
const plan = (candidates, conditions) =>
  planRestarts(candidates, { now: 100_000, slots: 10, starts: Infinity, ...conditions }, TIMING).map(
    ({ move, reason }) => reason ?? move,
  );
const share = (from, to, seenAt, rest) => ({
  uid: 'u',
  cause: { ...PW, keys: [['auth', from, to]] },
  pods: [],
  old: [],
  stopping: [],
  seenAt,
  changedAt: seenAt,
  ...rest,
});

describe('the plan', () => {
  test.each([
    ['quiet', candidate({ first: 98_000, last: 98_000 })],
    ['begin', candidate({ first: 70_000, last: 99_999 })],
    ['held', candidate({}, { hold: 'a source is missing' })],
    ['window', candidate({}, { windows: parseWindows('02:00-03:00') })],
    ['order', candidate({}, { after: ['Deployment db'] })],
    ['continue', candidate({ startedAt: 5 })],
    ['watch', candidate({ startedAt: 5 }, { underWay: true, hold: 'it no longer matters' })],
  ])('says %s', (expected, one) => expect(plan([one])).toEqual([expected]));

  test('writes nothing while paused', () => {
    expect(plan([candidate(), candidate({ startedAt: 5 })], { paused: 'yes' })).toEqual(['paused', 'paused']);
  });

  test('gives free slots to the oldest changes, and none twice to a restart that was overtaken', () => {
    const overtaken = candidate({ first: 9, last: 9, startedAt: 5 }, { holdsSlot: true });
    expect(plan([candidate({ first: 2 }), candidate({ first: 1 }), overtaken], { slots: 2 })).toEqual([
      'capped',
      'begin',
      'begin',
    ]);
  });

  test('ten writes a second for an hour make few restarts, and the last value gets one', () => {
    let pending;
    const restarts = [];
    for (let now = 100; now < 3_600_000 + 300_100; now += 100) {
      if (now <= 3_600_000) pending = owing(pending, share(`v${now - 100}`, `v${now}`, now));
      if (plan([{ pending, after: [] }], { now })[0] !== 'begin') continue;
      pending = { ...pending, startedAt: now };
      restarts.push(now);
    }
    expect(restarts.filter((time) => time <= 60_000)).toEqual([30_100]);
    expect(restarts.length).toBeLessThan(20);
    expect(restarts.at(-1)).toBeGreaterThan(3_600_000);
  });
});

test('rotations that follow each other closely, each after the last has replaced its pods, are not slowed', () => {
  let pending;
  for (let round = 1; round <= 10; round++) {
    const pods = [round - 1, round].map((number) => `${String(number).padStart(8, '0')}.1`);
    const now = round * 10_000;
    pending = owing(pending, share(`v${round - 1}`, `v${round}`, now, { pods, old: pods, stopping: [pods[0]] }));
    expect(plan([{ pending, after: [] }], { now: now + 3000 })).toEqual(['begin']);
    pending = { ...pending, startedAt: now + 3000 };
  }
});

test('the budget shares slots among namespaces, wakes those that wait, and refills at the rate', () => {
  const woken = [];
  const budget = new Budget({ maxRestarts: 3, rate: { perSecond: 2, burst: 3 } }, (namespace) => woken.push(namespace));
  const now = Date.now();
  expect(budget.starts(now)).toBe(3);
  budget.settle('a', { inProgress: 3, begun: 3, wantsMore: false });
  budget.settle('b', { inProgress: 0, begun: 0, wantsMore: true });
  expect([budget.slotsFor('a'), budget.slotsFor('b'), budget.starts(now), woken.length]).toEqual([3, 0, 0, 0]);
  budget.settle('a', { inProgress: 2, begun: 0, wantsMore: false });
  expect([budget.slotsFor('b'), budget.starts(now + 1000), woken]).toEqual([1, 2, ['b']]);
});

describe('what is owed', () => {
  const onA = { pods: ['aaaaaaaa.1'], old: ['aaaaaaaa.1'] };
  const first = owing(undefined, share('A', 'B', 10, onA));

  test('is the same when a crash shows the change twice', () =>
    expect(owing(first, share('A', 'B', 99, onA))).toBe(first));
  test('is nothing if every pod is newer', () =>
    expect(owing(undefined, share('A', 'B', 10, { ...onA, old: [] }))).toBeUndefined());
  test('is nothing after a change back', () => expect(owing(first, share('B', 'A', 20, onA))).toBeUndefined());

  test.each([
    ['a container started in between', { pods: ['aaaaaaaa.2'], old: ['aaaaaaaa.2'] }],
    ['a server accepts the value in between', { ...onA, overlaps: true }],
  ])('stays after a change back if %s', (_, now) =>
    expect(owing(first, share('B', 'A', 20, now)).pods).toEqual(now.old),
  );
});

describe('a source that comes or goes', () => {
  const [A, B] = ['A', 'B'].map((digest) => new Map([['auth', digest]]));
  const histories = {
    there: beginHistory(A, 1),
    never: beginHistory(undefined, 1),
    deleted: extendHistory(beginHistory(A, 1), undefined, { seen: 2 }),
  };
  test.each([
    ['lockstep', 'optional', 'never', A, true],
    ['lockstep', 'optional', 'there', undefined, true],
    ['lockstep', 'required', 'never', A, false],
    ['lockstep', 'required', 'there', undefined, false],
    ['lockstep', 'required', 'deleted', A, false],
    ['reloader', 'required', 'deleted', B, true],
    ['reloader', 'optional', 'never', A, false],
    ['reloader', 'optional', 'there', undefined, false],
    ['reloader', 'optional', 'deleted', A, false],
  ])('for %s, %s, %s before and now %o: %s', (tool, need, before, digests, restarts) => {
    const container = { env: [secretVariable('P', 'pw', 'auth', need === 'optional')] };
    const [workload] = workloadsIn([deployment('app', 'app:1', { namespace: 'shop', container })]);
    const keys = changedKeys(
      workload,
      { tool },
      { address: PW, history: histories[before], digests },
      { onCreate: false, onDelete: false },
    );
    expect(keys.length > 0).toBe(restarts);
  });
});

describe('the order', () => {
  const member = (id, causes = [PW], overlapped = []) => ({ workload: { id }, causes, overlapped });
  const needs = [
    ['api', 'proxy'],
    ['proxy', 'db'],
  ].map(([client, server]) => ({ client: { id: client }, server: { id: server } }));
  const waits = (members) =>
    Object.fromEntries(
      [...precedence(needs, members)].map(([one, { after }]) => [
        one.workload.id,
        after.map(({ workload }) => workload.id).sort(),
      ]),
    );

  test('binds a client to its servers, through others too, and to nobody else', () => {
    expect(waits([member('api'), member('db'), member('lone')])).toEqual({ api: ['db'], db: [], lone: [] });
  });

  test('puts a server with an overlap after every other reader', () => {
    const members = [member('api'), member('proxy'), member('db', [PW], [PW]), member('lone')];
    expect(waits(members)).toEqual({ api: ['proxy'], proxy: [], lone: [], db: ['api', 'lone', 'proxy'] });
  });

  test('keeps unrelated changes apart', () => {
    const rotations = rotationsOf([member('a'), member('b'), member('c', [{ ...PW, name: 'other' }])]);
    expect(rotations.map(({ length }) => length).sort()).toEqual([1, 2]);
  });
});

describe('a window', () => {
  // 2026-07-03 is a Friday.
  test.each([
    ['02:00-03:00', '2026-07-03T02:00Z', true],
    ['02:00-03:00', '2026-07-03T03:00Z', false],
    ['Mon-Fri 22:00-04:00', '2026-07-04T03:59Z', true],
    ['Mon-Fri 22:00-04:00', '2026-07-04T22:30Z', false],
    ['Mon-Fri 22:00-04:00', '2026-07-06T01:00Z', false],
    ['tue 1:00-2:00; Sat-Mon 00:00-24:00', '2026-07-05T23:59Z', true],
    ['02:00-03:00 Europe/Berlin', '2026-07-03T00:30Z', true],
    ['02:00-03:00 Europe/Berlin', '2026-01-03T00:30Z', false],
    ['Sat 00:00-01:00 Asia/Tokyo', '2026-07-03T15:10Z', true],
  ])('%s at %s: %s', (text, time, open) => expect(isOpen(parseWindows(text), Date.parse(time))).toBe(open));

  test.each(['', 'nightly', '25:00-03:00', '02:00-02:00', 'Mun 02:00-03:00', '02:00-03:00 Mars/Olympus'])(
    'refuses %j',
    (text) => {
      expect(parseWindows(text).fault).toMatch(/ is not a (window|time zone)/);
    },
  );
});
