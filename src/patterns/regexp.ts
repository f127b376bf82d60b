import { RE2JS } from 're2js';
import { messageOf } from '../system/errors.js';

const MAX_PATTERN_LENGTH = 4096;
const TOKEN = /\\Q.*?(?:\\E|$)|\\[pPx]\{\w*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]?|\{(\d+)(?:,(\d*))?\}|./gs;

/** A user's pattern in Go's syntax, which cannot backtrack; or why it is not one. `test` is unanchored, as in Go. */
export function compileRegexp(pattern: string): RE2JS | { fault: string } {
  if (pattern.length > MAX_PATTERN_LENGTH) return { fault: `it is longer than ${MAX_PATTERN_LENGTH} characters` };
  if (lengthWrittenOut(pattern) > MAX_PATTERN_LENGTH) {
    return { fault: `it is longer than ${MAX_PATTERN_LENGTH} characters once its repeats are written out` };
  }
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    return { fault: messageOf(error).replace(/^error parsing regexp: /, '') };
  }
}

/** RE2 compiles `a{1000}` as a thousand `a`s, so a short pattern could take gigabytes. A class counts as one. */
function lengthWrittenOut(pattern: string): number {
  const groupStarts: number[] = [];
  let [length, last] = [0, 0];
  for (const [token, least, most] of pattern.matchAll(TOKEN)) {
    if (least !== undefined) {
      const times = Math.min(Math.max(Number(most || least), 1), MAX_PATTERN_LENGTH);
      [length, last] = [length + last * (times - 1), last * times];
    } else if (token === '(') groupStarts.push(length++);
    else if (token === ')') last = ++length - (groupStarts.pop() ?? 0);
    else length += last = token.startsWith('\\Q') ? token.length : 1;
    if (length > MAX_PATTERN_LENGTH) break;
  }
  return length;
}
