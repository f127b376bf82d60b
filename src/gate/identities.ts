import { compileRegexp } from '../patterns/regexp.js';
import { matchesWildcard } from '../patterns/wildcard.js';
import { type Fault, unknown } from './admission/outcome.js';
import type { Identity } from './cosign/types.js';
import type { IdentityPattern } from './signatures.js';

type Test = (identity: Identity) => boolean;

/** One of the patterns must hold, in all of its fields. A regular expression is unanchored, as in the engines. */
export function compileIdentities(patterns: readonly IdentityPattern[]): Test | Fault {
  if (patterns.length === 0) return unknown('it is keyless and names no identity', 'Name the issuer and the subject.');
  const choices: Test[][] = [];
  for (const pattern of patterns) {
    const tests: Test[] = [];
    for (const field of ['issuer', 'subject'] as const) {
      const [text, source] = [pattern[field], pattern[`${field}RegExp`]];
      if (text)
        tests.push((identity) =>
          pattern.wildcards ? matchesWildcard(text, identity[field]) : text === identity[field],
        );
      if (!source) continue;
      const compiled = compileRegexp(source);
      if ('fault' in compiled)
        return unknown(`its ${field}RegExp is not valid: ${compiled.fault}`, 'Correct the policy.');
      tests.push((identity) => compiled.test(identity[field]));
    }
    choices.push(tests);
  }
  return (identity) => choices.some((tests) => tests.every((test) => test(identity)));
}
