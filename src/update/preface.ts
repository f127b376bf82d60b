// What people are told before the changes: what was written where, and what was only planned.
import { codeBlock, escapeMarkdown } from '../findings/markdown.js';
import { objectName } from '../findings/names.js';
import type { Paint, Style } from '../findings/paint.js';
import { counted } from '../system/words.js';
import type { UpdateReport, Write } from './report.js';

export function prefaceOf(
  { writes, changes, images }: UpdateReport,
  { dryRun = false }: { dryRun?: boolean },
): { text: (paint: Paint) => string; markdown: () => string; scope: string } {
  const planned = changes.filter(({ status }) => status === 'planned').length;
  const watched = images.length > 0 ? `${counted(images.length, 'image')} watched` : 'no image is watched by a rule';
  const unwritten =
    planned === changes.length ? 'only planned, nothing was written' : `${planned} of them only planned`;
  const blocks = (line: (text: string) => string, diff: (text: string) => string): string[] =>
    writes.flatMap((write) => [
      ...sentencesOf(write, dryRun).map(line),
      ...(write.diff ? [diff(write.diff.trimEnd())] : []),
    ]);
  return {
    text: (paint) =>
      blocks(
        (line) => paint('bold', line),
        (diff) => painted(diff, paint),
      ).join('\n'),
    markdown: () => blocks(escapeMarkdown, (diff) => codeBlock(diff.replaceAll('\r\n', '\n'), 'diff')).join('\n\n'),
    scope: planned > 0 ? `${unwritten}; ${watched}` : watched,
  };
}

function sentencesOf(write: Write, dryRun: boolean): string[] {
  const { pullRequest: request, files } = write;
  const verb = request && { opened: 'Opened', refreshed: 'Refreshed', unchanged: 'Still open:' }[request.action];
  return [
    ...(request && files.length === 0 ? [] : [summaryOf(write, dryRun)]),
    ...(request ? [`${verb} ${request.url}`] : []),
  ];
}

function summaryOf({ status, repository, branch, commit = '', application, files }: Write, dryRun: boolean): string {
  const what = application ? objectName(application) : counted(files.length, 'file');
  const where = `${repository}${branch ? ` (${branch})` : ''}`;
  switch (status) {
    case 'planned':
      return `Would change ${what}${application ? '' : ` in ${where}`}${dryRun ? '' : '; --push writes it'}:`;
    case 'written':
      return `Edited ${what} in ${repository}. Nothing is committed.`;
    case 'committed':
      return `Committed ${what} as ${commit.slice(0, 8)} in ${where}. Nothing is pushed.`;
    case 'pushed':
    case 'proposed':
      return `Pushed ${what} as ${commit.slice(0, 8)} to ${where}.`;
    case 'patched':
      return `Patched ${what}.`;
  }
}

const STYLES: [RegExp, Style][] = [
  [/^(?:\+\+\+|---) /, 'bold'],
  [/^\+/, 'green'],
  [/^-/, 'red'],
  [/^@/, 'cyan'],
];

function painted(diff: string, paint: Paint): string {
  return diff
    .split(/\r?\n|\r$/)
    .map((line) => paint(STYLES.find(([pattern]) => pattern.test(line))?.[1] ?? 'plain', line))
    .join('\n');
}
