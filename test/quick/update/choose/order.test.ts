import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { keptVariant, sieveFor } from '../../../../src/update/choose/candidates.js';
import { rankByName } from '../../../../src/update/choose/name-order.js';
import { offersOf } from '../../../../src/update/choose/offers.js';

/** The tag that a policy ends on, if every candidate passes its checks. */
async function settle(fields, tag, tags) {
  const policy = { strategy: 'semver', ...fields };
  const sieve = await sieveFor(policy);
  const ranking = rankByName(sieve, tags, { kept: keptVariant(sieve, tag), dotted: tag.includes('.') });
  return offersOf(ranking, { tag }, policy)[0] ?? tag;
}

const table = (rows) =>
  test.each(rows)('%s', async (_, policy, current, others, expected) => {
    expect(await settle(policy, current, [current, ...others.split(' ')])).toBe(expected);
  });

describe('semver', () => {
  table([
    ['takes the highest in range', { range: '~1.2' }, '1.2.0', '1.2.9 1.2.10 1.3.0 latest', '1.2.10'],
    ['takes no prerelease without a range', {}, 'v0.9.0', 'v1.0.0 v1.0.1-64.272fa09', 'v1.0.0'],
    [
      'takes prereleases when the range names one',
      { range: '>=1.0.0-0' },
      '1.0.0',
      '1.1.0-rc.2 1.1.0-rc.10',
      '1.1.0-rc.10',
    ],
    ['goes from a prerelease to its release', {}, '1.1.0-rc1', '1.0.0 1.1.0', '1.1.0'],
    ['prefers the full spelling of a version', {}, '1.2.3', '1.3 1.3.0', '1.3.0'],
    ['stays on an equal version', {}, '1.3.0', 'v1.3.0', '1.3.0'],
    ['leaves a tag that is no version', {}, 'latest', '1.0.0', '1.0.0'],
    ['takes no commit or date for a major version', {}, '1.2.3', '1.2.4 4651090 20260130', '1.2.4'],
    ['follows build numbers where they are in use', {}, '10001', '10002', '10002'],
    [
      'ignores by glob, even what the filter allows',
      { filter: '^1', ignoreGlobs: ['1.[3-4].*'] },
      '1.1.0',
      '1.2.0 1.3.0 2.0.0',
      '1.2.0',
    ],
    ['ignores by exclusion list', { ignoreRegexps: ['^2'] }, '1.1.0', '1.2.0 2.0.0', '1.2.0'],
    ['does not downgrade into the range', { range: '~1.2' }, '1.3.0', '1.2.9', '1.3.0'],
    ['downgrades when told to', { range: '~1.2', allowDowngrade: true }, '1.3.0', '1.2.8 1.2.9', '1.2.9'],
    [
      'ranks an extracted version',
      { filter: '^web-(.*)', sortKey: '$1', range: '1.x' },
      'web-1.9.0',
      'web-1.10.0 web-2.0.0 api-1.11.0',
      'web-1.10.0',
    ],
    ['needs three numbers under Flux', { dialect: 'flux' }, '1.0.0', '1.0.1 1.1', '1.0.1'],
  ]);
});

