import {
  celEnv,
  type CelFunc,
  type CelInput,
  celMethod,
  type CelResult,
  CelScalar,
  type CelValue,
  isCelError,
  isCelMap,
  listType,
  parse,
  plan,
} from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { remember } from '../../system/collections.js';
import { messageOf } from '../../system/errors.js';
import { type Fields, isFields } from '../../system/shape.js';
import type { Doubt } from '../admission/truth.js';

export type Bindings = Record<string, CelInput>;
export type Evaluate = (expression: string, bindings: Bindings) => { value: CelValue } | Doubt;

const { BOOL, DYN } = CelScalar;
const STEP = String.raw`\.\??\w+\b(?!\()|\[\??(?:'[^']*'|"[^"]*")\]`;
const OPTIONAL_CHAIN = new RegExp(String.raw`((?=\.\?|\[\?)(?:\s*(?:${STEP}))+)\s*\.(orValue\(|hasValue\(\))`, 'g');

// The library does not parse optional fields, which nearly every policy uses: `a.?b.orValue(c)`.
const OPTIONALS = [
  celMethod('pathOr', DYN, [listType(DYN), DYN], DYN, function (path, fallback) {
    return follow(this, path) ?? fallback;
  }),
  celMethod('hasPath', DYN, [listType(DYN)], BOOL, function (path) {
    return follow(this, path) !== undefined;
  }),
];

function follow(start: CelValue, path: Iterable<CelValue>): CelValue | undefined {
  return [...path].reduce<CelValue | undefined>(
    (value, key) => (isCelMap(value) ? value.get(key as string) : undefined),
    start,
  );
}

function withoutOptionals(expression: string): string {
  return expression.replace(OPTIONAL_CHAIN, (_, chain: string, ending: string) => {
    const keys = [...chain.matchAll(/'([^']*)'|"([^"]*)"|(\w+)/g)].map(
      ([, single, double, bare]) => single ?? double ?? bare,
    );
    return ending === 'orValue(' ? `.pathOr(${JSON.stringify(keys)}, ` : `.hasPath(${JSON.stringify(keys)})`;
  });
}

/** Any error is a doubt: it may come from a function or a field that only the real engine has. */
export function evaluator(functions: CelFunc[] = []): Evaluate {
  const environment = celEnv({ funcs: [...strings, ...OPTIONALS, ...functions] });
  const programs = new Map<string, (bindings: Bindings) => CelResult>();
  return (expression, bindings) => {
    try {
      const value = remember(programs, expression, () => plan(environment, parse(withoutOptionals(expression))))(
        bindings,
      );
      return isCelError(value) ? cannot(value) : { value };
    } catch (error) {
      return cannot(error);
    }
  };
}

function cannot(error: unknown): Doubt {
  return { reason: `its CEL cannot be evaluated here (${messageOf(error).split('\n')[0]?.slice(0, 200)})` };
}

/** JSON as Kubernetes hands it to CEL: whole numbers are integers. */
export function toBindings(fields: Fields): Bindings {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([key, item]) => (item === undefined ? [] : [[key, toCel(item)]])),
  );
}

function toCel(value: unknown): CelInput {
  if (Array.isArray(value)) return value.map(toCel);
  if (isFields(value)) return new Map(Object.entries(toBindings(value)));
  return (Number.isInteger(value) ? BigInt(value as number) : value) as CelInput;
}
