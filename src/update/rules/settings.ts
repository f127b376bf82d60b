import type { Location } from '../../findings/types.js';
import type { Manifest } from '../../manifests/manifest.js';
import { at, isFields, type Path } from '../../system/shape.js';
import { quoted, RuleFault, suggestion } from './faults.js';

/** One value as a person wrote it, in any tool's form. */
export interface Setting {
  /** What they called it, for messages. */
  label: string;
  text: string;
  /** Set if it was written as a list. */
  items?: string[];
  location?: Location;
}

/** The settings that only Lockstep has: `lockstep/…` annotations, and options of a comment. */
export const EXTRA_SETTINGS = [
  'minimum-age',
  'allow-downgrade',
  'suffix',
  'sort-key',
  'order',
  'hold-rollback',
  'pin-digest',
] as const;
export const POLICY_SETTINGS = ['strategy', 'range', 'filter', 'ignore', 'platforms', ...EXTRA_SETTINGS] as const;

export type Settings<Name extends string> = Partial<Record<Name, Setting>>;
export type PolicySettings = Settings<(typeof POLICY_SETTINGS)[number]>;

export function faultIn({ label, text, location }: Setting, reason: string, fix: string): RuleFault {
  return new RuleFault(`${label} ${quoted(text)} ${reason}`, fix, location);
}

/** A field or an annotation of an object. Undefined if it is absent or null. */
export function settingAt(manifest: Manifest, path: Path): Setting | undefined {
  const value = at(manifest.object, ...path);
  if (value === undefined || value === null) return undefined;
  const [label, location] = [String(path.at(-1)), manifest.locate(path)];
  const values: unknown[] = Array.isArray(value) ? value : [value];
  // A number has already lost its spelling: 1.10 is 1.1 by now.
  if (values.some((item) => typeof item === 'object' || typeof item === 'number')) {
    throw new RuleFault(`${label} is not text`, 'Write its value in quotes.', location);
  }
  const items = values.map((item) => String(item).trim());
  return { label, text: items.join(','), ...(Array.isArray(value) && { items }), location };
}

/** The settings that are present, under our names for them. */
export function settingsFrom<Name extends string>(
  names: Readonly<Record<string, Name>>,
  find: (theirName: string) => Setting | undefined,
): Settings<Name> {
  const settings: Settings<Name> = {};
  for (const [theirs, ours] of Object.entries(names)) {
    const setting = find(theirs);
    // An empty list clears an outer level's list, while any other empty value is as good as none.
    if (setting && (setting.text !== '' || setting.items || ours === 'ignore')) settings[ours] = setting;
  }
  return settings;
}

/** Refuses a field that the resource does not have, which an API server would drop in silence. */
export function requireKnownFields(manifest: Manifest, path: Path, known: readonly string[]): void {
  const fields = at(manifest.object, ...path) ?? {};
  const name = path.findLast((step) => typeof step === 'string');
  if (!isFields(fields)) {
    throw new RuleFault(`${name} is not a mapping`, `Its fields are: ${known.join(', ')}.`, manifest.locate(path));
  }
  const stray = Object.keys(fields).find((key) => !known.includes(key));
  if (stray === undefined) return;
  const location = manifest.locate([...path, stray]);
  throw new RuleFault(`${name} has no field ${quoted(stray)}`, suggestion(stray, known), location);
}

export function listOf(setting: Setting | undefined): string[] {
  return (setting?.items ?? setting?.text.split(',') ?? []).map((item) => item.trim()).filter(Boolean);
}

export function booleanOf(setting: Setting | undefined): boolean | undefined {
  if (!setting) return undefined;
  if (/^(1|t|true)$/i.test(setting.text)) return true;
  if (/^(0|f|false)$/i.test(setting.text)) return false;
  throw faultIn(setting, 'is neither true nor false', 'Write "true" or "false".');
}

export function oneOf<Word extends string>(setting: Setting | undefined, words: readonly Word[]): Word | undefined {
  if (!setting) return undefined;
  const word = words.find((known) => known === setting.text.toLowerCase());
  if (word === undefined) throw faultIn(setting, 'is not known', suggestion(setting.text, words));
  return word;
}

/** The same fields without those that are undefined. */
export function present<Value extends object>(value: Value): Value {
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as Value;
}
