import { comparePrereleases, compareVersions, IDENTIFIERS, parseVersion, type Version } from './version.js';

/** A constraint in the dialect of Masterminds/semver 3.4. */
export interface VersionRange {
  admits(version: Version): boolean;
  /** Whether it names a prerelease anywhere, which lets prereleases in. */
  namesPrerelease: boolean;
}

/** The version in one comparison. `open` is its first number that is a wildcard or left out; those count as 0. */
interface Bound extends Version {
  open?: 'major' | 'minor' | 'patch';
}
type Test = (version: Version, bound: Bound) => boolean;
interface Comparison {
  test: Test;
  bound: Bound;
}

const MAX_LENGTH = 1024;
const NUMBER = '[0-9xX*]+';
const LOOSE = `v?${NUMBER}(?:\\.${NUMBER}){0,2}(?:-${IDENTIFIERS})?(?:\\+${IDENTIFIERS})?`;
const HYPHEN_RANGE = new RegExp(`\\s*(${LOOSE})\\s+-\\s+(${LOOSE})\\s*`, 'g');
const COMPARISON = new RegExp(`(!=|>=|=>|<=|=<|~>|[=><~^]|)\\s*(${LOOSE})(?:$|\\s*,\\s*(?!$)|\\s+)`, 'gy');

const atLeast: Test = (version, bound) => compareVersions(version, bound) >= 0;

const tilde: Test = (version, bound) => {
  if (!atLeast(version, bound)) return false;
  const zero = bound.major === 0n && bound.minor === 0n && bound.patch === 0n;
  if (bound.open === 'major' || (zero && !bound.open)) return true;
  return version.major === bound.major && (bound.open === 'minor' || version.minor === bound.minor);
};

const caret: Test = (version, bound) => {
  if (!atLeast(version, bound) || version.major !== bound.major) return false;
  if (bound.major > 0n || bound.open === 'minor') return true;
  return version.minor === bound.minor && (bound.minor > 0n || bound.open === 'patch' || version.patch === bound.patch);
};

const equal: Test = (version, bound) => (bound.open ? tilde(version, bound) : compareVersions(version, bound) === 0);

const unequal: Test = (version, bound) => {
  if (bound.open === 'minor') return version.major !== bound.major;
  if (bound.open !== 'patch') return compareVersions(version, bound) !== 0;
  const sameLine = version.major === bound.major && version.minor === bound.minor;
  return !sameLine || comparePrereleases(version.prerelease, bound.prerelease) !== 0;
};

const pastLine: Test = (version, bound) =>
  version.major === bound.major ? bound.open !== 'minor' && version.minor > bound.minor : version.major > bound.major;

const above: Test = (version, bound) =>
  bound.open === 'minor' || bound.open === 'patch' ? pastLine(version, bound) : compareVersions(version, bound) > 0;

const atMost: Test = (version, bound) =>
  bound.open ? !pastLine(version, bound) : compareVersions(version, bound) <= 0;

const TESTS: Record<string, Test> = {
  '': equal,
  '=': equal,
  '!=': unequal,
  '>': above,
  '<': (version, bound) => !atLeast(version, bound),
  '>=': atLeast,
  '=>': atLeast,
  '<=': atMost,
  '=<': atMost,
  '~': tilde,
  '~>': tilde,
  '^': caret,
};

/** The range, or why the text is not one. */
export function parseRange(text: string): VersionRange | { fault: string } {
  if (text.length > MAX_LENGTH) return { fault: `it is longer than ${MAX_LENGTH} characters` };
  const alternatives: { comparisons: Comparison[]; prereleases: boolean }[] = [];
  for (const part of text.replace(HYPHEN_RANGE, '>= $1, <= $2 ').split('||')) {
    const comparisons = readComparisons(part.trim());
    if (typeof comparisons === 'string') return { fault: comparisons };
    alternatives.push({ comparisons, prereleases: comparisons.some(({ bound }) => bound.prerelease.length > 0) });
  }
  return {
    namesPrerelease: alternatives.some(({ prereleases }) => prereleases),
    admits: (version) =>
      alternatives.some(
        ({ comparisons, prereleases }) =>
          (prereleases || version.prerelease.length === 0) &&
          comparisons.every(({ test, bound }) => test(version, bound)),
      ),
  };
}

function readComparisons(text: string): Comparison[] | string {
  if (text === '') return 'it, or one side of a "||", is empty';
  const comparisons: Comparison[] = [];
  let end = 0;
  for (const [whole, operator = '', version = ''] of text.matchAll(COMPARISON)) {
    const [test, bound] = [TESTS[operator], readBound(version)];
    if (!test || !bound) break;
    comparisons.push({ test, bound });
    end += whole.length;
  }
  return end === text.length ? comparisons : `${JSON.stringify(text.slice(end))} is not a version or a comparison`;
}

function readBound(text: string): Bound | undefined {
  const [, digits = '', prerelease = ''] = /^v?([^-+]+)(-[^+]*)?/.exec(text) ?? [];
  const numbers = digits.split('.');
  const wildcard = numbers.findIndex((number) => /^[xX*]$/.test(number));
  const given = wildcard < 0 ? numbers : numbers.slice(0, wildcard);
  const version = parseVersion((given.join('.') || '0') + prerelease);
  return version && { ...version, open: (['major', 'minor', 'patch'] as const)[given.length] };
}
