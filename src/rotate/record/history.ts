import { at, listAt, numberAt, stringAt } from '../../system/shape.js';
import { CLEAR, NEAR_TIE } from '../estimate.js';
import type { Digests } from './key.js';

/** The digest of a key that is not there. */
export const ABSENT = '';

/** Times are milliseconds since 1970. */
export interface Version {
  digest: string;
  /** When the controller first saw it. */
  seen: number;
  /** When it was probably written. Set only if the controller did not watch that happen. */
  guess?: number;
}

/** What the controller has seen of one source. */
export interface History {
  /** Nothing is known of the time before. */
  since: number;
  /** When the values of that time were probably written. */
  guess?: number;
  /** The source has been missing since then; `keys` end with its last values. */
  missing?: number;
  /** Oldest version first. */
  keys: [name: string, versions: Version[]][];
}

export interface Proof {
  verdict: 'fresh' | 'stale' | 'unknown';
  /** False if it rests on the guessed time of a change that the controller did not watch. */
  proven: boolean;
  /** When the value last changed, if that was after the record began. */
  changedAt?: number;
}

const VERSIONS_KEPT = 4;
const REMOVED_KEYS_KEPT = 16;

/** `namespace` is that of the readers, which Wave's annotations allow to differ from the source's. */
export function historyId(namespace: string, source: { kind: string; namespace?: string; name: string }): string {
  const foreign = source.namespace && source.namespace !== namespace ? `${source.namespace}/` : '';
  return `${namespace}/${source.kind}/${foreign}${source.name}`;
}

export function isHistory(value: unknown): value is History {
  const isVersion = (version: unknown): boolean =>
    stringAt(version, 'digest') !== undefined && numberAt(version, 'seen') !== undefined;
  const isKey = (key: unknown): boolean =>
    stringAt(key, 0) !== undefined && listAt(key, 1).length > 0 && listAt(key, 1).every(isVersion);
  return (
    numberAt(value, 'since') !== undefined && Array.isArray(at(value, 'keys')) && listAt(value, 'keys').every(isKey)
  );
}

/** The guesses are when the last value, and each, was probably written. Later edits move a source's timestamps, but not these. */
export function beginHistory(
  digests: Digests | undefined,
  seen: number,
  guess?: number,
  guessFor?: (key: string) => number,
): History {
  if (!digests) return { since: seen, missing: seen, keys: [] };
  return {
    since: seen,
    guess,
    keys: [...digests].map(([name, digest]) => [name, [{ digest, seen, guess: guessFor?.(name) }]]),
  };
}

/** The values that the source held when it was last there. */
export function lastDigests({ keys }: History): Digests {
  const pairs = keys.map(([name, versions]) => [name, versions.at(-1)?.digest ?? ABSENT] as const);
  return new Map(pairs.filter(([, digest]) => digest !== ABSENT));
}

export function differingKeys(one: Digests, other: Digests): string[] {
  return [...new Set([...one.keys(), ...other.keys()])].filter((name) => one.get(name) !== other.get(name));
}

/** Whether the history ends with these values. Undefined is a missing source. */
export function endsWith(history: History, digests: Digests | undefined): boolean {
  if (!digests || history.missing !== undefined) return !digests && history.missing !== undefined;
  return differingKeys(lastDigests(history), digests).length === 0;
}

export function extendHistory(history: History, digests: Digests | undefined, when: Omit<Version, 'digest'>): History {
  if (!digests) return { ...history, missing: history.missing ?? when.seen };
  const known = new Map(history.keys);
  const keys = [...new Set([...known.keys(), ...digests.keys()])].map((name): History['keys'][number] => {
    let versions = known.get(name) ?? [{ digest: ABSENT, seen: history.since }];
    if (history.missing !== undefined) versions = appended(versions, { digest: ABSENT, seen: history.missing });
    return [name, appended(versions, { digest: digests.get(name) ?? ABSENT, ...when })];
  });
  const removedAt = ([, versions]: History['keys'][number]): number => versions.at(-1)?.seen ?? 0;
  const forgotten = keys
    .filter(([name]) => !digests.has(name))
    .sort((one, other) => removedAt(other) - removedAt(one))
    .slice(REMOVED_KEYS_KEPT);
  const since = Math.max(history.since, ...forgotten.slice(0, 1).map(removedAt));
  return {
    since,
    guess: since === history.since ? history.guess : undefined,
    keys: keys.filter((key) => !forgotten.includes(key)),
  };
}

function appended(versions: Version[], version: Version): Version[] {
  return versions.at(-1)?.digest === version.digest ? versions : [...versions, version].slice(-VERSIONS_KEPT);
}

/** Whether a read of one key, or of all, got today's value. Undefined if the history does not reach back that far. */
export function judgeRead(history: History, key: string | undefined, readAt: number): Proof | undefined {
  const timelines = history.keys.filter(([name]) => key === undefined || name === key).map(([, versions]) => versions);
  // Keys that the history does not list have been absent since it began.
  if (key === undefined || timelines.length === 0)
    timelines.push([{ digest: ABSENT, seen: history.since, guess: history.guess }]);
  const proofs = timelines.map((versions) => judgeVersions(versions, readAt, history.since));
  const stale = proofs.filter((proof) => proof?.verdict === 'stale');
  if (stale.length > 0) return stale.find((proof) => proof?.proven) ?? stale[0];
  if (!proofs.every((proof) => proof !== undefined)) return undefined;
  const changes = proofs.flatMap(({ changedAt }) => changedAt ?? []);
  return {
    verdict: proofs.every(({ verdict }) => verdict === 'fresh') ? 'fresh' : 'unknown',
    proven: proofs.every(({ proven }) => proven),
    changedAt: changes.length > 0 ? Math.max(...changes) : undefined,
  };
}

function judgeVersions(versions: Version[], readAt: number, since: number): Proof | undefined {
  const [first, current] = [versions[0], versions.at(-1)];
  if (!first || !current) return undefined;
  const start = (version: Version | undefined): number => (version ? (version.guess ?? version.seen) : Infinity);
  const candidates = versions.filter(
    (version, index) =>
      (index === 0 || start(version) <= readAt + NEAR_TIE) && start(versions[index + 1]) >= readAt - NEAR_TIE,
  );
  const matching = candidates.filter(({ digest }) => digest === current.digest).length;
  if (matching === candidates.length && readAt - NEAR_TIE < start(first)) {
    // The read is older than the record, which has kept what the timestamps said of the key when it began.
    const wasStale = first.digest !== ABSENT && first.seen === since && (first.guess ?? 0) > readAt + CLEAR;
    return wasStale ? { verdict: 'stale', proven: false, changedAt: first.guess } : undefined;
  }

  const verdict = matching === 0 ? 'stale' : matching === candidates.length ? 'fresh' : 'unknown';
  // A change that was not watched came at some time between the sighting before it and its own.
  const inGap = versions.some(
    ({ guess, seen }, index) =>
      guess !== undefined &&
      (index > 0 || matching > 0) &&
      readAt - NEAR_TIE <= seen &&
      readAt + NEAR_TIE >= (versions[index - 1]?.seen ?? 0),
  );
  const inDropped = first.seen > since && readAt - NEAR_TIE < first.seen;
  return {
    verdict,
    proven: verdict !== 'unknown' && !inGap && !inDropped,
    changedAt: current === first ? undefined : start(current),
  };
}
