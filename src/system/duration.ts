const UNITS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 60e3, h: 3600e3, d: 86400e3 };
// Escaped, since one wide character makes the whole bundle slower to load.
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|\u00b5s|ms|s|m|h|d)/gy;
// Go's own limit, 292 years. Every date that it leads to can be printed.
const LONGEST = 2 ** 63 / 1e6;

/** Milliseconds in a Go duration such as `1h30m`, with `d` for days added. Undefined if it is not one. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  const parts = [...text.matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== text) return undefined;
  const total = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNITS[unit] ?? 0), 0);
  return total <= LONGEST ? total : undefined;
}

/** A duration in its largest whole unit, for people: `250ms`, `45s`, `3h`. */
export function formatDuration(milliseconds: number): string {
  for (const unit of ['d', 'h', 'm', 's']) {
    const size = UNITS[unit] ?? 1;
    if (milliseconds >= 2 * size || (milliseconds > 0 && milliseconds % size === 0)) {
      return `${Math.floor(milliseconds / size)}${unit}`;
    }
  }
  return `${Math.round(milliseconds)}ms`;
}
