/** What one test of an object or an image came to. */
export type Outcome = Pass | Fault;

interface Pass {
  status: 'pass';
  /** It is sound, and yet the engine is known to stumble over it. */
  caution?: Fault;
}

export interface Fault {
  status: 'fail' | 'unknown';
  reason: string;
  fix?: string;
  /** The image that was found wanting, if the test can tell. */
  culprit?: string;
}

export const PASS: Outcome = { status: 'pass' };

export function fail(reason: string, fix?: string): Fault {
  return { status: 'fail', reason, fix };
}

export function unknown(reason: string, fix?: string): Fault {
  return { status: 'unknown', reason, fix };
}

/** Passes if `count` of the outcomes do. It is unknown only while the unknown ones could tip it. */
export function atLeast(count: number, outcomes: readonly Outcome[]): Outcome {
  const faults = outcomes.filter((outcome) => outcome.status !== 'pass');
  const passes = outcomes.filter((outcome) => outcome.status === 'pass');
  if (passes.length >= count) return passes.filter(({ caution }) => !caution).length >= count ? PASS : allOf(passes);
  const failures = faults.filter(({ status }) => status === 'fail');
  const deciding =
    outcomes.length - failures.length >= count ? faults.filter(({ status }) => status !== 'fail') : failures;
  const [first] = deciding;
  if (!first) return fail(`it asks for ${count} signers and names only ${outcomes.length}`);
  return { ...first, reason: [...new Set(deciding.map(({ reason }) => reason))].join('; ') };
}

/** The first failure, else the first unknown, else the first caution. */
export function allOf(outcomes: readonly Outcome[]): Outcome {
  return (
    outcomes.find(({ status }) => status === 'fail') ??
    outcomes.find(({ status }) => status === 'unknown') ??
    outcomes.find((outcome) => 'caution' in outcome) ??
    PASS
  );
}
