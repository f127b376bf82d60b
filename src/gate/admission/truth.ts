// Much that admission reads is not in a manifest, so a condition is true, false, or in doubt.

export interface Doubt {
  /** What is not known. */
  reason: string;
  /** Doubt about a namespace is settled by taking the rule to apply. */
  aboutNamespace?: true;
}

export type Truth = boolean | Doubt;

export function all(truths: readonly Truth[]): Truth {
  return truths.includes(false) ? false : (gravestDoubt(truths) ?? true);
}

export function any(truths: readonly Truth[]): Truth {
  return truths.includes(true) ? true : (gravestDoubt(truths) ?? false);
}

export function not(truth: Truth): Truth {
  return typeof truth === 'boolean' ? !truth : truth;
}

function gravestDoubt(truths: readonly Truth[]): Doubt | undefined {
  const doubts = truths.filter((truth) => typeof truth !== 'boolean');
  return doubts.find(({ aboutNamespace }) => !aboutNamespace) ?? doubts[0];
}
