// What the formats for people share: things that repeat are said once, the worst first.
import { groupBy, uniqueBy } from '../system/collections.js';
import { counted } from '../system/words.js';
import { locationName, subjectName } from './names.js';
import type { Change, Finding, Location, Report, Severity, Subject } from './types.js';

const SEVERITIES: Severity[] = ['error', 'unknown', 'warning', 'info'];
const CHANGE_KINDS: Change['kind'][] = ['moved', 'updated', 'added', 'removed'];

export interface Place {
  subject?: Subject;
  location?: Location;
  indirect?: true;
}

export interface Group<Item> {
  first: Item;
  places: Place[];
}

function grouped<Item extends Place>(items: readonly Item[], keyOf: (item: Item) => unknown[]): Group<Item>[] {
  return [...groupBy(items, (item) => JSON.stringify(keyOf(item))).values()].map((members) => ({
    first: members[0],
    places: uniqueBy(
      members.filter(({ subject, location }) => subject ?? location),
      ({ subject, location }) => `${subject && subjectName(subject)} ${location && locationName(location)}`,
    ),
  }));
}

export function bySeverity(a: { severity: Severity }, b: { severity: Severity }): number {
  return SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
}

export function groupFindings(findings: readonly Finding[]): Group<Finding>[] {
  return grouped(findings, ({ severity, code, message, fix }) => [severity, code, message, fix]).sort((a, b) =>
    bySeverity(a.first, b.first),
  );
}

export function groupChanges(changes: readonly Change[]): Group<Change>[] {
  return grouped(changes, ({ kind, from, to }) => [kind, from, to]).sort(
    (a, b) => CHANGE_KINDS.indexOf(a.first.kind) - CHANGE_KINDS.indexOf(b.first.kind),
  );
}

/** A fix as its sentence, and the block of code that follows it. */
export function partsOfFix(fix: string): { sentence: string; code: string[] } {
  const [sentence = '', ...code] = fix.trimEnd().split('\n');
  return { sentence, code };
}

/** `2 errors, 1 warning; 6 changes`. Findings that are printed as one count as one. */
export function tally({ findings, changes }: Report, scope?: string): string {
  const groups = groupFindings(findings);
  const counts = (['error', 'unknown', 'warning'] as const).flatMap((severity) => {
    const { length } = groups.filter(({ first }) => first.severity === severity);
    return length > 0 ? [counted(length, severity)] : [];
  });
  const parts = [
    counts.join(', ') || 'No problems found',
    changes.length > 0 && counted(changes.length, 'change'),
    scope,
  ];
  return parts.filter(Boolean).join('; ');
}
