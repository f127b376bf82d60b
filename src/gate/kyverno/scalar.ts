// One value against one leaf of a pattern: `a.io/* | b.io/*`, `!*:latest`, `>=1Gi`, `1-10`.
import { matchesWildcard } from '../../patterns/wildcard.js';
import { isFields } from '../../system/shape.js';

const AMOUNT = '[-+]?\\d+(?:\\.\\d+)?[A-Za-z]*';
const RANGE = new RegExp(`^(${AMOUNT})(!?)-(${AMOUNT})$`);
const NUMBER = '(?:\\d+(?:\\.\\d*)?|\\.\\d+)';
const QUANTITY = new RegExp(`^([-+]?${NUMBER}(?:[eE][-+]?\\d+)?)([numkMGTPE]|[KMGTPE]i)?$`);
const DURATION_PART = new RegExp(`(${NUMBER})(ns|us|µs|ms|s|m|h)`, 'gy');
const NANOSECONDS: Record<string, number> = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 6e10, h: 3.6e12 };

export function fitsScalar(value: unknown, pattern: unknown): boolean {
  if (typeof pattern === 'string') {
    const fitsAll = (choice: string): boolean => choice.split('&').every((term) => fitsTerm(value, term.trim()));
    return value === pattern || pattern.split('|').some(fitsAll);
  }
  if (typeof pattern === 'number')
    return value === pattern || (typeof value === 'string' && value !== '' && Number(value) === pattern);
  if (pattern === null) return !value;
  return isFields(pattern) ? isFields(value) : typeof pattern === 'boolean' && value === pattern;
}

function fitsTerm(value: unknown, term: string): boolean {
  const [, low, outside, high] = RANGE.exec(term) ?? [];
  if (low !== undefined) {
    return outside
      ? fitsTerm(value, `<${low}`) || fitsTerm(value, `>${high}`)
      : fitsTerm(value, `>=${low}`) && fitsTerm(value, `<=${high}`);
  }
  const operator = (term.length > 1 && /^(?:[<>]=?|!)/.exec(term)?.[0]) || '';
  const operand = term.slice(operator.length).trim();
  const order = compareAmounts(value ?? 0, operand);
  if (order !== undefined) return holds(order, operator);
  if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'boolean') return false;
  return (operator === '' || operator === '!') && matchesWildcard(operand, String(value)) === (operator === '');
}

/** Whether the sign of a comparison meets `<`, `<=`, `>`, `>=`, `!` or, for equality, nothing. */
export function holds(order: number, operator: string): boolean {
  if (operator === '!') return order !== 0;
  if (order === 0) return operator === '' || operator.endsWith('=');
  return operator.startsWith(order < 0 ? '<' : '>');
}

/** Undefined unless both are durations or both are quantities. */
export function compareAmounts(left: unknown, right: unknown): number | undefined {
  const texts = [left, right].map((side) => (typeof side === 'string' || typeof side === 'number' ? String(side) : ''));
  for (const read of [durationOf, quantityOf]) {
    const [a, b] = texts.map(read);
    if (a !== undefined && b !== undefined) return Math.sign(a - b);
  }
  return undefined;
}

function durationOf(text: string): number | undefined {
  const unsigned = text.replace(/^[-+]/, '');
  if (unsigned === '0') return 0;
  const parts = [...unsigned.matchAll(DURATION_PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== unsigned) return undefined;
  const total = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (NANOSECONDS[unit] ?? 0), 0);
  return Math.round(text.startsWith('-') ? -total : total);
}

function quantityOf(text: string): number | undefined {
  const [, amount, unit = ' '] = QUANTITY.exec(text) ?? [];
  if (amount === undefined) return undefined;
  const factor = unit.endsWith('i')
    ? 1024 ** ' KMGTPE'.indexOf(unit.charAt(0))
    : 1000 ** ('num kMGTPE'.indexOf(unit) - 3);
  return Number((Number(amount) * factor).toPrecision(15));
}
