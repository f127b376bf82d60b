import fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesPathWildcard, matchesWildcard } from '../../../src/patterns/wildcard.js';

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });

test('both matchers agree with regular expressions', () => {
  const property = fc.property(textOf('a', '/', '*', '?', '😀'), textOf('a', 'b', '/', '😀'), (pattern, text) => {
    const fits = (star) =>
      new RegExp(`^${pattern.replaceAll('?', '.').replace(/\*\*?/g, (run) => (run === '*' ? star : '.*'))}$`, 'u').test(
        text,
      );
    expect([matchesWildcard(pattern, text), matchesPathWildcard(pattern, text)]).toEqual([fits('.*'), fits('[^/]*')]);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('a pattern that would make a regular expression backtrack gets its answer', () => {
  expect(matchesWildcard(`${'*a'.repeat(100)}b`, 'a'.repeat(1000))).toBe(false);
});
