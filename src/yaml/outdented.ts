// go-yaml, and so kubectl, ignores indentation inside brackets and quotes, and people rely on it: the `]` of a long
// `args` often stands under its key. YAML 1.2, and so js-yaml, forbids that.

const QUOTED = String.raw`"[^"\\]*(?:\\[^][^"\\]*)*"|'[^']*(?:''[^']*)*'`;
const KEY = String.raw`(?:"[^"\n]*"|'[^'\n]*'|[^\s"'[{#|>](?:[^\n:#]|:(?!\s)|(?<!\s)#){0,1024}) *:(?=\s)`;
const LINE_HEAD = new RegExp(String.raw`((?:--- +)? *(?:- +)*)(${KEY})?[ \t]*(?:[&!]\S*[ \t]*){0,2}`, 'y');
// A quote or a `#` inside a word is part of the word.
const FLOW_TOKEN = new RegExp(
  String.raw`${QUOTED}|#.*|[^\s,:[\]{}"'](?:[^\s,:[\]{}]+|[ \t]+(?=["']))*|\s+|[,:[\]{}]`,
  'y',
);

/** The text with each value in brackets or quotes on one line, and without its comments. Every offset stays. */
export function withFlowOnOneLine(text: string): string {
  const pieces: string[] = [];
  let copied = 0;
  // Lines deeper than `scalarParent` go on with a plain or block scalar, whatever they start with.
  let [parent, scalarParent] = [-1, Infinity];
  for (let line = 0; line < text.length; line = text.indexOf('\n', Math.max(line, copied)) + 1 || text.length) {
    LINE_HEAD.lastIndex = line;
    const [head = '', lead = '', key] = LINE_HEAD.exec(text) ?? [];
    const start = line + head.length;
    const first = text[start] ?? '\n';
    if (head.search(/[^ ]|$/) > scalarParent || (head.trim() === '' && /[\r\n]/.test(first))) continue;
    scalarParent = Infinity;
    if (key || lead.includes('-')) parent = key ? lead.length : lead.lastIndexOf('-');
    if ('[{"\''.includes(first)) {
      const joined = joinedAt(text, start);
      // It never closes, which the parser will report.
      if (joined === undefined) break;
      pieces.push(text.slice(copied, start), joined);
      copied = start + joined.length;
    } else if (!/[\r\n#]/.test(first)) scalarParent = Math.max(parent, 0);
  }
  return pieces.join('') + text.slice(copied);
}

function joinedAt(text: string, start: number): string | undefined {
  let [joined, depth] = ['', 0];
  FLOW_TOKEN.lastIndex = start;
  do {
    const token = FLOW_TOKEN.exec(text)?.[0];
    if (token === undefined) return undefined;
    if (token === '[' || token === '{') depth++;
    if (token === ']' || token === '}') depth--;
    joined += token.startsWith('#') ? ' '.repeat(token.length) : token;
  } while (depth > 0);
  return /\n(?:---|\.\.\.)\s/.test(joined) ? undefined : joined.replace(/[\t\r\n]/g, ' ');
}
