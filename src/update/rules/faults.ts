import type { Finding, Location, Subject } from '../../findings/types.js';

/** Why one rule cannot work as written. It becomes a finding, and the other rules go on. */
export class RuleFault extends Error {
  override readonly name = 'RuleFault';

  constructor(
    message: string,
    readonly fix: string,
    readonly location?: Location,
  ) {
    super(message);
  }
}

/** Gathers the findings about the rules of one object or file. */
export class Faults {
  readonly findings: Finding[] = [];
  private readonly known = new Set<string>();

  constructor(private readonly subject?: Subject) {}

  add({ message, fix, location }: RuleFault, severity: 'error' | 'warning' = 'error'): void {
    // A setting that several rules inherit is at fault only once.
    const key = JSON.stringify([message, location?.file, location?.line]);
    if (this.known.has(key)) return;
    this.known.add(key);
    const where = { ...(this.subject && { subject: this.subject }), ...(location && { location }) };
    this.findings.push({ code: 'invalid-config', severity, message, fix, ...where });
  }

  /** What `read` gives, or undefined if it meets a fault. */
  async attempt<Result>(read: () => Result | Promise<Result>): Promise<Result | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof RuleFault)) throw error;
      this.add(error);
      return undefined;
    }
  }
}

export function quoted(text: string): string {
  return JSON.stringify(text.length > 120 ? `${text.slice(0, 120)}…` : text);
}

/** The known word that a text is most likely a slip for, within `slips` wrong, missing, extra or swapped letters. */
export function nearest(text: string, known: readonly string[], slips = 2): string | undefined {
  for (let allowed = 0; allowed <= slips; allowed++) {
    const found = known.find((word) => within(text.toLowerCase(), word.toLowerCase(), allowed));
    if (found !== undefined) return found;
  }
  return undefined;
}

function within(a: string, b: string, slips: number): boolean {
  if (slips === 0 || a === b) return a === b;
  let same = 0;
  while (a[same] === b[same]) same++;
  const rest = (skipA: number, skipB: number): boolean =>
    within(a.slice(same + skipA), b.slice(same + skipB), slips - 1);
  return rest(1, 1) || rest(1, 0) || rest(0, 1) || (a[same] === b[same + 1] && a[same + 1] === b[same] && rest(2, 2));
}

/** The fix for a word that is none of the known ones. */
export function suggestion(text: string, known: readonly string[]): string {
  const likely = nearest(text, known);
  return likely === undefined ? `Use one of: ${known.join(', ')}.` : `Write ${quoted(likely)}.`;
}
