import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Allowance } from '../../../../src/update/controller/allowance.js';
import { Schedule } from '../../../../src/update/controller/schedule.js';

const application = (lane) => ({ lane, repositories: new Set(['api', 'db']) });
const wish = (number, urgent = false) => ({ round: { number }, urgent });
const always = () => true;

test("a lane's Applications share a pass, with the newest answers that any of them asked for", () => {
  const schedule = new Schedule();
  for (const [index, lane] of ['a', 'b', 'a'].entries()) schedule.want(application(lane), wish(index));
  const passes = schedule.take(always).map(({ lane, round, claims }) => [lane, round.number, claims.length]);
  expect(passes).toEqual([
    ['a', 2, 2],
    ['b', 1, 1],
  ]);
});

test('hints that come during a check of their image become one more check', () => {
  const [schedule, shop] = [new Schedule(), application('a')];
  schedule.want(shop, wish(1, true), ['api']);
  const [{ claims }] = schedule.take(always);
  for (const number of [2, 3, 4]) schedule.want(shop, wish(number, true), ['api']);
  expect(schedule.take(always)).toEqual([]);
  schedule.release(claims[0]);
  const [next] = schedule.take(always);
  expect(next.round.number).toBe(4);
  schedule.release(next.claims[0]);
  expect(schedule.isIdle).toBe(true);
});

test('changed rules end the right to write', () => {
  const [schedule, shop] = [new Schedule(), application('a')];
  schedule.want(shop, wish(1));
  const [claim] = schedule.take(always)[0].claims;
  schedule.drop(shop);
  expect([schedule.holds(claim), claim.repositories.size, schedule.isIdle]).toEqual([false, 0, true]);
});

test('in any order of events an image has one writer, whose answers never get older, and no hint is lost', () => {
  const events = fc.array(fc.tuple(fc.constantFrom('poll', 'api', 'db', 'take', 'take', 'end', 'late'), fc.nat(3)), {
    maxLength: 40,
    size: 'max',
  });
  const property = fc.property(events, (steps) => {
    const [schedule, shop, running] = [new Schedule(), application('a'), []];
    const [hinted, begun, finished] = [0, 1, 2].map(() => ({ api: 0, db: 0 }));
    const take = () => {
      for (const { round, claims } of schedule.take(always)) {
        running.push({ round, claim: claims[0] });
        for (const image of claims[0].repositories) {
          expect(round.number).toBeGreaterThanOrEqual(begun[image]);
          expect(running.filter(({ claim }) => claim.repositories.has(image))).toHaveLength(1);
          begun[image] = round.number;
        }
      }
    };
    const end = ({ claim, round }) => {
      for (const image of claim.repositories) finished[image] = round.number;
      schedule.release(claim);
    };
    for (const [index, [kind, which]] of steps.entries()) {
      if (kind === 'poll') schedule.want(shop, wish(index + 1));
      else if (kind === 'take') take();
      else if (kind in hinted) schedule.want(shop, wish((hinted[kind] = index + 1), true), [kind]);
      else if (running.length > 0) {
        const [one] = running.splice(which % running.length, 1);
        if (kind === 'end') end(one);
        else schedule.resume(one.claim, one.round);
      }
    }
    for (let turn = 0; turn < 5; turn++, take()) running.splice(0).forEach(end);
    expect(schedule.isIdle).toBe(true);
    expect(finished.api >= hinted.api && finished.db >= hinted.db).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('passes share the changes of an interval, and give back what they could not write', () => {
  const allowance = new Allowance(3);
  const [first, second] = [allowance.open(), allowance.open()];
  expect([first.take(2), second.take(2)]).toEqual([2, 1]);
  first.settle(0);
  allowance.open().take(1);
  expect(allowance.open().take(5)).toBe(1);
  allowance.renew();
  second.settle(0);
  expect(allowance.open().take(5)).toBe(3);
});
