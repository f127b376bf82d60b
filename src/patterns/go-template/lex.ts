import { TemplateFault } from './values.js';

/** `spaced` tells `.a .b`, two values, from `.a.b`. */
export interface Token {
  text: string;
  spaced: boolean;
}

export interface Action {
  tokens: Token[];
  offset: number;
}

const SPACE = ' \t\r\n';
const TOKEN = /"(?:[^"\\\n]|\\.)*"|`[^`]*`|:=|[=|(),]|[-+]?\.?\d[\w.]*|[.$]?[\p{L}\d_]+|[.$]/uy;
const ESCAPES: Record<string, string> = {
  a: '\x07',
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
  v: '\v',
  '\\': '\\',
  '"': '"',
};

/** Text and actions in their order, with comments and trimmed space left out. */
export function* lex(source: string): Generator<string | Action> {
  for (let at = 0; at < source.length;) {
    const offset = source.indexOf('{{', at);
    if (offset < 0) {
      yield source.slice(at);
      return;
    }
    const trims = /^-[ \t\r\n]/.test(source.slice(offset + 2, offset + 4));
    let end = offset;
    while (trims && end > at && SPACE.includes(source.charAt(end - 1))) end--;
    yield source.slice(at, end);

    const start = offset + (trims ? 4 : 2);
    const isComment = source.startsWith('/*', start);
    if (isComment && !source.includes('*/', start + 2)) throw new TemplateFault('a comment is not closed', offset);
    const { tokens, next } = readTokens(source, isComment ? source.indexOf('*/', start + 2) + 2 : start, offset);
    if (!isComment) yield { tokens, offset };
    else if (tokens.length > 0) throw new TemplateFault('a comment must end at the closing braces', offset);
    at = next;
  }
}

function readTokens(source: string, start: number, offset: number): { tokens: Token[]; next: number } {
  const tokens: Token[] = [];
  for (let at = start; ;) {
    const next = skipSpace(source, at);
    const spaced = next > at;
    if (source.startsWith('}}', next)) return { tokens, next: next + 2 };
    if (spaced && source.startsWith('-}}', next)) return { tokens, next: skipSpace(source, next + 3) };
    if (next === source.length) throw new TemplateFault('{{ is not closed', offset);
    TOKEN.lastIndex = next;
    const [text] = TOKEN.exec(source) ?? [];
    if (!text) throw new TemplateFault(`unexpected ${JSON.stringify(source.slice(next, next + 12))}`, offset);
    tokens.push({ text, spaced });
    at = next + text.length;
  }
}

function skipSpace(source: string, start: number): number {
  let at = start;
  while (at < source.length && SPACE.includes(source.charAt(at))) at++;
  return at;
}

export function unquote(literal: string): string {
  const inner = literal.slice(1, -1);
  if (literal.startsWith('`')) return inner.replaceAll('\r', '');
  return inner.replace(/\\(x[0-7][\da-fA-F]|u[\da-fA-F]{4}|[01][0-7]{2}|.)/g, (whole, code: string) => {
    if (code.length > 1) return String.fromCharCode(/^\d/.test(code) ? parseInt(code, 8) : parseInt(code.slice(1), 16));
    const character = ESCAPES[code];
    if (character === undefined) throw new TemplateFault(`the escape ${whole} is not supported in a string`);
    return character;
  });
}
