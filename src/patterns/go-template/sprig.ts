// Sprig's functions that give the same result each time and read nothing from the machine, and Argo CD's `normalize`.
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { at } from '../../system/shape.js';
import { quoted, toJson } from './format.js';
import type { FunctionTable, TemplateFunction } from './functions.js';
import {
  asInteger,
  asList,
  asMap,
  asText,
  byBytes,
  checkLength,
  isNil,
  isTrue,
  joined,
  lookUp,
  show,
  TemplateFault,
} from './values.js';

const onTexts =
  (act: (one: string, other: string) => unknown): TemplateFunction =>
  (one, other) =>
    act(asText(one), asText(other));
const onText =
  (act: (text: string) => unknown): TemplateFunction =>
  (text) =>
    act(asText(text));
const hash = (algorithm: string): TemplateFunction =>
  onText((text) => createHash(algorithm).update(text).digest('hex'));
const shown = (values: unknown[]): string[] => values.filter((value) => !isNil(value)).map(show);

export const SPRIG: FunctionTable = {
  fixed: {
    lower: onText((text) => text.toLowerCase()),
    upper: onText((text) => text.toUpperCase()),
    title: onText((text) => text.replace(/(?<![\p{L}\d_])\p{Ll}/gu, (letter) => letter.toUpperCase())),
    trim: onText((text) => text.trim()),
    nospace: onText((text) => text.replace(/\s/g, '')),
    trimAll: onTexts(trimAll),
    trimPrefix: onTexts((prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
    trimSuffix: onTexts((suffix, text) => (text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text)),
    contains: onTexts((part, text) => text.includes(part)),
    hasPrefix: onTexts((prefix, text) => text.startsWith(prefix)),
    hasSuffix: onTexts((suffix, text) => text.endsWith(suffix)),
    replace: (old, fresh, text) => replace(asText(old), asText(fresh), asText(text)),
    repeat: (count, text) => repeat(asText(text), asInteger(count)),
    trunc: (count, text) =>
      asInteger(count) < 0 ? asText(text).slice(asInteger(count)) : asText(text).slice(0, asInteger(count)),
    substr: (start, end, text) =>
      asText(text).slice(Math.max(asInteger(start), 0), asInteger(end) < 0 ? undefined : asInteger(end)),
    indent,
    nindent: (width, text) => `\n${indent(width, text)}`,
    splitList: onTexts((gap, text) => text.split(gap)),
    split: onTexts((gap, text) => Object.fromEntries(text.split(gap).map((part, index) => [`_${index}`, part]))),
    join: (gap, list) => joined(shown([list].flat()), asText(gap), String),
    base: onText((path) => posix.basename(path) || (path ? '/' : '.')),
    dir: onText((path) => posix.normalize(path.slice(0, path.lastIndexOf('/') + 1)).replace(/(?<=.)\/$/, '')),
    ext: onText((path) => /\.[^./]*$/.exec(path)?.[0] ?? ''),
    normalize: onText((text) =>
      trimAll(
        '-.',
        text
          .toLowerCase()
          .replace(/[^-a-z\d.]/gu, '-')
          .slice(0, 253),
      ),
    ),
    b64enc: onText((text) => Buffer.from(text).toString('base64')),
    b64dec: onText((text) => Buffer.from(text, 'base64').toString()),
    sha1sum: hash('sha1'),
    sha256sum: hash('sha256'),
    toString: (value: unknown) => show(value),
    toJson,
    int: toInteger,
    atoi: onText((text) => (/^[-+]?\d+$/.test(text) ? Number(text) : 0)),
    add1: (value) => toInteger(value) + 1,
    sub: (one, other) => toInteger(one) - toInteger(other),
    empty: (value) => !isTrue(value),
    ternary: (yes, no, condition) => (isTrue(condition) ? yes : no),
    first: (list) => asList(list)[0],
    last: (list) => asList(list).at(-1),
    rest: (list) => asList(list).slice(1),
    initial: (list) => asList(list).slice(0, -1),
    append: (list, item) => [...asList(list), item],
    has: (item, list) => asList(list ?? []).some((other) => isDeepStrictEqual(item, other)),
    sortAlpha: (list) => shown([list].flat()).sort(byBytes),
    hasKey: (map, key) => Object.hasOwn(asMap(map ?? {}), asText(key)),
    get: (map, key) => lookUp(asMap(map ?? {}), asText(key)) ?? '',
    keys: (map) => Object.keys(asMap(map)),
    fail: onText((message) => {
      throw new TemplateFault(message);
    }),
  },
  variadic: {
    default: (fallback, ...given) => (isTrue(given[0]) ? given[0] : fallback),
    coalesce: (...values) => values.find(isTrue),
    quote: (...values) => joined(shown(values), ' ', quoted),
    squote: (...values) => joined(shown(values), ' ', (text) => `'${text}'`),
    cat: (...values) => joined(shown(values), ' ', String),
    add: (...values) => values.map(toInteger).reduce((sum, value) => sum + value, 0),
    mul: (first, ...rest) => rest.map(toInteger).reduce((product, value) => product * value, toInteger(first)),
    list: (...items) => items,
    dict: (...items) =>
      Object.fromEntries(items.flatMap((key, index) => (index % 2 ? [] : [[show(key), items[index + 1] ?? '']]))),
    dig: (first, second, third, ...more) => {
      const args = [first, second, third, ...more];
      return at(asMap(args.at(-1)), ...args.slice(0, -2).map(asText)) ?? args.at(-2);
    },
  },
};

function trimAll(characters: string, text: string): string {
  const [cut, letters] = [new Set(characters), [...text]];
  const stays = (letter: string): boolean => !cut.has(letter);
  return letters.slice(letters.findIndex(stays), letters.findLastIndex(stays) + 1).join('');
}

function replace(old: string, fresh: string, text: string): string {
  return joined(old ? text.split(old) : ['', ...text, ''], fresh, String);
}

function repeat(text: string, count: number): string {
  if (count < 0) throw new TemplateFault('the count is negative');
  checkLength(text.length * count);
  return text.repeat(count);
}

function indent(width: unknown, text: unknown): string {
  const padding = repeat(' ', asInteger(width));
  return padding + replace('\n', `\n${padding}`, asText(text));
}

function toInteger(value: unknown): number {
  return typeof value === 'object' ? 0 : Math.trunc(Number(value)) || 0;
}
