import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileGlob } from '../../../src/patterns/glob.js';

test.each([
  ['*-rc?', '1.2-rc1', '1.2-rc10'],
  ['v[0-9].[^0]', 'v1.2', 'v1.0'],
  ['[!a]', '!', 'b'],
  ['team/*', 'team/app', 'team/app/api'],
  ['a?b', 'a🙂b', 'a/b'],
  ['\\*[\\]\\-]', '*-', 'a-'],
  ['1.2', '1.2', '1x2'],
  ['', '', 'a'],
])('%j takes %j and not %j', (pattern, taken, left) => {
  expect([taken, left].map(compileGlob(pattern).test)).toEqual([true, false]);
});

test.each([
  ['v[0-9', 'not closed'],
  ['[]', 'empty'],
  ['[a-]', 'outside a range'],
  ['a\\', 'ends in'],
  ['*'.repeat(5000), 'longer than'],
])('a malformed pattern is refused, case %#', (pattern, fault) => {
  expect(compileGlob(pattern).fault).toContain(fault);
});

test('a pattern that would take a backtracking matcher for ever is answered', () => {
  expect(compileGlob(`${'*a'.repeat(60)}b`).test('a'.repeat(128))).toBe(false);
});

test('it agrees with the same pattern as a regular expression', () => {
  const pieces = { a: 'a', b: 'b', '/': '/', '*': '[^/]*', '?': '[^/]', '[a-b]': '[a-b]', '[^a]': '[^a]' };
  const pattern = fc.array(fc.constantFrom(...Object.keys(pieces)), { maxLength: 5 });
  const text = fc.string({ unit: fc.constantFrom(...'abc/'), maxLength: 5 });
  const property = fc.property(pattern, text, (parts, subject) => {
    const regexp = new RegExp(`^${parts.map((part) => pieces[part]).join('')}$`);
    expect(compileGlob(parts.join('')).test(subject)).toBe(regexp.test(subject));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
