// Comments that were meant as markers, and that nothing would read. A sentence about Lockstep is not one.
import { nearest } from './faults.js';
import { STRATEGY_NAMES } from './policy.js';

const OPENING =
  /#[ \t]*(?:(l[\w-]{6,8}|lock step)(?![\w-])[ \t]*[:=]?|(?:\{[ \t]*["']?\$?|["']?\$)image[-_]?policy["']?[ \t]*:)/gi;
const OPTION = /\b[a-z][\w-]*=(?:"[^"]*"|'[^']*'|\S+)|\ballow-downgrade\b/gi;
const PART_OF_RANGE = /^["']?[~^<>=!|*-]*(?:v?\d[\w.*+-]*)?,?["']?$/;
const LONGEST_COMMENT = 5000;

/** The opening that a comment should have had, if it starts almost as a marker does. */
export function intendedMarker(comment: string, followsValue: boolean): string | undefined {
  const match = new RegExp(OPENING.source, 'iy').exec(comment);
  if (!match) return undefined;
  const [opening, name] = match;
  if (name === undefined) return '# {"$imagepolicy": "NAMESPACE:NAME"}';
  const [rule = ''] = comment.slice(opening.length, LONGEST_COMMENT).split(/\s#/);
  // By itself on a line, the bare name is a heading.
  const isRule = rule.trim() === '' ? followsValue : readsAsRule(rule);
  return isRule && nearest(name, ['lockstep'], 1) ? `# lockstep: ${rule.trim()}`.trim() : undefined;
}

function readsAsRule(text: string): boolean {
  const words = text.replace(OPTION, '').split(/\s+/);
  return words.every((word) => PART_OF_RANGE.test(word) || nearest(word, STRATEGY_NAMES, 1));
}

/** By the text alone, which cannot tell a comment from a string. */
export function mayHoldNearMarkers(text: string): boolean {
  for (const { index } of text.matchAll(OPENING)) {
    const [comment = ''] = /.*/.exec(text.slice(index, index + LONGEST_COMMENT)) ?? [];
    const before = text.slice(Math.max(0, index - LONGEST_COMMENT), index);
    if (intendedMarker(comment, /^[^#]*[^\s#]/.test(before.slice(before.lastIndexOf('\n') + 1)))) return true;
  }
  return false;
}
