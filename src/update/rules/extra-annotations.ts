import type { Manifest } from '../../manifests/manifest.js';
import { nearest, quoted, RuleFault, suggestion } from './faults.js';
import {
  EXTRA_SETTINGS,
  type PolicySettings,
  type Setting,
  settingAt,
  type Settings,
  settingsFrom,
} from './settings.js';

const OWN_PREFIX = 'lockstep/';
const PULL_REQUEST = { 'pull-request': 'forge', 'pull-request-labels': 'labels' } as const;
const PER_IMAGE = Object.fromEntries(EXTRA_SETTINGS.map((name) => [name, name]));

export function annotationOf(manifest: Manifest, key: string): Setting | undefined {
  const setting = settingAt(manifest, ['metadata', 'annotations', key]);
  return setting && { ...setting, label: key.startsWith(OWN_PREFIX) ? key : key.slice(key.indexOf('/') + 1) };
}

/** An alias as it stands in the key of an annotation, which can hold no further "/". */
export function aliasInKey(alias: string): string {
  return alias.replaceAll('/', '_');
}

/** `lockstep/NAME`, and over it `lockstep/ALIAS.NAME`. */
export function extraSettings(manifest: Manifest, alias?: string): PolicySettings {
  const level = (prefix: string): PolicySettings =>
    settingsFrom(PER_IMAGE, (name) => annotationOf(manifest, prefix + name));
  return { ...level(OWN_PREFIX), ...(alias && level(`${OWN_PREFIX}${aliasInKey(alias)}.`)) };
}

export function pullRequestSettings(manifest: Manifest): Settings<'forge' | 'labels'> {
  return settingsFrom(PULL_REQUEST, (name) => annotationOf(manifest, OWN_PREFIX + name));
}

/** An annotation that sets nothing, and the rules that were probably meant to have it. */
export interface StrayKey {
  fault: RuleFault;
  stops: (alias: string | undefined) => boolean;
}

export interface KnownKeys {
  prefix: string;
  /** What may follow `ALIAS.` */
  perImage: readonly string[];
  /** What may stand alone. */
  wide: readonly string[];
  /** Whether the prefix is also used for other things than update rules. */
  shared?: boolean;
}

export const OWN_KEYS: KnownKeys = {
  prefix: OWN_PREFIX,
  perImage: EXTRA_SETTINGS,
  wide: [...EXTRA_SETTINGS, ...Object.keys(PULL_REQUEST)],
  shared: true,
};

/** What follows the prefix, or a slip for it. A prefix that is short or shared may be one slip from another tool's. */
export function nameUnder(key: string, { prefix, shared }: KnownKeys): string | undefined {
  const written = key.slice(0, key.indexOf('/') + 1);
  const isMeant = written === prefix || (!shared && nearest(written, [prefix], 3));
  return isMeant ? key.slice(written.length) : undefined;
}

function misspeltPrefix(name: string, { prefix }: KnownKeys, aliases: readonly string[]): ReturnType<typeof judgeKey> {
  const alias = aliases.find((known) => name.startsWith(`${known}.`));
  return { reason: 'has a misspelt prefix', fix: `Write ${prefix}${name}.`, meantFor: alias ? [alias] : 'all' };
}

export function strayKeys(manifest: Manifest, known: KnownKeys, aliases: readonly string[]): StrayKey[] {
  return Object.keys(manifest.object.metadata.annotations ?? {}).flatMap((key) => {
    const name = nameUnder(key, known);
    if (name === undefined) return [];
    const inKeys = aliases.map(aliasInKey);
    const stray = key.startsWith(known.prefix) ? judgeKey(name, known, inKeys) : misspeltPrefix(name, known, inKeys);
    if (!stray) return [];
    const location = manifest.locate(['metadata', 'annotations', key]);
    return {
      fault: new RuleFault(`the annotation ${key} ${stray.reason}`, stray.fix, location),
      stops: (alias) => stray.meantFor === 'all' || stray.meantFor.includes(aliasInKey(alias ?? '')),
    };
  });
}

function judgeKey(
  name: string,
  { perImage, wide, shared }: KnownKeys,
  aliases: readonly string[],
): { reason: string; fix: string; meantFor: 'all' | string[] } | undefined {
  if (wide.includes(name)) return undefined;
  if (perImage.includes(name)) {
    return { reason: 'needs an alias', fix: `Give the image an alias, and write ALIAS.${name}.`, meantFor: 'all' };
  }
  const setting = perImage.find((known) => name.endsWith(`.${known}`));
  if (setting) {
    const alias = name.slice(0, -setting.length - 1);
    if (aliases.includes(alias)) return undefined;
    const likely = nearest(alias, aliases, alias.length > 2 ? 1 : 0);
    const fix = likely ? `Write ${quoted(likely)}.` : 'Add an image with that alias, or remove the annotation.';
    return { reason: `is for the alias ${quoted(alias)}, which names no image`, fix, meantFor: likely ? [likely] : [] };
  }
  const reason = 'is not a known setting';
  const alias = aliases.find((known) => name.startsWith(`${known}.`));
  if (alias) return { reason, fix: suggestion(name.slice(alias.length + 1), perImage), meantFor: [alias] };
  return shared && !nearest(name, wide) ? undefined : { reason, fix: suggestion(name, wide), meantFor: 'all' };
}
