import { type Fields, isFields } from '../../system/shape.js';

export const MAX_TEXT_LENGTH = 2 ** 20;

export class TemplateFault extends Error {
  constructor(
    message: string,
    /** Where in the template. */
    public offset?: number,
  ) {
    super(message);
  }
}

const stringMaps = new WeakSet<object>();

/** A copy that acts as Go's `map[string]string`, in which `index` finds an empty string for a missing key. */
export function stringMap(entries: Record<string, string>): Record<string, string> {
  const map = { ...entries };
  stringMaps.add(map);
  return map;
}

export function lookUp(map: Fields, key: string): unknown {
  if (Object.hasOwn(map, key)) return map[key];
  return stringMaps.has(map) ? '' : undefined;
}

export function isNil(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

export function isTrue(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isFields(value) ? Object.keys(value).length > 0 : Boolean(value);
}

export function byBytes(one: string, other: string): number {
  return Buffer.compare(Buffer.from(one), Buffer.from(other));
}

export function sortedEntries(map: Fields): [string, unknown][] {
  return Object.entries(map).sort(([one], [other]) => byBytes(one, other));
}

export function checkLength(length: number): void {
  if (length > MAX_TEXT_LENGTH) throw new TemplateFault(`it gives more than ${MAX_TEXT_LENGTH} characters`);
}

/** Joins as it goes, so that a huge result is refused before it is made. */
export function joined<Item>(
  items: readonly Item[],
  gap: string,
  print: (item: Item, index: number) => string,
): string {
  let text = '';
  items.forEach((item, index) => checkLength((text += (index > 0 ? gap : '') + print(item, index)).length));
  return text;
}

/** As Go's `%v` prints it. */
export function show(value: unknown): string {
  if (Array.isArray(value)) return `[${joined(value, ' ', show)}]`;
  if (isFields(value)) return `map[${joined(sortedEntries(value), ' ', ([key, item]) => `${key}:${show(item)}`)}]`;
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? `${value}` : '<nil>';
}

export function kindOf(value: unknown): string {
  if (isNil(value)) return 'a missing value';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a map';
  return `a ${typeof value}`;
}

export function mismatch(wanted: string, value: unknown): never {
  throw new TemplateFault(`it needs ${wanted}, not ${kindOf(value)}`);
}

export const asText = (value: unknown): string => (typeof value === 'string' ? value : mismatch('a string', value));
export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : mismatch('a list', value));
export const asMap = (value: unknown): Fields => (isFields(value) ? value : mismatch('a map', value));
export const asInteger = (value: unknown): number =>
  Number.isSafeInteger(value) ? Number(value) : mismatch('a whole number', value);