describe('variant suffixes', () => {
  const redis = '6.2.6-alpine 6.2.7 6.2.7-bookworm 7.0.0-alpine';
  table([
    [
      'a filter and a "-0" range pick one',
      { range: '6.2.x-0', filter: '-alpine$' },
      '6.2.5-alpine',
      redis,
      '6.2.6-alpine',
    ],
    ['the current one is kept unprompted', { range: '~6.2' }, '6.2.5-alpine', redis, '6.2.6-alpine'],
    ['it is kept under a "-0" range', { range: '6.2.x-0' }, '6.2.5-alpine', redis, '6.2.6-alpine'],
    ['it is kept under a filter that is about something else', { filter: '^6' }, '6.2.5-alpine', redis, '6.2.6-alpine'],
    ['it is dropped when told to', { range: '~6.2', suffix: 'any' }, '6.2.5-alpine', redis, '6.2.7'],
    ['a filter for another one changes to it', { range: '6.x-0', filter: '-alpine$' }, '6.2.6', redis, '6.2.6-alpine'],
    ['none is gained', {}, '6.2.5', redis, '6.2.7'],
    ['none is gained under "-0" when told to keep', { range: 'x-0', suffix: 'keep' }, '6.2.5', redis, '6.2.7'],
    ['its numbers are part of it', {}, '3.1-jdk17', '3.2-jdk17 3.3-jdk21', '3.2-jdk17'],
    ['a filter may let its numbers move', { filter: '-alpine' }, '1.0-alpine3.9', '1.0-alpine3.10', '1.0-alpine3.10'],
    ['a longer one is another', {}, '3.1-slim', '3.2-slim 3.3-slim-bookworm', '3.2-slim'],
    ['its prereleases are left out', {}, '1.0.0-alpine', '1.1.0-alpine 1.2.0-rc1-alpine', '1.1.0-alpine'],
    [
      'rebuilds are counted',
      {},
      '7.2.4-debian-12-r9',
      '7.2.4-debian-12-r10 7.2.4-debian-13-r11',
      '7.2.4-debian-12-r10',
    ],
    [
      'a build counter is not frozen',
      { range: 'x-0' },
      '1.0.0-main.9',
      '1.0.0-main.10 1.0.0-topic.11',
      '1.0.0-main.10',
    ],
    ['a commit is none', { range: 'x-0' }, '1.0.0-fa09272', '1.0.1-bc12def', '1.0.1-bc12def'],
    ['a calendar tag keeps it', { strategy: 'calendar' }, '2026.1-slim', '2026.2-slim 2026.3', '2026.2-slim'],
  ]);
});

describe('other orders', () => {
  const [calendar, numeric, alphabetical] = ['calendar', 'numeric', 'alphabetical'].map((strategy) => ({ strategy }));
  table([
    ['calendar months are numbers', calendar, 'v2026-9-01', 'v2026-12-25', 'v2026-12-25'],
    ['calendar counters are numbers', calendar, 'v2026-01-30-2', 'v2026-01-30-10', 'v2026-01-30-10'],
    ['calendar spellings mix', calendar, '20260130', '2026.02.01 25.12 20260131T2359-3f2a1bc', '2026.02.01'],
    ['a calendar takes only dates', calendar, '2026.01', '4651090 9999 latest', '2026.01'],
    ['numeric fields are numbers', numeric, 'v2026-9-01', 'v2026-12-25 latest', 'v2026-12-25'],
    ['numeric is exact past 2^53', numeric, '9007199254740992', '9007199254740993', '9007199254740993'],
    ["Flux's numbers are decimals", { ...numeric, dialect: 'flux' }, '1.10', '1.9 1.11', '1.9'],
    [
      'a sort key is extracted',
      { ...numeric, filter: '^main-\\w+-(?P<ts>\\d+)', sortKey: '${ts}' },
      'main-f-9',
      'main-a-10 pr-b-11',
      'main-a-10',
    ],
    ['the order can be reversed', { ...numeric, reversed: true }, '5', '3 7', '3'],
    ['alphabetical goes by bytes', alphabetical, 'A', 'a10 a9 Z', 'a9'],
    ['alphabetical takes no signature', alphabetical, 'a', `b sha256-${'0'.repeat(64)}.sig`, 'b'],
    ['alphabetical leaves a tag outside its filter', { ...alphabetical, filter: '^2' }, 'latest', '2026-01', '2026-01'],
  ]);
});

test('the choice does not depend on the order of the list, and a second one changes nothing', async () => {
  const suffix = fc.constantFrom('', '', '-rc1', '-alpine', '-alpine3', '-rc1-alpine', '-slim-r2', '-slim-r10');
  const tag = fc
    .tuple(fc.constantFrom('', 'v'), fc.array(fc.nat(2), { minLength: 1, maxLength: 3 }), suffix)
    .map(([prefix, numbers, end]) => prefix + numbers.join('.') + end);
  const policy = fc.constantFrom(
    {},
    { range: '1.x' },
    { suffix: 'any' },
    { suffix: 'keep', range: 'x-0' },
    { range: 'x-0' },
    { strategy: 'numeric' },
    { range: '<2', allowDowngrade: true },
  );
  const property = fc.asyncProperty(policy, fc.uniqueArray(tag, { minLength: 1 }), async (fields, tags) => {
    const first = await settle(fields, tags[0], tags);
    expect(await settle(fields, tags[0], tags.toReversed())).toBe(first);
    expect(await settle(fields, first, tags)).toBe(first);
  });
  await fc.assert(property, { seed: 1, numRuns: 400 });
});
