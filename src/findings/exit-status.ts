import type { Finding, Severity } from './types.js';

export const EXIT = { ok: 0, error: 1, usage: 2, unknown: 3 } as const;

export function exitStatus(findings: readonly Finding[], { strict = false }: { strict?: boolean } = {}): number {
  const has = (severity: Severity): boolean => findings.some((finding) => finding.severity === severity);
  if (has('error') || (strict && has('warning'))) return EXIT.error;
  return has('unknown') ? EXIT.unknown : EXIT.ok;
}
