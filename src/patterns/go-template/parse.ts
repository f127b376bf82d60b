import { FUNCTIONS } from './functions.js';
import { type Action, lex, type Token, unquote } from './lex.js';
import { TemplateFault } from './values.js';

export type Term =
  | { kind: 'constant'; value: unknown }
  /** The dot is the variable `.`. */
  | { kind: 'variable'; name: string }
  | { kind: 'field'; of: Term; name: string }
  | { kind: 'call'; name: string; args: Term[] };

export interface Pipeline {
  variables: string[];
  declares: boolean;
  value: Term;
}

export interface Block {
  kind: 'if' | 'with' | 'range';
  pipeline: Pipeline;
  body: Node[];
  otherwise: Node[];
  offset: number;
}

export type Node =
  | string
  | Block
  | { kind: 'action'; pipeline: Pipeline; offset: number }
  | { kind: 'break' | 'continue'; offset: number };

const MAX_DEPTH = 100;
const MAX_TOKENS = 1000;
const CONSTANTS = new Map<string, unknown>([
  ['true', true],
  ['false', false],
  ['nil', null],
]);

export function parse(source: string): Node[] {
  const { nodes, closer } = parseList(lex(source), 0, false);
  if (closer)
    throw new TemplateFault(`{{${closer.tokens[0]?.text}}} has no if, range or with before it`, closer.offset);
  return nodes;
}

/** Up to the `else` or `end` that closes the list. */
function parseList(
  parts: Iterator<string | Action>,
  depth: number,
  inLoop: boolean,
): { nodes: Node[]; closer?: Action } {
  const nodes: Node[] = [];
  for (let part = parts.next(); !part.done; part = parts.next()) {
    if (typeof part.value === 'string') {
      nodes.push(part.value);
      continue;
    }
    const { tokens, offset } = part.value;
    const word = tokens[0]?.text ?? '';
    if (word === 'end' || word === 'else') return { nodes, closer: part.value };
    if (word === 'if' || word === 'with' || word === 'range') {
      nodes.push(parseBlock(word, { tokens: tokens.slice(1), offset }, parts, depth + 1, inLoop));
    } else if (word === 'break' || word === 'continue') {
      if (!inLoop || tokens.length > 1) throw new TemplateFault(`{{${word}}} must stand alone, inside a range`, offset);
      nodes.push({ kind: word, offset });
    } else nodes.push({ kind: 'action', pipeline: parsePipeline(part.value, false), offset });
  }
  return { nodes };
}

function parseBlock(
  kind: Block['kind'],
  head: Action,
  parts: Iterator<string | Action>,
  depth: number,
  inLoop: boolean,
): Block {
  const { offset } = head;
  if (depth > MAX_DEPTH) throw new TemplateFault(`it nests deeper than ${MAX_DEPTH} levels`, offset);
  const pipeline = parsePipeline(head, kind === 'range');
  const { nodes: body, closer } = parseList(parts, depth, inLoop || kind === 'range');
  const words = (action?: Action): string => action?.tokens.map(({ text }) => text).join(' ') ?? '';
  if (closer && kind !== 'range' && words(closer).startsWith(`else ${kind} `)) {
    const chained = parseBlock(kind, { ...closer, tokens: closer.tokens.slice(2) }, parts, depth + 1, inLoop);
    return { kind, pipeline, body, otherwise: [chained], offset };
  }
  const rest = words(closer) === 'else' ? parseList(parts, depth, inLoop) : { nodes: [], closer };
  if (words(rest.closer) !== 'end') throw new TemplateFault(`{{${kind}}} has no {{end}}`, offset);
  return { kind, pipeline, body, otherwise: rest.nodes, offset };
}

function parsePipeline({ tokens, offset }: Action, takesTwo: boolean): Pipeline {
  try {
    if (tokens.length > MAX_TOKENS) throw new TemplateFault(`an action has more than ${MAX_TOKENS} parts`);
    const sign = tokens.findIndex(({ text }) => text === ':=' || text === '=');
    const names = tokens
      .slice(0, Math.max(sign, 0))
      .map(({ text }) => text)
      .join(' ');
    if (sign >= 0 && !(takesTwo ? /^\$\S*( , \$\S*)?$/ : /^\$\S*$/).test(names)) {
      throw new TemplateFault(`only a variable can stand before ${tokens[sign]?.text}`);
    }
    const rest = tokens.slice(sign + 1);
    const value = parseCommands(rest);
    if (rest[0]) throw new TemplateFault(`unexpected ${rest[0].text}`);
    return { variables: names ? names.split(' , ') : [], declares: tokens[sign]?.text === ':=', value };
  } catch (error) {
    if (error instanceof TemplateFault) error.offset = offset;
    throw error;
  }
}

/** `a | f b` becomes `f b a`. Takes what it reads out of `tokens`. */
function parseCommands(tokens: Token[], piped?: Term): Term {
  const terms: Term[] = [];
  const startsWithCall = FUNCTIONS.has(tokens[0]?.text ?? '');
  while (tokens[0] && tokens[0].text !== '|' && tokens[0].text !== ')') terms.push(parseOperand(tokens));
  const [first, ...args] = piped && terms.length > 0 ? [...terms, piped] : terms;
  if (!first) throw new TemplateFault('a value is missing');
  if (args.length > 0 && !(startsWithCall && first.kind === 'call')) {
    throw new TemplateFault('only a function takes arguments');
  }
  const value = startsWithCall && first.kind === 'call' ? { ...first, args } : first;
  if (tokens[0]?.text !== '|') return value;
  tokens.shift();
  return parseCommands(tokens, value);
}

function parseOperand(tokens: Token[]): Term {
  let term = parseTerm(tokens.shift()?.text ?? '', tokens);
  while (tokens[0] && !tokens[0].spaced && /^\.\D/.test(tokens[0].text)) {
    term = { kind: 'field', of: term, name: tokens.shift()?.text.slice(1) ?? '' };
  }
  if (tokens[0] && !tokens[0].spaced && !/^[|)]$/.test(tokens[0].text)) {
    throw new TemplateFault(`unexpected ${tokens[0].text}`);
  }
  return term;
}

function parseTerm(text: string, rest: Token[]): Term {
  if (text === '(') {
    const inner = parseCommands(rest);
    if (rest.shift()?.text !== ')') throw new TemplateFault('( is not closed');
    return inner;
  }
  if (/^["`]/.test(text)) return { kind: 'constant', value: unquote(text) };
  if (/^[-+]?\.?\d/.test(text)) return { kind: 'constant', value: parseNumber(text) };
  if (text === '.' || text.startsWith('$')) return { kind: 'variable', name: text };
  if (text.startsWith('.')) return { kind: 'field', of: { kind: 'variable', name: '.' }, name: text.slice(1) };
  if (CONSTANTS.has(text)) return { kind: 'constant', value: CONSTANTS.get(text) };
  if (FUNCTIONS.has(text)) return { kind: 'call', name: text, args: [] };
  throw new TemplateFault(
    /^[\p{L}_]/u.test(text) ? `${text} is not a supported function or keyword` : `unexpected ${text}`,
  );
}

function parseNumber(text: string): number {
  const size = Number(
    text
      .replace(/^[-+]/, '')
      .replaceAll('_', '')
      .replace(/^0(?=\d+$)/, '0o'),
  );
  if (!(size <= Number.MAX_SAFE_INTEGER)) throw new TemplateFault(`${text} is not a supported number`);
  return text.startsWith('-') ? -size : size;
}
