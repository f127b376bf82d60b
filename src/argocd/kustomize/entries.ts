// The `images` of a kustomization, and what `kustomize edit set image` does to them.
import { uniqueBy } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';
import type { Layer } from '../layers.js';
import { type OpenSource, substitute } from '../open-source.js';
import { field, itemsOf, stringOf } from '../settings.js';
import { whereIs, type Written } from '../written.js';

/** An absent field is empty. */
export interface ImageEntry {
  name: string;
  newName: string;
  newTag: string;
  digest: string;
  tagSuffix: string;
  layer: Layer;
}

export interface ImageEntries {
  /** In the order in which Kustomize applies them. */
  applied: ImageEntry[];
  /** Those that a stronger one of the same name replaces, or whose list an override file discards. Weakest first. */
  replaced: ImageEntry[];
}

const KEEP = '*';

export function entriesIn(kustomization: Written): ImageEntry[] {
  return itemsOf(field(kustomization, 'images')).map((entry) => {
    const [name = '', newName = '', newTag = '', digest = '', tagSuffix = ''] = ENTRY_KEYS.map((key) =>
      stringOf(field(entry, key)),
    );
    const target = spell(newName || (newTag || digest ? name : ''), newTag, digest);
    const text = newName ? `${name}=${target}` : target || name;
    return { name, newName, newTag, digest, tagSuffix, layer: { ...entry, kind: 'kustomization', text } };
  });
}

export const ENTRY_KEYS = ['name', 'newName', 'newTag', 'digest', 'tagSuffix'] as const;

/** The entries of the source's own kustomization once Argo CD has set the spec's, or an override file's, in it. */
export function entriesOfSource(open: OpenSource, kustomization: Written): ImageEntries {
  const own = entriesIn(kustomization);
  const lists = open.settings.all('kustomize', 'images');
  const discardedBy = lists.at(-1);
  const discarded = lists
    .slice(0, -1)
    .flatMap(itemsOf)
    .flatMap((item) => parseArgument(open, item, own) ?? [])
    .map((entry) => ({ ...entry, layer: { ...entry.layer, discardedBy } }));
  const set = itemsOf(discardedBy).map((item) => {
    const entry = parseArgument(open, item, own);
    if (entry) return entry;
    throw new InputError('a Kustomize image must be NAME:TAG, NAME@DIGEST or OLD=NEW[:TAG][@DIGEST]', whereIs(item));
  });
  if (set.length === 0) return { applied: own, replaced: discarded };

  const applied = uniqueBy([...set.toReversed(), ...own], ({ name }) => name).sort((a, b) =>
    a.name < b.name ? -1 : 1,
  );
  return { applied, replaced: [...own, ...discarded, ...set].filter((entry) => !applied.includes(entry)) };
}

function parseArgument(open: OpenSource, item: Written, own: readonly ImageEntry[]): ImageEntry | undefined {
  const text = substitute(open, stringOf(item));
  const equals = text.indexOf('=');
  const target = split(text.slice(equals + 1));
  if (equals < 0 && !target.tag && !target.digest) return undefined;
  const name = equals < 0 ? target.name : text.slice(0, equals);
  const existing = own.find((entry) => entry.name === name);
  const orKept = (value: string, kept = ''): string => (value === KEEP ? kept : value);
  return {
    name,
    newName: equals < 0 ? '' : orKept(target.name, existing?.newName),
    newTag: orKept(target.tag, existing?.newTag),
    digest: orKept(target.digest, existing?.digest),
    tagSuffix: '',
    layer: { ...item, kind: 'kustomize-image', text },
  };
}

/** As Kustomize splits a reference: a colon before the first slash belongs to the host. */
export function split(image: string): { name: string; tag: string; digest: string } {
  const [, name = '', tag = '', digest = ''] = /^((?:[^/]+\/)?[^:@]*)(?::([^@]*))?(?:@(.*))?$/s.exec(image) ?? [];
  return { name, tag, digest };
}

/** Kustomize takes an entry's name for a regular expression. Only the dot is modelled. */
export function isPlainName(name: string): boolean {
  return /^[\w./:@-]*$/.test(name);
}

export function matches({ name }: Pick<ImageEntry, 'name'>, image: string): boolean {
  if (image.length < name.length || [...name].some((letter, index) => letter !== '.' && letter !== image[index])) {
    return false;
  }
  return /^(?::[\w.{}-]*)?(?:@[a-zA-Z][a-zA-Z\d]*:[\w.{}-]*)?$/.test(image.slice(name.length));
}

/** A new tag or digest replaces both. */
export function applyEntry({ newName, newTag, digest }: ImageEntry, image: string): string {
  const old = split(image);
  return newTag || digest
    ? spell(newName || old.name, newTag, digest)
    : spell(newName || old.name, old.tag, old.digest);
}

function spell(name: string, tag: string, digest: string): string {
  return name + (tag && `:${tag}`) + (digest && `@${digest}`);
}
