import { expect, test } from 'vitest';
import { matchesGlob } from '../../../src/argocd/globs.js';
import { compileGlob } from '../../../src/patterns/glob.js';
import { compileTemplate } from '../../../src/patterns/go-template.js';
import { compileRegexp } from '../../../src/patterns/regexp.js';
import { matchesPathWildcard, matchesWildcard } from '../../../src/patterns/wildcard.js';
import { InputError } from '../../../src/system/errors.js';
import { fuzz, mutated, unlessRefused } from '../../support/fuzz.js';
import { globsAndNames, templates } from '../../support/fuzz-inputs.js';
import { DATA } from '../../support/go-templates.js';

const literal = (character) => `\\x{${character.codePointAt(0).toString(16)}}`;

/** The same question, put to RE2. */
function byRegexp(pattern, name, wildcards) {
  const body = pattern.replace(/\*\*|./gsu, (step) => wildcards[step] ?? literal(step));
  return compileRegexp(`(?s)^${body}$`).test?.(name);
}

test('wildcards agree with RE2', () =>
  fuzz(globsAndNames, ([pattern, name]) => {
    const [flat, path] = [matchesWildcard(pattern, name), matchesPathWildcard(pattern, name)];
    expect(byRegexp(pattern, name, { '**': '.*', '*': '.*', '?': '.' }) ?? flat).toBe(flat);
    expect(byRegexp(pattern, name, { '**': '.*', '*': '[^/]*', '?': '.' }) ?? path).toBe(path);
    return flat;
  }));

test('a glob of Go agrees with the one of Argo CD on the syntax that they share', () =>
  fuzz(globsAndNames, ([pattern, name]) => {
    if (pattern.length > 800) return false;
    const matches = compileGlob(pattern).test?.(name) ?? false;
    const inUrl = matchesGlob(pattern, name, 'url');
    if (!/\*\*|[[{}\\]/.test(pattern)) expect(inUrl).toBe(matches);
    if (inUrl) expect(matchesGlob(pattern, name, 'flat')).toBe(true);
    return matches;
  }));

test('in each dialect, a name with its characters escaped matches only itself', () =>
  fuzz(globsAndNames, ([text, other]) => {
    if (text.length > 400) return false;
    const pattern = text.replace(/[*?[\]{},\\]/g, '\\$&');
    const answers = (name) => [
      compileGlob(pattern).test(name),
      ...['flat', 'url', 'path', 'git'].map((dialect) => matchesGlob(pattern, name, dialect)),
    ];
    expect([answers(text), answers(other)]).toEqual([Array(5).fill(true), Array(5).fill(text === other)]);
    return pattern !== text;
  }));

test('a regular expression has a fault, or compiles to a program of bounded size', () => {
  const seeds = ['^v?(?P<n>[0-9]+)\\.\\d{1,3}$', '(a|[b)]c){30}', '(?i)\\Q(x\\E{9}[[:alpha:]]{2,}', '(a{30}\\){30})'];
  return fuzz(
    mutated(seeds, ['{1000}', '{30}', '{0,99}', '(', ')', '(?:', '\\Q', '\\E'], { longestRepeat: 60 }),
    (text) => {
      const compiled = compileRegexp(text);
      if ('fault' in compiled) return false;
      expect(compiled.programSize()).toBeLessThan(4 * 4096);
      return true;
    },
  );
});

test('a template gives a bounded text or an InputError, the same each time, and leaves its data alone', () => {
  const data = structuredClone(DATA);
  return fuzz(templates, (text) => {
    const template = unlessRefused(InputError, () => compileTemplate(text));
    const [first, second] = [1, 2].map(() => unlessRefused(InputError, () => template?.render(data)));
    expect([second, data]).toEqual([first, DATA]);
    if (first === undefined) return false;
    expect(first.length).toBeLessThanOrEqual(2 ** 20);
    // What JavaScript prints for a value that Go does not have.
    expect(first).not.toMatch(/undefined|\[object |native code|NaN|Infinity/);
    return true;
  });
});
