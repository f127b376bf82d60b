// `validate.pattern`: an overlay that the object must fit, with anchors in its keys.
import { matchesWildcard } from '../../patterns/wildcard.js';
import { at, type Fields, isFields, type Path } from '../../system/shape.js';
import { fitsScalar } from './scalar.js';

export interface Mismatch {
  /** Where in the pattern. */
  path: Path;
  pattern: unknown;
  value: unknown;
}

/** `unmet` is a condition anchor that does not hold here; `skip` is what that comes to for the level above. */
type Result = 'fits' | 'unmet' | 'skip' | Mismatch;

const ANCHOR = /^([<=X^]?)\((.+)\)$/;

export function matchPattern(value: unknown, pattern: unknown): 'fits' | 'skip' | Mismatch {
  const result = compare(value, pattern, []);
  return result === 'unmet' ? 'skip' : result;
}

/** Whether a pattern's verdict can depend on an image. `(image): "*"` only picks every container. */
export function readsImages(pattern: unknown): boolean {
  if (typeof pattern === 'string') return pattern.includes('{{') && /\bimages?\b/.test(pattern);
  if (typeof pattern !== 'object' || pattern === null) return false;
  return Object.entries(pattern).some(([key, item]) =>
    isImageKey(key) ? item !== '*' && item !== '?*' : readsImages(item),
  );
}

export function isImageKey(key: unknown): boolean {
  return typeof key === 'string' && /^(?:[<=X^+]?\()?(?:image|imageName|\w+Image)\)?$/.test(key);
}

function compare(value: unknown, pattern: unknown, path: Path): Result {
  const mismatch = { path, pattern, value };
  if (isFields(pattern)) return isFields(value) ? compareMap(value, pattern, path) : mismatch;
  if (!Array.isArray(pattern)) return [value].flat().every((item) => fitsScalar(item, pattern)) ? 'fits' : mismatch;
  if (!Array.isArray(value) || pattern.length === 0) return mismatch;
  const results = value.map((item) => compare(item, pattern[0], [...path, 0]));
  return results.find(isMismatch) ?? (results.length > 0 && !results.includes('fits') ? 'skip' : 'fits');
}

function compareMap(value: Fields, pattern: Fields, path: Path): Result {
  const keys = Object.keys(pattern).sort();
  const compareKey = (key: string): Result => compareEntry(value, key, pattern[key], [...path, key]);
  const anchored = keys.filter((key) => ANCHOR.test(key)).map(compareKey);
  const decisive = anchored.find((result) => result === 'unmet' || isMismatch(result));
  if (decisive) return isMismatch(decisive) ? decisive : 'skip';
  if (anchored.length > 0 && !anchored.includes('fits')) return 'skip';

  // Keys with anchors beneath them go first, so that a condition anywhere can skip the rule.
  const plain = keys.filter((key) => !ANCHOR.test(key));
  const first = plain.filter((key) => hasAnchors(pattern[key])).reverse();
  const ordered = [...first, ...plain.filter((key) => !first.includes(key))];
  return ordered.map(compareKey).find((result) => result !== 'fits') ?? 'fits';
}

function compareEntry(parent: Fields, key: string, pattern: unknown, path: Path): Result {
  const [, anchor, written = key] = ANCHOR.exec(key) ?? [];
  // Only the keys of labels and annotations take wildcards.
  const wild = /labels|annotations/.test(String(path.at(-2)));
  const name = (wild && Object.keys(parent).find((own) => matchesWildcard(written, own))) || written;
  const value = at(parent, name);
  const mismatch = { path, pattern, value };
  if (anchor === undefined) {
    if (pattern === '*') return value === undefined || value === null ? mismatch : 'fits';
    return compare(value, pattern, path);
  }
  if (value === undefined) return anchor === '' ? 'unmet' : 'fits';
  if (anchor === 'X') return mismatch;
  if (anchor === '=') return compare(value, pattern, path);
  if (anchor !== '^') return compare(value, pattern, path) === 'fits' ? 'fits' : 'unmet';
  const exists = (wanted: unknown): boolean =>
    Array.isArray(value) && value.some((item) => compare(item, wanted, path) === 'fits');
  return Array.isArray(pattern) && pattern.every(exists) ? 'fits' : mismatch;
}

function hasAnchors(pattern: unknown): boolean {
  if (typeof pattern !== 'object' || pattern === null) return false;
  return Object.entries(pattern).some(([key, item]) => ANCHOR.test(key) || hasAnchors(item));
}

function isMismatch(result: Result): result is Mismatch {
  return typeof result !== 'string';
}
