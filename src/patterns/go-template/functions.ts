import { isFields } from '../../system/shape.js';
import { counted } from '../../system/words.js';
import { print, printf } from './format.js';
import { REGEXP_FUNCTIONS, type Spend } from './regexps.js';
import { SPRIG } from './sprig.js';
import {
  asInteger,
  asText,
  byBytes,
  isNil,
  isTrue,
  joined,
  kindOf,
  lookUp,
  mismatch,
  show,
  TemplateFault,
} from './values.js';

/** Its named parameters are the arguments that it needs. A variadic one takes more. */
export type TemplateFunction = (...args: unknown[]) => unknown;
export interface FunctionTable {
  fixed: Record<string, TemplateFunction>;
  variadic: Record<string, TemplateFunction>;
}

const BUILT_IN: FunctionTable = {
  fixed: {
    not: (value) => !isTrue(value),
    ne: (one, other) => !equal(one, other),
    lt: (one, other) => compare(one, other) < 0,
    le: (one, other) => compare(one, other) <= 0,
    gt: (one, other) => compare(one, other) > 0,
    ge: (one, other) => compare(one, other) >= 0,
    len: lengthOf,
  },
  variadic: {
    // The evaluator stops at the argument that decides, so these see only the case in which none did.
    and: (first, ...rest) => [first, ...rest].at(-1),
    or: (first, ...rest) => [first, ...rest].at(-1),
    eq: (one, other, ...more) => [other, ...more].some((candidate) => equal(one, candidate)),
    index: (owner, ...keys) => keys.reduce(itemOf, owner),
    slice,
    print: (...values) => print(values),
    println: (...values) => `${joined(values, ' ', show)}\n`,
    printf: (format, ...values) => printf(asText(format), values),
    urlquery: (...values) => queryEscaped(print(values)),
  },
};

interface Callable {
  call: (spend: Spend, ...args: unknown[]) => unknown;
  needs: number;
  takesMore?: boolean;
}

export const FUNCTIONS = new Map<string, Callable>();
for (const { fixed, variadic } of [BUILT_IN, SPRIG]) {
  for (const [name, plain] of Object.entries({ ...fixed, ...variadic })) {
    const takesMore = Object.hasOwn(variadic, name);
    FUNCTIONS.set(name, { call: (_spend, ...args) => plain(...args), needs: plain.length, takesMore });
  }
}
for (const [name, call] of Object.entries(REGEXP_FUNCTIONS)) FUNCTIONS.set(name, { call, needs: call.length - 1 });

export function callFunction(name: string, args: unknown[], spend: Spend): unknown {
  const known = FUNCTIONS.get(name);
  if (!known) throw new TemplateFault(`${name} is not a supported function`);
  const { call, needs, takesMore } = known;
  if (args.length < needs || (args.length > needs && !takesMore)) {
    throw new TemplateFault(
      `${name} takes ${takesMore ? 'at least ' : ''}${counted(needs, 'argument')}, not ${args.length}`,
    );
  }
  try {
    return call(spend, ...args);
  } catch (error) {
    throw error instanceof TemplateFault ? new TemplateFault(`${name}: ${error.message}`) : error;
  }
}

function incomparable(one: unknown, other: unknown): never {
  throw new TemplateFault(`it cannot compare ${kindOf(one)} with ${kindOf(other)}`);
}

function equal(one: unknown, other: unknown): boolean {
  if (isNil(one) || isNil(other)) return isNil(one) && isNil(other);
  return typeof one === typeof other && typeof one !== 'object' ? one === other : incomparable(one, other);
}

function compare(one: unknown, other: unknown): number {
  if (typeof one === 'number' && typeof other === 'number') return one - other;
  return typeof one === 'string' && typeof other === 'string' ? byBytes(one, other) : incomparable(one, other);
}

function lengthOf(value: unknown): number {
  if (typeof value === 'string') return Buffer.byteLength(value);
  if (Array.isArray(value)) return value.length;
  return isFields(value) ? Object.keys(value).length : mismatch('a string, list or map', value);
}

function itemOf(owner: unknown, key: unknown): unknown {
  if (isFields(owner)) return lookUp(owner, asText(key));
  if (!Array.isArray(owner)) return mismatch('a list or map', owner);
  const index = asInteger(key);
  if (index < 0 || index >= owner.length) throw new TemplateFault(`the list has no item ${index}`);
  return owner[index];
}

function slice(value: unknown, ...bounds: unknown[]): unknown {
  const [start = 0, end = lengthOf(value)] = bounds.map(asInteger);
  if (start < 0 || start > end || end > lengthOf(value)) throw new TemplateFault(`${start} to ${end} is out of range`);
  return Array.isArray(value) ? value.slice(start, end) : Buffer.from(asText(value)).toString('utf8', start, end);
}

function queryEscaped(text: string): string {
  const escape = (run: string): string => Buffer.from(run).toString('hex').toUpperCase().replace(/../g, '%$&');
  return text.replace(/[^\w.~ -]+/g, escape).replaceAll(' ', '+');
}
