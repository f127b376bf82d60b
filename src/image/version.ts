// Versions as Masterminds/semver 3.4 reads them, which Argo CD Image Updater, Flux and Helm share. npm's `semver`
// refuses `1.2` and `2024.01.05`, and its ranges differ, so it cannot stand in.

export interface Version {
  major: bigint;
  minor: bigint;
  patch: bigint;
  /** The identifiers after "-". Empty for a release. */
  prerelease: readonly string[];
}

const LARGEST = 2n ** 64n - 1n;
export const IDENTIFIERS = '[0-9A-Za-z-]+(?:\\.[0-9A-Za-z-]+)*';
const VERSION = new RegExp(`^v?(\\d+)(?:\\.(\\d+))?(?:\\.(\\d+))?(?:-(${IDENTIFIERS}))?(?:\\+${IDENTIFIERS})?$`);

/** One to three numbers, with an optional `v`, prerelease and metadata. Undefined for any other text. */
export function parseVersion(text: string): Version | undefined {
  const match = VERSION.exec(text);
  if (!match) return undefined;
  const [major, minor, patch] = [BigInt(match[1] ?? 0), BigInt(match[2] ?? 0), BigInt(match[3] ?? 0)];
  const prerelease = match[4]?.split('.') ?? [];
  if (major > LARGEST || minor > LARGEST || patch > LARGEST) return undefined;
  return prerelease.some((part) => /^0\d+$/.test(part)) ? undefined : { major, minor, patch, prerelease };
}

export function compareValues<Value extends string | number | bigint>(a: Value, b: Value): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Orders by the three numbers alone. */
export function compareNumbers(a: Version, b: Version): number {
  return compareValues(a.major, b.major) || compareValues(a.minor, b.minor) || compareValues(a.patch, b.patch);
}

export function compareVersions(a: Version, b: Version): number {
  return compareNumbers(a, b) || comparePrereleases(a.prerelease, b.prerelease);
}

export function comparePrereleases(a: readonly string[], b: readonly string[]): number {
  if (a.length === 0 || b.length === 0) return Math.sign(b.length - a.length);
  for (const [index, left] of a.entries()) {
    const right = b[index];
    const order = right === undefined ? 1 : compareIdentifiers(left, right);
    if (order !== 0) return order;
  }
  return a.length < b.length ? -1 : 0;
}

function compareIdentifiers(a: string, b: string): number {
  const [left, right] = [numberIn(a), numberIn(b)];
  if (left === undefined) return right === undefined ? compareValues(a, b) : 1;
  return right === undefined ? -1 : compareValues(left, right);
}

function numberIn(identifier: string): bigint | undefined {
  return /^\d+$/.test(identifier) && BigInt(identifier) <= LARGEST ? BigInt(identifier) : undefined;
}
