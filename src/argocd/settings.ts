import { InputError } from '../system/errors.js';
import { isFields } from '../system/shape.js';
import { beneath, textOf, valueOf, whereIs, type Written } from './written.js';

/** A key of Argo CD's own, which Go decodes whatever its case. A null counts as absent. */
export function field(parent: Written | undefined, ...keys: string[]): Written | undefined {
  const [key, ...rest] = keys;
  if (!parent || key === undefined) return parent;
  const fields = valueOf(parent);
  if (!isFields(fields)) return undefined;
  const spelled = Object.keys(fields).findLast((name) => name.toLowerCase() === key.toLowerCase());
  return spelled === undefined || fields[spelled] === null ? undefined : field(beneath(parent, spelled), ...rest);
}

/** @throws InputError if it is there and is not a list */
export function itemsOf(list: Written | undefined): Written[] {
  const items = list && valueOf(list);
  if (!list || items === undefined || items === null) return [];
  if (!Array.isArray(items)) throw new InputError(`${list.path.join('.')} must be a list`, whereIs(list));
  return items.map((_, index) => beneath(list, index));
}

/** @throws InputError if it is there and is not text, which Argo CD refuses */
export function stringOf(written: Written | undefined): string {
  const value = written && valueOf(written);
  if (!written || typeof value === 'string') return (value as string | undefined) ?? '';
  const advice = textOf(written) === undefined ? '' : '; put it in quotes';
  throw new InputError(`${written.path.join('.')} must be text${advice}`, whereIs(written));
}

/**
 * A source as its spec and its override files give it. Argo CD applies each file as a JSON merge patch: mappings merge,
 * and a list or a text replaces the one before it.
 */
export class Settings {
  /** @param roots the source in the spec, then each override file that exists */
  constructor(readonly roots: readonly Written[]) {}

  /** Every place that sets it, weakest first. */
  all(...keys: string[]): Written[] {
    return this.roots.flatMap((root) => field(root, ...keys) ?? []);
  }

  /** The place whose list or scalar is in effect. */
  last(...keys: string[]): Written | undefined {
    return this.all(...keys).at(-1);
  }

  text(...keys: string[]): string {
    return stringOf(this.last(...keys));
  }

  flag(...keys: string[]): boolean {
    const written = this.last(...keys);
    return written !== undefined && valueOf(written) === true;
  }

  items(...keys: string[]): Written[] {
    return itemsOf(this.last(...keys));
  }

  /** A mapping, merged through all the places. */
  merged(...keys: string[]): unknown {
    const [first, ...patches] = this.all(...keys).map((written) => valueOf(written));
    return patches.reduce(mergePatch, first);
  }
}

export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch;
  const merged = new Map(Object.entries(isFields(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}
