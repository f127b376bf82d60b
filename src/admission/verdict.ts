import type { Finding } from '../findings/types.js';
import { uniqueBy } from '../system/collections.js';
import { messageOf } from '../system/errors.js';

/** What is known of a request so far. It is read when the time is up, whether or not the work has ended. */
export class Verdict {
  private readonly parts = new Map<unknown, readonly Finding[]>();

  /** @param onRefusal called when a refusal is known that nothing later can lift */
  constructor(readonly onRefusal: () => void = () => undefined) {}

  /** An `error` refuses. The findings replace any that were given for the same part. */
  set(part: unknown, findings: readonly Finding[]): void {
    this.parts.set(part, findings);
  }

  add(findings: readonly Finding[]): void {
    this.set(findings, findings);
  }

  get findings(): Finding[] {
    return uniqueBy([...this.parts.values()].flat(), ({ message }) => message);
  }
}

export function refuses({ severity }: Finding): boolean {
  return severity === 'error';
}

export function notChecked(what: string, why: unknown): Finding {
  const message = `${what}: ${messageOf(why).replace(/\.$/, '')}.`;
  return { code: 'not-rendered', severity: 'unknown', message };
}

/** One line for a person. */
export function sentence({ message, fix = '' }: Finding): string {
  return `${message} ${fix.split('\n')[0]}`.trim();
}
