import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseRange } from '../../../src/image/range.js';
import { compareVersions, parseVersion } from '../../../src/image/version.js';

const admits = (range, version) => parseRange(range).admits(parseVersion(version));
const compare = (a, b) => compareVersions(parseVersion(a), parseVersion(b));
const holds = (property) => fc.assert(property, { seed: 1, numRuns: 500 });

const number = fc.nat(3);
const release = fc.tuple(number, number, number).map((parts) => parts.join('.'));
const version = fc
  .tuple(release, fc.constantFrom('', '-0', '-2', '-10', '-rc', '-rc.1', '-rc.a'))
  .map((p) => p.join(''));

describe('versions', () => {
  test.each(['7', 'v7.1', '2024.01.05', '1.2.3-rc.0+build.007', '18446744073709551615'])('%s is one', (text) => {
    expect(parseVersion(text)).toBeDefined();
  });

  test.each(['', 'V1', '1.2.3.4', '1.', '1.2.3-', '1.2.3-rc.01', '1.2.3_1', '18446744073709551616', '1\n'])(
    '%j is none',
    (text) => expect(parseVersion(text)).toBeUndefined(),
  );

  test('they sort by numbers, and then by prerelease', () => {
    const rising = [
      '1-2',
      '1-10',
      '1-a',
      '1-a.1',
      '1-a.b',
      '1-b',
      '1',
      '1.9',
      '1.10',
      '9007199254740992',
      '9007199254740993',
    ];
    expect(rising.toReversed().sort(compare)).toEqual(rising);
    expect(compare('v1.02+a', '1.2.0+b')).toBe(0);
  });

  test('the order is total', () => {
    holds(
      fc.property(version, version, version, (a, b, c) => {
        expect(compare(a, b) + compare(b, a)).toBe(0);
        expect(compare(a, b) === 0).toBe(a === b);
        if (compare(a, b) <= 0 && compare(b, c) <= 0) expect(compare(a, c)).toBeLessThanOrEqual(0);
      }),
    );
  });
});

describe('ranges', () => {
  test.each([
    ['~1.2', '1.2.0 1.2.9', '1.1.9 1.3.0 1.2.5-rc1'],
    ['~>3', '3.0.0 3.9.0', '4.0.0'],
    ['~0.0.0', '0.0.0 8.0.0', '1.0.0-rc1'],
    ['^0.2.3', '0.2.3 0.2.9', '0.3.0 1.2.3'],
    ['^0.0.3', '0.0.3', '0.0.4 0.1.3'],
    ['^0', '0.0.1 0.9.0', '1.0.0'],
    ['1.2', '1.2.7', '1.3.0'],
    ['>1.2', '1.3.0', '1.2.9'],
    ['=<1.2', '1.2.9', '1.3.0'],
    ['=> 1.2 , < 2', '1.2.0 1.9.9', '2.0.0'],
    ['1.x !=1.4', '1.3.9 1.5.0', '1.4.2'],
    ['1.1 - 2 || 7', '1.1.0 2.9.0 7.1.0', '1.0.9 3.0.0'],
    ['>=1.2.0-0', '1.3.0-rc1 1.2.0-alpine', '1.1.9'],
    ['1.2.x-0', '1.2.5-alpine', '1.3.0-alpine'],
    ['1.x-0 || 2.x', '1.1.0-rc1 2.1.0', '2.1.0-rc1'],
    ['x-0', '0.0.1 9.9.9-z', ''],
  ])('%s takes %s and not %s', (range, taken, left) => {
    const tags = `${taken} ${left}`.trim().split(' ');
    expect(tags.filter((tag) => admits(range, tag)).join(' ')).toBe(taken);
  });

  test.each(['', 'latest', '1.2,', '1 ||', '1 | 2', '>=1<2', '1.2.3.4', '1x', '~~1', '>=1.0.0-01', '1 '.repeat(600)])(
    '%j is refused with a reason',
    (text) => expect(parseRange(text).fault).toMatch(/empty|not a version|longer/),
  );

  test('comparisons agree with the order', () => {
    holds(
      fc.property(release, release, (a, b) => {
        const order = compare(a, b);
        const answers = ['<', '<=', '=', '!=', '>=', '>'].map((operator) => admits(operator + b, a));
        expect(answers).toEqual([order < 0, order <= 0, order === 0, order !== 0, order >= 0, order > 0]);
      }),
    );
  });

  test('each shorthand equals its long form', () => {
    holds(
      fc.property(fc.integer({ min: 1, max: 3 }), number, number, release, (x, y, z, tag) => {
        expect(admits(`~${x}.${y}.${z}`, tag)).toBe(admits(`>=${x}.${y}.${z} <${x}.${y + 1}.0`, tag));
        expect(admits(`^${x}.${y}.${z}`, tag)).toBe(admits(`>=${x}.${y}.${z}, <${x + 1}.0.0`, tag));
        expect(admits(`${x}.${y}.*`, tag)).toBe(admits(`~${x}.${y}.0`, tag));
        expect(admits(`${y}.${z} - ${x}`, tag)).toBe(admits(`>=${y}.${z}.0 <${x + 1}.0.0`, tag));
      }),
    );
  });

  test('any text gives a fault, or a range that takes a prerelease only if it names one', () => {
    const text = fc.string({ unit: fc.constantFrom(...'012x*.-, <>=~^|', '||', ' - '), maxLength: 8 });
    holds(
      fc.property(text, release, (written, tag) => {
        const range = parseRange(written);
        if (range.fault === undefined && !range.namesPrerelease) expect(admits(written, `${tag}-rc1`)).toBe(false);
      }),
    );
  });
});
