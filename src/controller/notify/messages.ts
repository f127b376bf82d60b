// What each kind of webhook is sent. Findings quote other people's text, so it goes only where no markup is read.
import { bySeverity } from '../../findings/groups.js';
import { subjectName } from '../../findings/names.js';
import type { ShownFinding } from '../../findings/status.js';
import { groupBy } from '../../system/collections.js';
import { counted, listed, printable } from '../../system/words.js';

export interface Format {
  /** How many findings one request stands for. */
  most: number;
  /** `sender` names the controller. */
  body(findings: readonly ShownFinding[], sender: string): unknown;
}

/** With the limits on each part, this keeps a message under Teams' 28 KB. */
const MOST_GROUPS = 8;

export const FORMATS = {
  slack: { most: Infinity, body: slackMessage },
  teams: { most: Infinity, body: teamsMessage },
  webhook: { most: 200, body: (findings, controller) => ({ version: 1, controller, findings }) },
} satisfies Record<string, Format>;

interface Summary {
  heading: string;
  parts: { title: string; text: string }[];
}

function summaryOf(findings: readonly ShownFinding[], sender: string): Summary {
  const alike = groupBy(findings.toSorted(bySeverity), ({ severity, code, message, fix }) =>
    JSON.stringify([severity, code, message, fix]),
  );
  const groups = [...alike.values()];
  const parts = groups.slice(0, MOST_GROUPS).map((group) => {
    const [{ severity, code, message, fix }] = group;
    const names = [...new Set(group.flatMap(({ subject }) => (subject ? subjectName(subject) : [])))];
    return {
      title: clipped(`${severity} ${code}${names.length > 0 ? `: ${listed(names, 3)}` : ''}`, 200),
      text: `${clipped(message, 500)}${fix ? `\nFix: ${clipped(fix, 300)}` : ''}`,
    };
  });
  const rest = groups.slice(MOST_GROUPS).flat();
  if (rest.length > 0) {
    const counts = [...groupBy(rest, ({ code }) => code)].map(([code, { length }]) => `${length} ${code}`);
    parts.push({ title: `And ${rest.length} more`, text: `${listed(counts, 8)}. The status page has them all.` });
  }
  return { heading: `Lockstep (${sender}): ${counted(findings.length, 'new finding')}`, parts };
}

function clipped(text: string, most: number): string {
  const characters = [...printable(text.slice(0, 2 * most + 1))];
  return characters.length > most ? `${characters.slice(0, most - 1).join('')}…` : characters.join('');
}

/** The `text` elements of a rich text block are shown as they are: mentions and links are elements of their own. */
function slackMessage(findings: readonly ShownFinding[], sender: string): unknown {
  const { heading, parts } = summaryOf(findings, sender);
  const block = (...elements: unknown[]): unknown => ({
    type: 'rich_text',
    elements: [{ type: 'rich_text_section', elements }],
  });
  const bold = (text: string): unknown => ({ type: 'text', text, style: { bold: true } });
  const blocks = parts.map(({ title, text }) => block(bold(title), { type: 'text', text: `\n${text}` }));
  return { text: heading, blocks: [block(bold(heading)), ...blocks], unfurl_links: false, unfurl_media: false };
}

/** A TextRun, unlike a TextBlock, takes no Markdown. */
function teamsMessage(findings: readonly ShownFinding[], sender: string): unknown {
  const { heading, parts } = summaryOf(findings, sender);
  const block = (text: string, style?: object): unknown => ({
    type: 'RichTextBlock',
    inlines: [{ type: 'TextRun', text, ...style }],
  });
  const body = [
    block(heading, { weight: 'Bolder', size: 'Medium' }),
    ...parts.flatMap(({ title, text }) => [block(title, { weight: 'Bolder' }), block(text)]),
  ];
  const content = { type: 'AdaptiveCard', version: '1.2', body, msteams: { width: 'Full' } };
  return { type: 'message', attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', content }] };
}
