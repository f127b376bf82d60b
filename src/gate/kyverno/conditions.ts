// The conditions of `preconditions`, of `deny`, of an attestation and of an exception.
import { isDeepStrictEqual } from 'node:util';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { at, listAt, stringAt } from '../../system/shape.js';
import { all, any, type Truth } from '../admission/truth.js';
import { compareAmounts, holds } from './scalar.js';
import { attempt, undecided, type Variables } from './variables.js';

type Operator = (key: unknown, value: unknown) => boolean;

const OPERATORS = new Map<string, Operator>([
  ['equal', equals],
  ['equals', equals],
  ['notequal', (key, value) => !equals(key, value)],
  ['notequals', (key, value) => !equals(key, value)],
  ['anyin', (key, value) => memberships(key, value).includes(true)],
  ['allin', (key, value) => !memberships(key, value).includes(false)],
  ['in', (key, value) => !memberships(key, value).includes(false)],
  ['anynotin', (key, value) => memberships(key, value).includes(false)],
  ['notin', (key, value) => memberships(key, value).includes(false)],
  ['allnotin', (key, value) => !memberships(key, value).includes(true)],
  ['greaterthan', ordered('>')],
  ['greaterthanorequals', ordered('>=')],
  ['lessthan', ordered('<')],
  ['lessthanorequals', ordered('<=')],
]);

/** A list of conditions that must all hold, or a block with `any` and `all`. With no conditions it is true. */
export function conditionsHold(conditions: unknown, variables: Variables): Truth {
  const each = (list: unknown[]): Truth[] =>
    list.map((condition) => attempt(() => conditionHolds(condition, variables)));
  if (Array.isArray(conditions)) return all(each(conditions));
  const choices = listAt(conditions, 'any');
  return all([choices.length === 0 || any(each(choices)), ...each(listAt(conditions, 'all'))]);
}

function conditionHolds(condition: unknown, variables: Variables): boolean {
  const name = stringAt(condition, 'operator') ?? '';
  const operator = OPERATORS.get(name.toLowerCase()) ?? undecided(`it uses the operator ${name}`);
  return operator(variables.substitute(at(condition, 'key')), variables.substitute(at(condition, 'value')));
}

function equals(key: unknown, value: unknown): boolean {
  const order = compareAmounts(key, value);
  if (order !== undefined) return order === 0;
  return typeof key === 'string' && typeof value === 'string'
    ? matchesWildcard(value, key)
    : isDeepStrictEqual(key, value);
}

function ordered(sign: string): Operator {
  return (key, value) =>
    holds(compareAmounts(key, value) ?? undecided('it compares values that are not amounts'), sign);
}

/** For each of the keys, whether it is among the values. Wildcards work on either side. */
function memberships(key: unknown, value: unknown): boolean[] {
  const texts = (side: unknown): string[] =>
    [side].flat().map((item) => stringAt(item) ?? JSON.stringify(item ?? null));
  const values = texts(typeof value === 'string' && value.trimStart().startsWith('[') ? jsonList(value) : value);
  return texts(key).map((one) => values.some((other) => matchesWildcard(other, one) || matchesWildcard(one, other)));
}

function jsonList(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
