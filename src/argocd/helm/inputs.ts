// What an Application gives to `helm template`. The render and the layers both start from here.
import { posix } from 'node:path';
import { uniqueBy } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';
import { NotRenderedError } from '../errors.js';
import { matchesGlob } from '../globs.js';
import { type OpenSource, substitute } from '../open-source.js';
import { field, itemsOf, stringOf } from '../settings.js';
import type { SourceTree } from '../source-tree.js';
import { valueOf, whereIs, type Written } from '../written.js';

export interface TreeFile {
  tree: SourceTree;
  path: string;
}

export interface Parameter {
  name: string;
  /** With the build environment filled in. */
  value: string;
  forceString: boolean;
  /** Its value, or the entry if it has none. */
  written: Written;
}

const GLOB = /[*?[]/;

/** The files that one `valueFiles` list names, weakest first. */
export function valuesFilesOf(open: OpenSource, list: Written | undefined): TreeFile[] {
  const optional = open.settings.flag('helm', 'ignoreMissingValueFiles');
  const named = itemsOf(list).map((entry) => ({ entry, file: fileNamedBy(open, entry) }));
  const keyOf = ({ tree, path }: TreeFile): string => `${tree.root}/${path}`;
  // A file that is named outright keeps its own place, even if an earlier pattern matches it.
  const outright = new Set(named.map(({ file }) => keyOf(file)));
  const files = named.flatMap(({ entry, file }) => {
    const isPattern = GLOB.test(file.path);
    const found = isPattern ? matchesOf(file) : [file].filter(({ tree, path }) => tree.kind(path) === 'file');
    if (found.length === 0 && !optional) {
      throw new InputError(`the values file ${file.tree.nameOf(file.path)} does not exist`, whereIs(entry));
    }
    return isPattern ? found.filter((match) => !outright.has(keyOf(match))) : found;
  });
  return uniqueBy(files, keyOf);
}

/** The file of an entry of `valueFiles`, or of a file parameter's `path`. */
function fileNamedBy(open: OpenSource, entry: Written): TreeFile {
  const text = stringOf(entry);
  const [first = ''] = text.split('/');
  const lent = open.refs.get(first);
  if (!lent && /^\$(?!\{|ARGOCD_)/.test(first)) {
    throw new InputError(`no source of the Application has "ref: ${first.slice(1)}"`, whereIs(entry));
  }
  const path = substitute(open, lent ? text.slice(first.length) : text);
  if (/^[a-z][a-z\d+.-]*:/i.test(path)) throw new NotRenderedError('it takes a values file from a URL');
  const tree = lent ?? open.tree;
  try {
    return { tree, path: tree.resolve(open.folder, path) };
  } catch (error) {
    throw error instanceof InputError && !error.location ? new InputError(error.reason, whereIs(entry)) : error;
  }
}

function matchesOf({ tree, path: pattern }: TreeFile): TreeFile[] {
  const base = posix.dirname(`${pattern.slice(0, pattern.search(/[*?[{]/))}x`);
  const depth = pattern.includes('**') ? Infinity : pattern.split('/').length;
  const folders = [base];
  const matches: string[] = [];
  for (const path of tree.walk(base, (folder) => folder.split('/').length < depth && folders.push(folder) > 0)) {
    if (matchesGlob(pattern, path, 'path') && tree.kind(path) === 'file') matches.push(path);
  }
  // A folder's own files come before those of the folders in it.
  const rank = (path: string): number => folders.indexOf(posix.dirname(path));
  return matches.sort((a, b) => rank(a) - rank(b)).map((path) => ({ tree, path: tree.real(path) }));
}

/** The entries of one `parameters` list, weakest first: Helm applies `--set-string` after `--set`. */
export function parametersOf(open: OpenSource, list: Written | undefined): Parameter[] {
  const parameters = itemsOf(list).map((entry): Parameter => {
    const name = stringOf(field(entry, 'name'));
    if (!name) throw new InputError('a Helm parameter has no name', whereIs(entry));
    const [value, forced] = [field(entry, 'value'), field(entry, 'forceString')];
    const forceString = forced !== undefined && valueOf(forced) === true;
    return { name, value: substitute(open, stringOf(value)), forceString, written: value ?? entry };
  });
  return parameters.sort((a, b) => Number(a.forceString) - Number(b.forceString));
}

/** The entries of one `fileParameters` list, each with its file's text as its value. */
export function fileParametersOf(open: OpenSource, list: Written | undefined): Parameter[] {
  return itemsOf(list).map((entry) => {
    const written = field(entry, 'path') ?? entry;
    const { tree, path } = fileNamedBy(open, written);
    const value = tree.bytes(path)?.toString();
    if (value === undefined) throw new InputError(`the file ${tree.nameOf(path)} does not exist`, whereIs(written));
    return { name: stringOf(field(entry, 'name')), value, forceString: true, written };
  });
}
