import { posix } from 'node:path';
import { InputError } from '../system/errors.js';
import { NotRenderedError } from './errors.js';
import { matchesGlob } from './globs.js';
import type { OpenSource } from './open-source.js';
import type { SourceTree } from './source-tree.js';
import { rootsIn, type Written } from './written.js';

const MANIFEST_FILE = /\.(?:yaml|yml|json|jsonnet)$/;
const SKIP_MARKER = '+argocd:skip-file-rendering';

/** The documents of a source of plain manifests. */
export function documentsOfDirectory({ tree, folder, settings }: OpenSource): Written[] {
  const [include, exclude] = [settings.text('directory', 'include'), settings.text('directory', 'exclude')];
  const anyName = settings.flag('directory', 'disableExtensionFilter');
  const recurse = settings.flag('directory', 'recurse');
  return [...tree.walk(folder, () => recurse)]
    .filter((path) => {
      const relative = folder === '.' ? path : path.slice(folder.length + 1);
      if (!anyName && !MANIFEST_FILE.test(path)) return false;
      if (exclude && matchesGlob(exclude, relative, 'flat')) return false;
      return !include || matchesGlob(include, relative, 'flat');
    })
    .flatMap((path) => documentsOfFile(tree, path));
}

function documentsOfFile(tree: SourceTree, path: string): Written[] {
  const text = tree.read(path)?.text;
  if (text === undefined || text.includes(SKIP_MARKER)) return [];
  if (posix.extname(path) === '.jsonnet')
    throw new NotRenderedError(`Lockstep does not run Jsonnet (${tree.nameOf(path)})`);
  try {
    return rootsIn(tree, path);
  } catch (error) {
    // Argo CD passes over broken YAML unless it looks like a manifest.
    const matters = path.endsWith('.json') || ['apiVersion:', 'kind:', 'metadata:'].every((key) => text.includes(key));
    if (matters || !(error instanceof InputError)) throw error;
    return [];
  }
}
