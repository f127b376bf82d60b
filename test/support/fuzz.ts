// LOCKSTEP_FUZZ_RUNS sets the inputs for each property, and LOCKSTEP_FUZZ_SEED chooses others.
import fc from 'fast-check';

const { LOCKSTEP_FUZZ_RUNS, LOCKSTEP_FUZZ_SEED = 1 } = process.env;
const AWKWARD = [...' \t\r\n\0"\'\\/.,:;=-_*?[]{}()$#@%&|^~!+<>019aZéßİ\u00a0\u2028\ufeff🙂'];
const INHERITED_NAMES = ['__proto__', 'constructor', 'toString'];

/** One of the valid `seeds` after up to four edits, which draw on `words`, on the seeds and on awkward characters. */
export function mutated(seeds, words = [], { longestRepeat = 3000 } = {}) {
  const seed = fc.constantFrom(...seeds);
  const position = fc.noBias(fc.nat(9999));
  const length = fc.integer({ min: 1, max: 8 });
  const word = fc.oneof(fc.constantFrom(...AWKWARD, ...INHERITED_NAMES), fc.constantFrom('', ...words));
  const piece = fc.tuple(seed, position, length).map(([text, at, size]) => text.substr(at % (text.length + 1), size));
  const edit = fc.oneof(
    { weight: 6, arbitrary: fc.record({ position, cut: fc.nat(1), insert: word }) },
    { weight: 2, arbitrary: fc.record({ position, cut: length, insert: fc.oneof(fc.constant(''), piece) }) },
    // Long runs show patterns that backtrack, and recursion without a bound.
    { weight: 1, arbitrary: fc.record({ position, cut: length, times: fc.constantFrom(2, 30, longestRepeat) }) },
  );
  return fc.tuple(seed, fc.array(edit, { maxLength: 4 })).map(([text, edits]) => edits.reduce(edited, text));
}

function edited(text, { position, cut, insert, times }) {
  const at = position % (text.length + 1);
  return (text.slice(0, at) + (insert ?? text.slice(at, at + cut).repeat(times)) + text.slice(at + cut)).toWellFormed();
}

/** What `read` gives, or undefined if it throws the documented error. Any other error fails the test. */
export function unlessRefused(type, read) {
  try {
    return read();
  } catch (error) {
    if (error instanceof type) return undefined;
    throw error;
  }
}

/**
 * Runs `check` on many inputs. It asserts, and says whether the parser took the input: a fuzzer that reaches only one of
 * the two outcomes proves little, and fails. A long run prints its counts and its slowest input.
 */
export async function fuzz(arbitrary, check, runs = 150) {
  const counts = { taken: 0, refused: 0 };
  let slowest = { milliseconds: 0 };
  const property = fc.asyncProperty(arbitrary, async (input) => {
    const before = process.cpuUsage();
    counts[(await check(input)) ? 'taken' : 'refused']++;
    const milliseconds = process.cpuUsage(before).user / 1000;
    if (milliseconds > slowest.milliseconds) slowest = { milliseconds, input };
  });
  await fc.assert(property, { seed: Number(LOCKSTEP_FUZZ_SEED), numRuns: Number(LOCKSTEP_FUZZ_RUNS ?? runs) });
  if (counts.taken === 0 || counts.refused === 0) throw new Error(`only one outcome: ${JSON.stringify(counts)}`);
  if (LOCKSTEP_FUZZ_RUNS) {
    const shown = JSON.stringify(slowest.input).replace(/(.{1,16}?)\1{20,}/g, '$1…');
    console.info(
      `${counts.taken} taken, ${counts.refused} refused; slowest ${slowest.milliseconds} ms: ${shown.slice(0, 300)}`,
    );
  }
}
