import { groupBy } from '../system/collections.js';
import { type Group, groupChanges, groupFindings, partsOfFix, type Place, tally } from './groups.js';
import { objectName } from './names.js';
import type { Paint, Style } from './paint.js';
import type { Change, Finding, Report, Severity } from './types.js';

const COLOURS: Record<Severity, Style> = { error: 'red', unknown: 'magenta', warning: 'yellow', info: 'cyan' };
const MOST_PLACES = 10;

export function reportText(report: Report, paint: Paint, scope?: string): string {
  const changes = groupChanges(report.changes).map((group) => changeText(group, paint));
  const findings = groupFindings(report.findings);
  const worst = findings[0]?.first.severity ?? 'info';
  const closing = paint(worst === 'info' ? 'green' : COLOURS[worst], `${tally(report, scope)}.`);
  return [changes.join('\n'), ...findings.map((group) => findingText(group, paint)), closing]
    .filter(Boolean)
    .join('\n\n');
}

function changeText({ first, places }: Group<Change>, paint: Paint): string {
  const images = [first.from, first.to].filter(Boolean).join(' → ');
  const content = first.sameContent === undefined ? '' : ` (${first.sameContent ? 'same' : 'different'} content)`;
  const heading = `${paint(first.kind === 'moved' ? 'yellow' : 'bold', first.kind.padEnd(7))} ${paint('plain', images + content)}`;
  return [heading, ...placeLines(places, paint)].join('\n');
}

function findingText({ first, places }: Group<Finding>, paint: Paint): string {
  const lines = [`${paint(COLOURS[first.severity], first.severity)} ${paint('bold', first.code)}`];
  lines.push(...first.message.split('\n').map((line) => `  ${paint('plain', line)}`), ...placeLines(places, paint));
  if (first.fix) {
    const { sentence, code } = partsOfFix(first.fix);
    lines.push(
      `  ${paint('green', 'fix:')} ${paint('plain', sentence)}`,
      ...code.map((line) => `    ${paint('plain', line)}`),
    );
  }
  return lines.join('\n');
}

/** A line for each object: `Deployment cache (redis, sentinel)  cache.yaml:21,40`. */
function placeLines(places: readonly Place[], paint: Paint): string[] {
  const objects = groupBy(places, ({ subject, location }) => `${subject && objectName(subject)} ${location?.file}`);
  const lines = [...objects.values()].map((members) => {
    const [{ subject, location }] = members;
    const parts = members.map(({ subject, indirect }) =>
      [subject?.container, indirect && 'indirect'].filter(Boolean).join(': '),
    );
    const containers = [...new Set(parts)].filter(Boolean).join(', ');
    const numbers = [...new Set(members.map((member) => member.location?.line))].filter(Boolean).join(',');
    const name = subject && paint('plain', objectName(subject) + (containers && ` (${containers})`));
    const where = location && paint('dim', location.file + (numbers && `:${numbers}`));
    return `    ${[name, where].filter(Boolean).join('  ')}`;
  });
  if (lines.length <= MOST_PLACES + 1) return lines;
  return [
    ...lines.slice(0, MOST_PLACES),
    paint('dim', `    and ${lines.length - MOST_PLACES} more (--output json lists all)`),
  ];
}
