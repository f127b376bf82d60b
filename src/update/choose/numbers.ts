import { compareValues } from '../../image/version.js';

const FIELDS = /^v?(\d+(?:[-._]\d+)*)$/;
const DATED = /^v?(\d+(?:[-._T]\d+)*)Z?(?:[-._]g?[0-9a-f]{6,40})?$/;

/** The numbers of a tag such as `41` or `v3-10.2`. */
export function numericFields(text: string): bigint[] | undefined {
  return FIELDS.exec(text)?.[1]?.split(/\D/).map(BigInt);
}

/** A decimal number as its whole part and its fraction, which is padded to the longest tag's length. */
export function decimalFields(text: string): bigint[] | undefined {
  const [, whole, fraction = ''] = /^(\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  return whole === undefined ? undefined : [BigInt(whole), BigInt(fraction.padEnd(128, '0'))];
}

/** The year and the later numbers of a tag such as `v2026-9-01`, `24.04` or `20260130T1205-3f2a1bc`. */
export function calendarFields(text: string): bigint[] | undefined {
  const [first = '', ...rest] = DATED.exec(text)?.[1]?.split(/\D/) ?? [];
  if (/^\d\d$/.test(first) && rest.length > 0) return [`20${first}`, ...rest].map(BigInt);
  const date = /^((?:19|20)\d\d)(?:(0[1-9]|1[0-2])(?:([0-3]\d)(\d+)?)?)?$/.exec(first)?.slice(1);
  return date && [...date.filter(Boolean), ...rest].map(BigInt);
}

export function compareFields<Field extends bigint | number>(a: readonly Field[], b: readonly Field[]): number {
  for (const [index, left] of a.entries()) {
    const right = b[index];
    if (left !== right) return right === undefined ? 1 : compareValues(left, right);
  }
  return a.length < b.length ? -1 : 0;
}

/** By text, but with runs of digits as numbers: `r10` is above `r9`. */
export function compareNaturally(a: string, b: string): number {
  const padded = (text: string): string => text.replace(/\d+/g, (digits) => digits.padStart(20, '0'));
  return compareValues(padded(a), padded(b));
}
