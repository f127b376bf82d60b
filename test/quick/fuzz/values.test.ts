import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatValuePath, parseValuePath } from '../../../src/argocd/helm/value-path.js';
import { parseRepositoryUrl, sameRepository } from '../../../src/git/url.js';
import { parseRange } from '../../../src/image/range.js';
import {
  formatReference,
  InvalidReferenceError,
  parseReference,
  spellReference,
} from '../../../src/image/reference.js';
import { compareVersions, parseVersion } from '../../../src/image/version.js';
import { parseChallenge } from '../../../src/registry/challenge.js';
import { isOpen, parseWindows } from '../../../src/rotate/controller/window.js';
import { formatDuration, parseDuration } from '../../../src/system/duration.js';
import { InputError } from '../../../src/system/errors.js';
import { fuzz, mutated, unlessRefused } from '../../support/fuzz.js';
import { durations, ranges, references, VERSIONS, versions } from '../../support/fuzz-inputs.js';

test('a reference keeps its spelling, and its normal form is stable', () =>
  fuzz(references, (text) => {
    const image = unlessRefused(InvalidReferenceError, () => parseReference(text));
    if (!image) return false;
    expect(spellReference(image)).toBe(text);
    const normal = formatReference(image);
    expect(parseReference(normal)).toMatchObject({ registry: image.registry, path: image.path });
    expect(formatReference(parseReference(normal))).toBe(normal);
    return true;
  }));

test('versions are in a total order', () =>
  fuzz(fc.tuple(versions, versions, versions, versions), (texts) => {
    const sorted = texts.flatMap((text) => parseVersion(text) ?? []).sort(compareVersions);
    for (const [index, low] of sorted.entries()) {
      for (const high of sorted.slice(index)) {
        expect(compareVersions(low, high)).toBeLessThanOrEqual(0);
        expect(compareVersions(low, high) + compareVersions(high, low)).toBe(0);
      }
    }
    return sorted.length > 1;
  }));

test('a range has a fault or an answer, and "||" joins two', () => {
  const admitted = (range) => VERSIONS.map((text) => range.admits(parseVersion(text)));
  return fuzz(ranges, (text) => {
    const range = parseRange(text);
    if ('fault' in range || text.length > 1000) return false;
    const other = admitted(parseRange('^1.2'));
    expect(admitted(parseRange(`${text} || ^1.2`))).toEqual(admitted(range).map((yes, index) => yes || other[index]));
    return true;
  });
});

test('a duration is a finite time that can be shown', () =>
  fuzz(durations, (text) => {
    const milliseconds = parseDuration(text);
    if (milliseconds === undefined) return false;
    expect(parseDuration(formatDuration(milliseconds))).toBeLessThanOrEqual(Math.ceil(milliseconds));
    expect(new Date(milliseconds).getTime()).not.toBeNaN();
    return true;
  }));

test('restart windows have a fault, or each opens at some minute of a week', () => {
  const seeds = ['02:00-03:00', 'Mon-Fri 22:00-04:00 Asia/Tokyo', 'sat,sun 0:00-24:00; fri-mon 9:15-9:16 UTC'];
  return fuzz(mutated(seeds, ['; ', 'tue', '24:00', '0', '2', ' '], { longestRepeat: 300 }), (text) => {
    const windows = parseWindows(text);
    if ('fault' in windows) return false;
    const sunday = Date.UTC(2024, 0, 7);
    for (const { days, from, to } of windows.slice(0, 3)) {
      const opening = sunday + (days[0] * 24 * 60 + from) * 60_000;
      const isOpenAt = (time) => isOpen([{ days: days.slice(0, 1), from, to }], time);
      expect([isOpenAt(opening - 1), isOpenAt(opening)]).toEqual([false, true]);
    }
    return true;
  });
});

test("a Helm value's path is written as it is read", () =>
  fuzz(mutated(['image.tag', 'a[0].b', 'a\\.b.c[1][2]', '[0]'], ['[', ']', '\\', '.', '[3]']), (text) => {
    const path = parseValuePath(text);
    expect(parseValuePath(formatValuePath(path))).toEqual(path);
    return formatValuePath(path) === text;
  }));

test("a repository's URL names the same repository without its login, and is never an option", () => {
  const urls = ['https://ada:pw@git.example/a/b.git', 'git@git.example:a/b', 'ssh://git@[::1]:22/a', 'git://h/a/'];
  return fuzz(mutated(urls, ['@', '://', '..', '%2e', '-o', 'ext::', '.git']), (text) => {
    const url = unlessRefused(InputError, () => parseRepositoryUrl(text));
    if (!url) return false;
    const again = parseRepositoryUrl(url.text);
    expect([again.host, again.login, url.text.startsWith('-')]).toEqual([url.host, undefined, false]);
    expect(sameRepository(text, url.text)).toBe(true);
    return true;
  });
});

test("a registry's bearer challenge has a realm", () => {
  const headers = ['Bearer realm="https://a/t",service="a",scope="x:y"', 'Basic realm="a\\"b", Bearer realm=x'];
  return fuzz(mutated(headers, ['="', 'realm=', 'Bearer ']), (header) => {
    const challenge = parseChallenge(header);
    if (challenge?.scheme === 'bearer') expect(challenge.realm).not.toBe('');
    return challenge;
  });
});
