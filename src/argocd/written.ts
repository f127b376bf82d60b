import type { Location } from '../findings/types.js';
import { at, type Path } from '../system/shape.js';
import { locate, nodeAt, resolved, type YamlDocument, type YamlNode } from '../yaml/nodes.js';
import type { SourceTree } from './source-tree.js';

/** A document that holds settings or values. */
export interface Holder {
  /** The Application itself, one of its override files, or any other file. */
  kind: 'spec' | 'override' | 'file';
  value: unknown;
  /** Set for a file of a repository. Not for a spec, nor for a file inside a packaged chart. */
  file?: { tree: SourceTree; path: string };
  document?: YamlDocument;
  /** Set if the document is the text of `helm.values`. Its offsets then count in that text. */
  within?: Written;
  locate(path: Path): Location | undefined;
}

/** One place in a holder. */
export interface Written {
  holder: Holder;
  /** From the root of the holder, with keys as they are spelled there. */
  path: Path;
}

export function valueOf({ holder, path }: Written, ...below: Path): unknown {
  return at(holder.value, ...path, ...below);
}

export function beneath({ holder, path }: Written, ...below: Path): Written {
  return { holder, path: [...path, ...below] };
}

export function whereIs({ holder, path }: Written): Location | undefined {
  return holder.locate(path);
}

/** It may be an alias. Undefined for a live Application. */
export function nodeOf({ holder, path }: Written): YamlNode | undefined {
  return holder.document && nodeAt(holder.document.root, path);
}

/** A scalar's characters, so that `1.10` stays `1.10`. Undefined for null and for anything else. */
export function textOf(written: Written): string | undefined {
  const value = valueOf(written);
  if (typeof value === 'string') return value;
  if (typeof value !== 'number' && typeof value !== 'boolean') return undefined;
  const node = nodeOf(written);
  const scalar = node && resolved(node);
  return scalar?.kind === 'scalar' ? scalar.text : String(value);
}

/** The root of a document. */
export function rootOf(document: YamlDocument, rest: Partial<Holder> = {}): Written {
  const { value } = document;
  return { holder: { kind: 'file', value, document, locate: (path) => locate(document, path), ...rest }, path: [] };
}

/** The root of each document of a file; none if there is no such file. */
export function rootsIn(tree: SourceTree, path: string, kind: Holder['kind'] = 'file'): Written[] {
  const file = tree.options.packaged ? undefined : { tree, path: tree.real(path) };
  return tree.documents(path).map((document) => rootOf(document, { kind, file }));
}
