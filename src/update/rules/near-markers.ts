// Comments that were meant as markers, and that nothing would read. A sentence about Lockstep is not one.
import { nearest } from './faults.js';
import { STRATEGY_NAMES } from './policy.js';
import { POLICY_SETTINGS } from './settings.js';

const OPENING =
  /#[ \t]*(?:(l[\w-]{6,8}|lock step)(?![\w-])[ \t]*[:=]?|(?:\{[ \t]*["']?\$?|["']?\$)image[-_]?policy["']?[ \t]*:)/gi;
const OPTION = new RegExp(
  String.raw`(?<!\S)(?:(?:${[...POLICY_SETTINGS, 'image', 'pull-secret'].join('|')})=(?:"[^"]*"|'[^']*'|\S+)|allow-downgrade\b)`,
  'gi',
);
const PART_OF_RANGE = /^["']?(?:\|\||-|[~^<>=!]*(?:\*|v?\d[\w.*+-]*)?),?["']?$/;
/** A bare version is more likely Lockstep's own. */
const OPEN_RANGE = /[~^<>]=? ?v?\d|\d\.[x*]/;
const IMAGE_OR_TAG = /(?:image|tag)["']?: |\/.*:\w/i;
const LONGEST_COMMENT = 5000;

/** The opening that a comment should have had, if it starts almost as a marker does. `before` is the rest of its line. */
export function intendedMarker(comment: string, before: string): string | undefined {
  const match = new RegExp(OPENING.source, 'iy').exec(comment);
  if (!match) return undefined;
  const [opening, name] = match;
  if (name === undefined) return '# {"$imagepolicy": "NAMESPACE:NAME"}';
  const rule = (comment.slice(opening.length, LONGEST_COMMENT).split(/\s#/)[0] ?? '').trim();
  const isRule = rule === '' ? IMAGE_OR_TAG.test(before.slice(-300)) : readsAsRule(rule, opening.endsWith(':'));
  return isRule && nearest(name, ['lockstep'], 1) ? `# lockstep: ${rule}`.trim() : undefined;
}

function readsAsRule(text: string, hasColon: boolean): boolean {
  const rest = text.replace(OPTION, '');
  const words = rest.split(/\s+/).filter((word) => !PART_OF_RANGE.test(word));
  if (!words.every((word) => nearest(word, STRATEGY_NAMES, 1))) return false;
  return rest !== text || words.length > 0 || (hasColon ? /\d/ : OPEN_RANGE).test(rest);
}

/** By the text alone, which cannot tell a comment from a string. */
export function mayHoldNearMarkers(text: string): boolean {
  for (const { index } of text.matchAll(OPENING)) {
    const [comment = ''] = /.*/.exec(text.slice(index, index + LONGEST_COMMENT)) ?? [];
    const before = text.slice(Math.max(0, index - LONGEST_COMMENT), index);
    if (intendedMarker(comment, before.slice(before.lastIndexOf('\n') + 1).replace(/#.*/, ''))) return true;
  }
  return false;
}
