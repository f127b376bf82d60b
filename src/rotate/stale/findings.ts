import { objectName } from '../../findings/names.js';
import type { Finding, Subject } from '../../findings/types.js';
import { groupBy, uniqueBy } from '../../system/collections.js';
import { listed } from '../../system/words.js';
import type { Reading } from './judge.js';
import { addressId, type SourceAddress } from './sources.js';

export interface StaleFinding extends Finding {
  source: SourceAddress;
  keys: string[];
  basis?: Reading['basis'];
  /** When the value changed; for a split, when the first container started on the new one. */
  since?: string;
  /** The sides of a split. */
  sides?: { old: Subject[]; new: Subject[] };
}

type Readings = readonly [Reading, ...Reading[]];

const BASES = { proven: "Proven by the controller's record.", estimated: 'Estimated from timestamps.' };
const WAYS: Record<Reading['how'], string> = {
  env: 'A variable is set only when its container starts.',
  envFrom: 'A variable is set only when its container starts.',
  subPath: 'A file that is mounted by subPath never changes.',
  volume: 'The mounted file follows, but the process may not read it again.',
};

export function staleFindings(readings: readonly Reading[]): StaleFinding[] {
  const doubtful = readings.filter(({ verdict }) => verdict !== 'fresh');
  const alike = groupBy(doubtful, ({ subject, source, verdict, basis, changedAt, doubt, gone, how }) =>
    JSON.stringify([subject, source, verdict, basis, changedAt, doubt, gone, verdict === 'stale' && WAYS[how]]),
  );
  return [...splits(readings), ...[...alike.values()].map(findingOf)];
}

export function rotateCommand({ kind, namespace, name }: Subject): string {
  return `lockstep rotate ${kind.toLowerCase()}/${name} -n ${namespace}`;
}

/** `2031-05-04T10:00:00Z`. */
export function timeText(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

function keysIn(readings: readonly Reading[]): string[] {
  return [...new Set(readings.flatMap(({ key }) => key ?? []))];
}

/** `key auth of Secret shop/cache-auth`. */
export function valueName(source: SourceAddress, keys: readonly string[]): string {
  return `${keys.length === 0 ? '' : `${keys.length === 1 ? 'key' : 'keys'} ${listed(keys, 5)} of `}${objectName(source)}`;
}

function findingOf(readings: Readings): StaleFinding {
  const [{ subject, source, verdict, basis, changedAt, doubt, gone, how, init }] = readings;
  const keys = keysIn(readings);
  const value = valueName(source, keys);
  const since = changedAt === undefined ? undefined : timeText(changedAt);
  const common = { subject, source, keys, basis, since };
  if (verdict === 'unknown') {
    const message = `It is not known whether it runs on the current value of ${value}: ${doubt}.`;
    const fix = `To be sure, restart such readers too:\n${rotateCommand(source)} --include-unknown`;
    return { code: 'staleness-unknown', severity: 'unknown', message, fix, ...common };
  }
  const stale = { code: 'stale-value', severity: 'warning' } as const;
  if (gone) {
    const message = `It runs on ${value}, and that ${gone === 'key' ? 'key' : source.kind} no longer exists. It could not start again.`;
    return { ...stale, message, fix: 'Restore it before anything restarts.', ...common };
  }
  const way = init ? 'An init container runs only once in each pod.' : WAYS[how];
  const message = `It runs on an older value of ${value}${since ? `, which changed at ${since}` : ''}. ${way} ${BASES[basis ?? 'estimated']}`;
  return { ...stale, message, fix: `Restart the stale readers in order:\n${rotateCommand(source)}`, ...common };
}

function splits(readings: readonly Reading[]): StaleFinding[] {
  const clear = readings.filter(({ verdict, key, gone }) => verdict !== 'unknown' && key !== undefined && !gone);
  const divided = [...groupBy(clear, ({ source, key }) => `${addressId(source)}/${key}`).values()].filter(
    (group) => new Set(group.map(({ verdict }) => verdict)).size > 1,
  );
  // Keys with the same sides make one finding.
  const alike = groupBy(divided, (group) =>
    JSON.stringify([group[0].source, side(group, 'stale'), side(group, 'fresh')]),
  );
  return [...alike.values()].map(([first, ...others]) => splitOf([...first, ...others.flat()]));
}

function side(readings: readonly Reading[], verdict: Reading['verdict']): Subject[] {
  const subjects = readings.filter((reading) => reading.verdict === verdict).map(({ subject }) => subject);
  return uniqueBy(subjects, (subject) => JSON.stringify(subject));
}

function splitOf(readings: Readings): StaleFinding {
  const [{ source }] = readings;
  const keys = keysIn(readings);
  const sides = { old: side(readings, 'stale'), new: side(readings, 'fresh') };
  const names = (subjects: Subject[]): string =>
    listed(
      subjects.map(({ kind, name, container }) => `${kind} ${name} (${container})`),
      8,
    );
  const starts = readings.flatMap(({ verdict, readAt, changedAt = 0 }) =>
    verdict === 'fresh' && readAt ? Math.max(readAt, changedAt) : [],
  );
  const since = starts.length === 0 ? undefined : timeText(starts.reduce((a, b) => Math.min(a, b)));
  const basis = readings.every((reading) => reading.basis === 'proven') ? 'proven' : 'estimated';
  const message = [
    `The readers of ${valueName(source, keys)} ${since ? `have disagreed since ${since}` : 'disagree'}. ${BASES[basis]}`,
    `On an older value: ${names(sides.old)}`,
    `On the current value: ${names(sides.new)}`,
  ].join('\n');
  const fix = `Restart the stale readers in order:\n${rotateCommand(source)}`;
  const related = uniqueBy([...sides.old, ...sides.new], (subject) => JSON.stringify(subject));
  return {
    code: 'value-split',
    severity: 'error',
    message,
    fix,
    subject: source,
    related,
    source,
    keys,
    basis,
    since,
    sides,
  };
}
