import { isFields } from '../../system/shape.js';
import { checkLength, isNil, joined, kindOf, show, sortedEntries, TemplateFault } from './values.js';

const ESCAPES: Record<string, string> = {
  '\x07': 'a',
  '\b': 'b',
  '\f': 'f',
  '\n': 'n',
  '\r': 'r',
  '\t': 't',
  '\v': 'v',
  '\\': '\\',
  '"': '"',
};

/** Go's `%q`. */
export function quoted(text: string): string {
  const escape = (character: string): string => {
    const code = character.codePointAt(0) ?? 0;
    const [letter, digits] = code < 0x80 ? ['x', 2] : code < 0x10000 ? ['u', 4] : ['U', 8];
    return `\\${ESCAPES[character] ?? letter + code.toString(16).padStart(digits, '0')}`;
  };
  return `"${text.replace(/["\\]|(?! )[\p{C}\p{Z}]/gu, escape)}"`;
}

/** Go's `print`, which puts a space between two values if neither is a string. */
export function print(values: readonly unknown[]): string {
  const spaced = (index: number): boolean =>
    index > 0 && typeof values[index] !== 'string' && typeof values[index - 1] !== 'string';
  return joined(values, '', (value, index) => (spaced(index) ? ' ' : '') + show(value));
}

/** Where Go would print a complaint such as `%!d(string=a)` into the result, this fails. */
export function printf(format: string, values: readonly unknown[]): string {
  let [used, length] = [0, 0];
  const convert = (
    whole: string,
    flags: string,
    width: string,
    precision: string | undefined,
    verb: string,
  ): string => {
    if (verb === '%') return '%';
    if (used === values.length) throw new TemplateFault(`${whole} has no value`);
    const value = values[used++];
    const text = formatted(verb, value, precision === undefined ? undefined : Number(precision));
    if (text === undefined) throw new TemplateFault(`${whole} is not supported for ${kindOf(value)}`);
    checkLength((length += text.length + Number(width)));
    const sign = typeof value !== 'number' ? '' : value < 0 ? '-' : flags.includes('+') ? '+' : '';
    const padding = Math.max(Number(width) - sign.length - [...text].length, 0);
    if (flags.includes('-')) return sign + text + ' '.repeat(padding);
    return flags.includes('0') ? sign + '0'.repeat(padding) + text : ' '.repeat(padding) + sign + text;
  };
  const result = format.replace(/%([-+0]*)(\d*)(?:\.(\d*))?(.?)/gs, convert);
  if (used < values.length) throw new TemplateFault('there are more values than places for them');
  return result;
}

/** A number comes without its sign. */
function formatted(verb: string, value: unknown, precision: number | undefined): string | undefined {
  if (typeof value === 'string') {
    const text = precision === undefined ? value : [...value].slice(0, precision).join('');
    if (verb === 'x' && precision === undefined) return Buffer.from(text).toString('hex');
    return verb === 'q' ? quoted(text) : verb === 's' || verb === 'v' ? text : undefined;
  }
  if (typeof value === 'number') {
    const size = Math.abs(value);
    if (verb === 'f') return (precision ?? 6) > 100 ? undefined : size.toFixed(precision ?? 6);
    const radix = { v: 10, d: 10, x: 16, o: 8, b: 2 }[verb];
    return radix && precision === undefined && (verb === 'v' || Number.isInteger(size))
      ? size.toString(radix)
      : undefined;
  }
  const fits = verb === 'v' || (typeof value === 'boolean' ? verb === 't' : verb === 's' && !isNil(value));
  return fits ? show(value) : undefined;
}

/** As Go's encoding/json writes it: keys sorted, and HTML's characters escaped. */
export function toJson(value: unknown): string {
  if (Array.isArray(value)) return `[${joined(value, ',', toJson)}]`;
  if (isFields(value))
    return `{${joined(sortedEntries(value), ',', ([key, item]) => `${toJson(key)}:${toJson(item)}`)}}`;
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value ?? null).replace(/[<>&\u2028\u2029]/g, escape);
}
