import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isChart } from './helm.js';
import { kustomizationIn } from './kustomize.js';
import { InputError } from '../system/errors.js';
import { stringAt, stringsAt } from '../system/shape.js';
import { readTextFile, unreadable } from '../system/text-file.js';
import { parseYaml } from '../yaml/parse.js';

export const MAX_FOLDER_ENTRIES = 200_000;

/** Something that gives objects: a file, or a folder that a tool renders. */
export interface Unit {
  type: 'file' | 'kustomize' | 'helm';
  path: string;
}

export function renderedUnit(folder: string): Unit | undefined {
  if (kustomizationIn(folder)) return { type: 'kustomize', path: folder };
  return isChart(folder) ? { type: 'helm', path: folder } : undefined;
}

/**
 * The units beneath a folder. What a kustomization builds on is left out, since only the overlay's result is applied
 * and a base often holds placeholders. Hidden entries and `node_modules` are passed over.
 */
export function unitsIn(root: string): Unit[] {
  const units = [...walk(root, false, { folders: new Set(), entries: 0 })];
  const parts = new Set(units.flatMap(({ type, path }) => (type === 'kustomize' ? partsOf(path) : [])));
  return units.filter((unit) => !parts.has(resolve(unit.path)) && standsAlone(unit));
}

function* walk(
  folder: string,
  inKustomization: boolean,
  seen: { folders: Set<string>; entries: number },
): Generator<Unit> {
  const [real, names] = readFolder(folder);
  if (seen.folders.has(real)) return;
  seen.folders.add(real);
  if ((seen.entries += names.length) > MAX_FOLDER_ENTRIES) {
    throw new InputError(`the input holds more than the limit of ${MAX_FOLDER_ENTRIES} files`, { file: folder });
  }

  const rendered = renderedUnit(folder);
  if (rendered && (rendered.type === 'kustomize' || !inKustomization)) yield rendered;
  if (rendered?.type === 'helm') return;
  const owned = inKustomization || rendered !== undefined;
  for (const name of names.filter((name) => !name.startsWith('.') && name !== 'node_modules').sort()) {
    const path = join(folder, name);
    const type = typeOf(path);
    if (type === 'folder') yield* walk(path, owned, seen);
    else if (type === 'file' && !owned && /\.(?:ya?ml|json)$/i.test(name)) yield { type: 'file', path };
  }
}

function readFolder(folder: string): [string, string[]] {
  try {
    return [realpathSync(folder), readdirSync(folder)];
  } catch (error) {
    throw unreadable(folder, error);
  }
}

function typeOf(path: string): 'file' | 'folder' | 'other' {
  try {
    const stats = statSync(path);
    return stats.isDirectory() ? 'folder' : stats.isFile() ? 'file' : 'other';
  } catch {
    // A broken link is an error only if its name says that it is a manifest, and then reading it reports the cause.
    return 'file';
  }
}

function descriptionOf(file: string): unknown {
  return parseYaml(readTextFile(file).text, file)[0]?.value;
}

function partsOf(folder: string): string[] {
  const kustomization = descriptionOf(kustomizationIn(folder) ?? folder);
  return ['resources', 'bases', 'components'].flatMap((list) =>
    stringsAt(kustomization, list).map((part) => resolve(folder, part)),
  );
}

function standsAlone({ type, path }: Unit): boolean {
  if (type === 'helm') return stringAt(descriptionOf(join(path, 'Chart.yaml')), 'type') !== 'library';
  return type === 'file' || stringAt(descriptionOf(kustomizationIn(path) ?? path), 'kind') !== 'Component';
}
