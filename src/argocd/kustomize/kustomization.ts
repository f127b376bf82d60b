import { posix } from 'node:path';
import { InputError } from '../../system/errors.js';
import { isFields } from '../../system/shape.js';
import { kustomizationOf, type OpenSource } from '../open-source.js';
import { stringOf } from '../settings.js';
import type { SourceTree } from '../source-tree.js';
import { rootsIn, valueOf, whereIs, type Written } from '../written.js';

/** The root of a folder's kustomization. */
export function readKustomization(tree: SourceTree, folder: string): Written {
  const path = kustomizationOf(tree, folder);
  if (!path) throw new InputError('the folder has no kustomization.yaml', { file: tree.nameOf(folder) });
  const [root] = rootsIn(tree, path);
  if (root && isFields(valueOf(root))) return root;
  throw new InputError('a kustomization must be a mapping, and not empty', { file: tree.nameOf(path) });
}

export function isRemote(reference: string): boolean {
  return /^(?:[a-z][a-z\d+]*:\/\/|git::|[\w.-]+@[\w.-]+[:/]|github\.com[:/])/i.test(reference);
}

/** The path in the tree that a kustomization's entry names, before links are followed. */
export function pathNamedBy(tree: SourceTree, folder: string, entry: Written, text = stringOf(entry)): string {
  const path = posix.join(folder, text);
  // Kustomize would resolve an absolute path on this machine.
  if (text.startsWith('/') || path.split('/')[0] === '..') {
    throw new InputError(`the path ${JSON.stringify(text)} leaves the repository`, whereIs(entry));
  }
  tree.real(path);
  return path;
}

/** The components that the Application adds to its kustomization. */
export function componentsOfSource({ settings, tree, folder }: OpenSource): Written[] {
  const optional = settings.flag('kustomize', 'ignoreMissingComponents');
  return settings
    .items('kustomize', 'components')
    .filter((entry) => !optional || tree.kind(pathNamedBy(tree, folder, entry)));
}
