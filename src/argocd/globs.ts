import { compileRegexp } from '../patterns/regexp.js';
import { remember } from '../system/collections.js';
import { InputError } from '../system/errors.js';

interface Dialect {
  wildcards: Record<string, string>;
  /** What may stand between `[` and `]`: a sign of negation, if any, and the members. */
  bracket: RegExp;
  /** Whether `{a,b}` is a choice. */
  braces: boolean;
}

const ANY_DEPTH = { '*': '.*', '**': '.*', '**/': '.*/', '?': '.' };
const ONE_FOLDER = { '*': '[^/]*', '**': '.*', '**/': '.*/', '?': '[^/]' };
const ONE_RANGE_OR_A_LIST = /^(!?)(.-.|(?!.-).+)$/su;
const RANGES = /^([!^]?)(.+)$/su;

// Argo CD uses four dialects.
const DIALECTS = {
  /** gobwas/glob with no separator. */
  flat: { wildcards: ANY_DEPTH, bracket: ONE_RANGE_OR_A_LIST, braces: true },
  /** gobwas/glob with `/` as its separator. */
  url: { wildcards: ONE_FOLDER, bracket: ONE_RANGE_OR_A_LIST, braces: true },
  /** doublestar. */
  path: { wildcards: { ...ONE_FOLDER, '**/': '(?:.*/)?' }, bracket: RANGES, braces: true },
  /** git's pathspecs. */
  git: { wildcards: ANY_DEPTH, bracket: RANGES, braces: false },
} satisfies Record<string, Dialect>;
export type GlobDialect = keyof typeof DIALECTS;

const TOKEN = /\*\*\/|\*\*|\\.|\[(?:\\.|[^\]\\])*\]|./gsu;
const NOTHING = '[^\\x00-\\x{10ffff}]';
// Its translation is longer, and must fit the limit of a regular expression.
const MAX_GLOB_LENGTH = 800;
const MAX_REMEMBERED = 2000;
const compiled = new Map<string, ReturnType<typeof compileRegexp>>();

/**
 * A malformed pattern matches nothing, as in Argo CD.
 * @throws InputError for one past the limit, which Argo CD might match
 */
export function matchesGlob(pattern: string, text: string, dialect: GlobDialect): boolean {
  if (!/[*?[{\\]/.test(pattern)) return pattern === text;
  if (pattern.length > MAX_GLOB_LENGTH) {
    throw new InputError(`a pattern is longer than ${MAX_GLOB_LENGTH} characters`);
  }
  if (compiled.size > MAX_REMEMBERED) compiled.clear();
  const regexp = remember(compiled, `${dialect} ${pattern}`, () =>
    compileRegexp(translate(pattern, DIALECTS[dialect])),
  );
  return !('fault' in regexp) && regexp.test(text);
}

function translate(pattern: string, { wildcards, bracket, braces }: Dialect): string {
  let depth = 0;
  const body = pattern.replace(TOKEN, (token) => {
    if (token === '{' && braces) return (depth++, '(?:');
    if (token === '}' && depth > 0) return (depth--, ')');
    if (token === ',' && depth > 0) return '|';
    if (token.startsWith('[')) return classOf(token.slice(1, -1), bracket);
    return wildcards[token] ?? literal(token);
  });
  return `(?s)^(?:${body})$`;
}

function classOf(inside: string, bracket: RegExp): string {
  const [, negation, members] = bracket.exec(inside) ?? [];
  if (!members) return NOTHING;
  const hasRanges = bracket === RANGES || /^.-.$/su.test(members);
  const spelled = members.replace(/\\?./gsu, (member) => (member === '-' && hasRanges ? member : literal(member)));
  return `[${negation ? '^' : ''}${spelled}]`;
}

/** One character, which may be escaped. */
function literal(token: string): string {
  return token.replace(/^\\/, '').replace(/[\\^$.*+?()[\]{}|-]/, '\\$&');
}
