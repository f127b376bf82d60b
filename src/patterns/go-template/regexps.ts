// Sprig's regular expressions. Their time does not follow from the size of their result, so they count their own steps.
import type { Matcher, RE2JS } from 're2js';
import { at } from '../../system/shape.js';
import { compileRegexp } from '../regexp.js';
import { asText, checkLength, TemplateFault } from './values.js';

export type Spend = (steps: number) => void;

const STEPS_TO_COMPILE = 50;
const STEPS_FOR_A_UNICODE_CLASS = 2000;
const COMPARISONS_IN_A_STEP = 20;

export const REGEXP_FUNCTIONS: Record<string, (spend: Spend, ...args: unknown[]) => unknown> = {
  regexMatch: (spend, pattern, text) => !matches(spend, compile(spend, pattern), asText(text)).next().done,
  regexFind: (spend, pattern, text) => {
    const [first] = matches(spend, compile(spend, pattern), asText(text));
    return first?.group() ?? '';
  },
  regexReplaceAll: (spend, pattern, text, fresh) => replace(spend, pattern, asText(text), asText(fresh)),
  regexReplaceAllLiteral: (spend, pattern, text, fresh) =>
    replace(spend, pattern, asText(text), asText(fresh).split('$').join('$$')),
};

function compile(spend: Spend, pattern: unknown): RE2JS {
  spend(STEPS_TO_COMPILE + STEPS_FOR_A_UNICODE_CLASS * (asText(pattern).split(/\\p/i).length - 1));
  const compiled = compileRegexp(asText(pattern));
  if ('fault' in compiled) throw new TemplateFault(compiled.fault);
  spend(compiled.programSize());
  return compiled;
}

/** The matcher, standing at each match in turn. Any one search may read to the end of the text. */
function* matches(spend: Spend, compiled: RE2JS, text: string): Generator<Matcher> {
  const matcher = compiled.matcher(text);
  for (let start = 0; ; start = matcher.end()) {
    spend(1 + (compiled.programSize() * (text.length - start)) / COMPARISONS_IN_A_STEP);
    if (!matcher.find()) return;
    yield matcher;
  }
}

/** With Go's `$1`, `${name}` and `$$`; a group that does not exist is empty. */
function replace(spend: Spend, pattern: unknown, text: string, replacement: string): string {
  const compiled = compile(spend, pattern);
  let [result, end] = ['', -1];
  for (const matcher of matches(spend, compiled, text)) {
    // Go passes over an empty match right after another match.
    if (matcher.end() === end) continue;
    const group = (_whole: string, braced?: string, bare?: string): string => {
      const name = braced ?? bare;
      if (name === undefined) return '$';
      const index = /^\d+$/.test(name) ? Number(name) : at(compiled.namedGroups(), name);
      const found = typeof index === 'number' && index <= compiled.groupCount() ? (matcher.group(index) ?? '') : '';
      spend(1 + found.length / COMPARISONS_IN_A_STEP);
      return found;
    };
    spend(replacement.length / COMPARISONS_IN_A_STEP);
    result += text.slice(Math.max(end, 0), matcher.start()) + replacement.replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, group);
    checkLength(result.length);
    end = matcher.end();
  }
  return result + text.slice(Math.max(end, 0));
}
