// JMESPath with those of Kyverno's own functions that rules about images use.
import { type JSONValue, register, search as searchJson, TYPE_STRING } from '@jmespath-community/jmespath';
import { compileRegexp } from '../../patterns/regexp.js';
import { matchesWildcard } from '../../patterns/wildcard.js';

const FUNCTIONS: Record<string, (...texts: string[]) => JSONValue> = {
  to_lower: (text) => text.toLowerCase(),
  to_upper: (text) => text.toUpperCase(),
  replace_all: (text, old, replacement) => text.split(old).join(replacement),
  trim_prefix: (text, prefix) => (text.startsWith(prefix) ? text.slice(prefix.length) : text),
  pattern_match: (pattern, text) => matchesWildcard(pattern, text),
  regex_match: (pattern, text) => {
    const compiled = compileRegexp(pattern);
    if ('fault' in compiled) throw new Error(compiled.fault);
    return compiled.test(text);
  },
};

for (const [name, call] of Object.entries(FUNCTIONS)) {
  const signature = Array.from({ length: call.length }, () => ({ types: [TYPE_STRING] }));
  register(name, (texts) => call(...(texts as string[])), signature);
}

export function search(expression: string, data: unknown): unknown {
  return searchJson(data as JSONValue, expression);
}
