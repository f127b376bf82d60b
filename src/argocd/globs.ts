import { compileRegexp } from '../patterns/regexp.js';
import { remember } from '../system/collections.js';

// Argo CD uses three dialects. They differ in what a star may cross; all have `?`, `[a-z]` and `{a,b}` but git's.
const DIALECTS = {
  /** gobwas/glob with no separator, and git's pathspecs. */
  flat: { '*': '.*', '**': '.*', '**/': '.*/', '?': '.' },
  /** gobwas/glob with `/` as its separator. */
  url: { '*': '[^/]*', '**': '.*', '**/': '.*/', '?': '[^/]' },
  /** doublestar. */
  path: { '*': '[^/]*', '**': '.*', '**/': '(?:.*/)?', '?': '[^/]' },
};
const TOKEN = /\*\*\/|\*\*|\\.|\[[!^]?[^\]]+\]|./gsu;
const MAX_REMEMBERED = 2000;
const compiled = new Map<string, ReturnType<typeof compileRegexp>>();

/** A malformed pattern matches nothing, as in Argo CD. */
export function matchesGlob(pattern: string, text: string, dialect: keyof typeof DIALECTS): boolean {
  if (!/[*?[{\\]/.test(pattern)) return pattern === text;
  if (compiled.size > MAX_REMEMBERED) compiled.clear();
  const regexp = remember(compiled, `${dialect} ${pattern}`, () =>
    compileRegexp(translate(pattern, DIALECTS[dialect])),
  );
  return !('fault' in regexp) && regexp.test(text);
}

function translate(pattern: string, wildcards: Record<string, string>): string {
  let depth = 0;
  const body = pattern.replace(TOKEN, (token) => {
    if (token === '{') return (depth++, '(?:');
    if (token === '}' && depth > 0) return (depth--, ')');
    if (token === ',' && depth > 0) return '|';
    if (token.startsWith('[')) return token.replace(/^\[!/, '[^');
    return wildcards[token] ?? token.replace(/^\\/, '').replace(/[\\^$.*+?()[\]{}|]/, '\\$&');
  });
  return `(?s)^(?:${body})$`;
}
