type Range = readonly [low: number, high: number];
type Token = { kind: 'star' } | { kind: 'any' } | { kind: 'class'; negated: boolean; ranges: Range[] };

export interface Glob {
  test(text: string): boolean;
}

const MAX_PATTERN_LENGTH = 4096;
const SLASH = 0x2f;

/** A pattern of Go's `filepath.Match` (`*`, `?`, `[a-z]`, `[^a-z]`, `\`), or why it is not one. `*` and `?` stop at "/". */
export function compileGlob(pattern: string): Glob | { fault: string } {
  if (pattern.length > MAX_PATTERN_LENGTH) return { fault: `it is longer than ${MAX_PATTERN_LENGTH} characters` };
  if (!/[*?[\\]/.test(pattern)) return { test: (text) => text === pattern };
  const tokens: Token[] = [];
  const rest = [...pattern].reverse();
  while (rest.length > 0) {
    const token = takeToken(rest);
    if (typeof token === 'string') return { fault: token };
    tokens.push(token);
  }
  return { test: (text) => matches(tokens, text) };
}

/** `rest` holds the unread characters, last first. */
function takeToken(rest: string[]): Token | string {
  const first = rest.pop();
  if (first === '*') return { kind: 'star' };
  if (first === '?') return { kind: 'any' };
  if (first === '[') return takeClass(rest);
  const code = (first === '\\' ? rest.pop() : first)?.codePointAt(0);
  return code === undefined ? 'it ends in "\\"' : { kind: 'class', negated: false, ranges: [[code, code]] };
}

function takeClass(rest: string[]): Token | string {
  const take = (character: string): boolean => rest.at(-1) === character && rest.pop() !== undefined;
  const takeMember = (): number | undefined =>
    take('\\') || !['-', ']'].includes(rest.at(-1) ?? '') ? rest.pop()?.codePointAt(0) : undefined;

  const negated = take('^');
  const ranges: Range[] = [];
  do {
    const low = takeMember();
    const high = low !== undefined && take('-') ? takeMember() : low;
    if (low === undefined || high === undefined) {
      return rest.length === 0 ? 'a "[" is not closed' : 'a "[…]" is empty, or has a "-" outside a range';
    }
    ranges.push([low, high]);
  } while (!take(']'));
  return { kind: 'class', negated, ranges };
}

/** Follows every possible position at once, so the time is the pattern's length times the text's at worst. */
function matches(tokens: readonly Token[], text: string): boolean {
  const pastStars = (positions: Set<number>): Set<number> => {
    for (const position of positions) if (tokens[position]?.kind === 'star') positions.add(position + 1);
    return positions;
  };
  let positions = pastStars(new Set([0]));
  for (const character of text) {
    const next = new Set<number>();
    for (const position of positions) {
      const token = tokens[position];
      if (token && takes(token, character.codePointAt(0) ?? 0)) next.add(position + (token.kind === 'star' ? 0 : 1));
    }
    if (next.size === 0) return false;
    positions = pastStars(next);
  }
  return positions.has(tokens.length);
}

function takes(token: Token, code: number): boolean {
  if (token.kind !== 'class') return code !== SLASH;
  return token.ranges.some(([low, high]) => low <= code && code <= high) !== token.negated;
}
