import { InputError } from '../../system/errors.js';
import { type Path, stringAt } from '../../system/shape.js';
import { parseYaml } from '../../yaml/parse.js';
import { startsWith } from '../helm/value-path.js';
import { field, stringOf } from '../settings.js';
import type { SourceTree } from '../source-tree.js';
import { valueOf, type Written } from '../written.js';
import { isRemote, pathNamedBy } from './kustomization.js';

interface Target {
  path: Path;
  kind: string;
  builtIn: boolean;
}

/**
 * False only if an entry of `patches`, `patchesStrategicMerge` or `patchesJson6902` can neither change, add nor remove
 * an image. Most patches set replicas, resources or variables, and those need no render.
 */
export function mayChangeImages(tree: SourceTree, folder: string, entry: Written, targets: readonly Target[]): boolean {
  const patches = patchesOf(tree, folder, entry);
  if (!patches || patches.length === 0) return true;
  return patches.some((patch) => {
    const text = JSON.stringify(patch);
    if (/image(?!Pull)|"\$|:null|local-config|"kind":"\w*List"/i.test(text)) return true;
    if (Array.isArray(patch)) return patch.some((operation) => reachesImage(operation, targets));
    // Kustomize knows no merge keys for a custom resource, so a patch replaces its lists whole.
    const aimedAt = targets.filter(({ kind }) => field(entry, 'target') ?? kind === stringAt(patch, 'kind'));
    return aimedAt.some(({ path, builtIn }) => !builtIn && text.includes(`"${listAbove(path)}":`));
  });
}

function listAbove(path: Path): string | number | undefined {
  return path[path.findIndex((step) => typeof step === 'number') - 1];
}

function reachesImage(operation: unknown, targets: readonly Target[]): boolean {
  const steps = stringAt(operation, 'path')?.split('/').slice(1);
  if (!steps || !['add', 'replace', 'remove', 'test'].includes(stringAt(operation, 'op') ?? '')) return true;
  // Adding to a list, or taking from it, moves its other items.
  const touched = /^(?:-|-?\d+)$/.test(steps.at(-1) ?? '') ? steps.slice(0, -1) : steps;
  return touched[0] === 'kind' || targets.some(({ path }) => startsWith(path.map(String), touched));
}

function patchesOf(tree: SourceTree, folder: string, entry: Written): unknown[] | undefined {
  const bare = typeof valueOf(entry) === 'string' ? stringOf(entry) : undefined;
  const inline = bare?.includes('\n') ? bare : stringOf(field(entry, 'patch'));
  const path = bare ?? stringOf(field(entry, 'path'));
  try {
    if (!inline && isRemote(path)) return undefined;
    const documents = inline ? parseYaml(inline, '') : tree.documents(pathNamedBy(tree, folder, entry, path));
    return documents.map(({ value }) => value);
  } catch (error) {
    // The render will say what is wrong with it.
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
