import { InvalidArgumentError, Option } from 'commander';
import { commaList, duration } from './options.js';

const DAY = 86_400_000;

/** As Go's flags read it. */
export function trueOrFalse(value: string): boolean {
  if (!/^(?:1|t|true|0|f|false)$/i.test(value)) throw new InvalidArgumentError('It must be true or false.');
  return /^[1t]/i.test(value);
}

/** Milliseconds that a timer can wait, again and again. */
export function period(value: string): number {
  const milliseconds = duration(value);
  if (milliseconds < 100 || milliseconds > 24 * DAY) throw new InvalidArgumentError('It must be from 100ms to 24d.');
  return milliseconds;
}

/** A duration whose default the help shows as it is written. */
export function timed(flag: string, description: string, standard: string, parse = duration): Option {
  return new Option(`${flag} <duration>`, description).argParser(parse).default(parse(standard), standard);
}

export function positiveNumber(value: string): number {
  if (!/^\d*\.?\d+$/.test(value) || Number(value) === 0) throw new InvalidArgumentError('It must be above zero.');
  return Number(value);
}

/** A comma list of some of these words, in any case. */
export function someOf(...words: string[]): (value: string, earlier?: string[]) => string[] {
  return (value, earlier) => {
    const items = commaList(value.toLowerCase(), earlier);
    if (items.every((item) => words.includes(item))) return items;
    throw new InvalidArgumentError(`It takes ${words.join(' and ')}.`);
  };
}

export function address(value: string): { host?: string; port: number } {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(value) ?? [];
  if (!port || Number(port) > 65_535) throw new InvalidArgumentError('An address looks like :9090 or 127.0.0.1:9090.');
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

/** A ConfigMap's key may be there and empty, which means the default. */
export function setting<Value>(
  flags: string,
  about: string,
  variable: string,
  parse: (text: string) => Value,
  standard: Value,
): Option {
  const orStandard = (text: string): Value => (text === '' ? standard : parse(text));
  return new Option(flags, about).env(variable).argParser(orStandard).default(standard);
}

/** As in Go, it may be given a value: `--flag=false`. */
export function toggle(flag: string, about: string, variable: string, standard = false): Option {
  return setting(`${flag} [boolean]`, about, variable, trueOrFalse, standard).preset('true');
}
