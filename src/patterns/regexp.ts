import { RE2JS } from 're2js';
import { messageOf } from '../system/errors.js';

const MAX_PATTERN_LENGTH = 4096;

/** A user's pattern in Go's syntax, which cannot backtrack; or why it is not one. `test` is unanchored, as in Go. */
export function compileRegexp(pattern: string): RE2JS | { fault: string } {
  if (pattern.length > MAX_PATTERN_LENGTH) return { fault: `it is longer than ${MAX_PATTERN_LENGTH} characters` };
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    return { fault: messageOf(error).replace(/^error parsing regexp: /, '') };
  }
}
