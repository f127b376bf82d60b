import { printable } from '../system/words.js';
import { type Group, groupChanges, groupFindings, partsOfFix, type Place, tally } from './groups.js';
import { locationName, subjectName } from './names.js';
import type { Change, Finding, Report } from './types.js';

const MOST_PLACES = 20;
// GitHub refuses a comment of more than 65,536 characters.
const LONGEST_SECTION = 20_000;

/** A pull-request comment. Its "Breaking changes" section stands alone, for release notes. */
export function reportMarkdown(report: Report, preface?: string, scope?: string): string {
  const changes = groupChanges(report.changes);
  const findings = groupFindings(report.findings);
  const moves = findings.filter(({ first }) => first.code === 'registry-moved');
  return [
    `## Lockstep: ${escapeMarkdown(tally(report, scope))}`,
    ...(preface ? [preface] : []),
    ...section('Findings', findings.filter(({ first }) => first.code !== 'registry-moved').map(findingMarkdown)),
    ...section('Breaking changes', moves.map(findingMarkdown)),
    ...(changes.length > 0 ? ['### Image changes', changeTable(changes)] : []),
  ].join('\n\n');
}

function section(title: string, blocks: string[]): string[] {
  return blocks.length > 0 ? [`### ${title}`, ...fitting(blocks)] : [];
}

function fitting(blocks: readonly string[]): string[] {
  let length = 0;
  const shown = blocks.filter((block) => (length += block.length + 2) <= LONGEST_SECTION);
  const left = blocks.length - shown.length;
  return left > 0 ? [...shown, `And ${left} more, which \`--output json\` lists.`] : shown;
}

function findingMarkdown({ first, places }: Group<Finding>): string {
  const blocks = [`**${first.severity}** ${inlineCode(first.code)}: ${escapeMarkdown(first.message)}`];
  if (places.length > 0)
    blocks.push(
      placeNames(places)
        .map((name) => `- ${name}`)
        .join('\n'),
    );
  if (first.fix) {
    const { sentence, code } = partsOfFix(first.fix);
    blocks.push(`Fix: ${escapeMarkdown(sentence)}`, ...(code.length > 0 ? [codeBlock(code.join('\n'))] : []));
  }
  return blocks.join('\n\n');
}

function changeTable(changes: readonly Group<Change>[]): string {
  const rows = changes.map(({ first: { kind, from, to }, places }) => {
    const cells = [kind, from ? inlineCode(from) : '', to ? inlineCode(to) : '', placeNames(places).join('<br>')];
    return `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  });
  return ['| Change | From | To | Where |', '| --- | --- | --- | --- |', ...fitting(rows)].join('\n');
}

function placeNames(places: readonly Place[]): string[] {
  const names = places.slice(0, MOST_PLACES).map(({ subject, location, indirect }) => {
    const parts = [subject && subjectName(subject), location && locationName(location)];
    return parts.flatMap((part) => (part ? [inlineCode(part)] : [])).join(' at ') + (indirect ? ', indirect' : '');
  });
  return places.length > MOST_PLACES ? [...names, `and ${places.length - MOST_PLACES} more`] : names;
}

/** Text that stays text. A word that a forge would turn into markup, a link, a mention or an emoji becomes code. */
export function escapeMarkdown(text: string): string {
  return printable(text)
    .split(/\s+/)
    .map((word) => {
      const [, before = '', core = '', after = ''] = /^([("]*)(.*?)([)",.;:]{0,4})$/s.exec(word) ?? [];
      return /[\\`*_[\]<>|~#@&!$:/]|^www\./.test(core) ? before + inlineCode(core) + after : word;
    })
    .join(' ');
}

export function inlineCode(text: string): string {
  const content = printable(text).replace(/\s+/g, ' ');
  const fence = fenceFor(content, 1);
  return fence.length > 1 ? `${fence} ${content} ${fence}` : fence + content + fence;
}

export function codeBlock(text: string, language = ''): string {
  const fence = fenceFor(text, 3);
  return `${fence}${language}\n${printable(text)}\n${fence}`;
}

function fenceFor(text: string, shortest: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), shortest));
}
