// Finds the characters to replace so that one path of a document gets a value.
import { InputError } from '../../system/errors.js';
import type { Path } from '../../system/shape.js';
import {
  childOf,
  type MappingNode,
  resolved,
  type ScalarNode,
  type SequenceNode,
  type YamlDocument,
  type YamlNode,
} from '../nodes.js';
import {
  columnOf,
  type Data,
  depthOf,
  indented,
  isNested,
  layoutOf,
  spellBlock,
  spellFlow,
  spellScalar,
} from './spelling.js';

export interface Splice {
  start: number;
  end: number;
  text: string;
}

type Collection = MappingNode | SequenceNode;

export function spliceFor(document: YamlDocument, path: Path, value: Data): Splice {
  let node = resolved(document.root);
  let parent: Collection | undefined;
  for (const [depth, step] of path.entries()) {
    if (node.kind === 'scalar' && node.value === null)
      return replace(document, node, parent, nest(path.slice(depth), value));
    if (node.kind === 'scalar' || (node.kind === 'sequence') !== (typeof step === 'number')) {
      const wanted = typeof step === 'number' ? 'a list' : 'a mapping';
      throw refusal(document, node, `${spellPath(path.slice(0, depth)) || 'the document'} is not ${wanted}`);
    }
    const child = childOf(node, step);
    if (!child) {
      if (node.kind === 'sequence' && step !== node.items.length) {
        throw refusal(document, node, `${spellPath(path.slice(0, depth + 1))} is past the end of its list`);
      }
      return append(document, node, nest(path.slice(depth), value));
    }
    [parent, node] = [node, resolved(child)];
  }
  if (node.kind !== 'scalar') {
    const kind = node.kind === 'mapping' ? 'a mapping' : 'a list';
    throw refusal(document, node, `${spellPath(path)} is ${kind}, not a single value`);
  }
  return replace(document, node, parent, value);
}

/** `image.tag`, `images[0].newTag`. */
export function spellPath(path: Path): string {
  return path.map((step, index) => (typeof step === 'number' ? `[${step}]` : index ? `.${step}` : step)).join('');
}

/** The value inside the mappings and lists that a path names. */
export function nest(path: Path, value: Data): Data {
  return path.reduceRight<Data>((inner, step) => (typeof step === 'number' ? [inner] : { [step]: inner }), value);
}

function refusal({ source }: YamlDocument, node: YamlNode, reason: string): InputError {
  return new InputError(reason, source.locate(node.start));
}

function replace(document: YamlDocument, node: ScalarNode, parent: Collection | undefined, value: Data): Splice {
  const { text } = document.source;
  if (node.style === 'block') return replaceInBlockScalar(document, node, value);
  const start = isLeftOut(node) ? endOf(text, node) : node.start - quotesOf(node);
  const end = endOf(text, node);
  if (parent?.kind === 'mapping' && !parent.flow && isNested(value)) {
    const layout = layoutOf(text, document.root);
    const lines = indented(spellBlock(value, layout), columnOf(text, parent.start) + depthOf(value, layout));
    // A comment after the key stays on the key's line.
    const lineEnd = endOfLine(text, end);
    const from = text.slice(0, start).trimEnd().length;
    return { start: from, end: lineEnd, text: [text.slice(end, lineEnd), ...lines].join(layout.newline) };
  }
  const keepsStyle = typeof value !== 'object' && (!parent?.flow || node.style !== 'plain' || node.text.includes(':'));
  const spelled = keepsStyle ? spellScalar(value, node.style) : spellFlow(value, isJson(document));
  return { start, end, text: isLeftOut(node) ? ` ${spelled}` : spelled };
}

function replaceInBlockScalar(document: YamlDocument, node: ScalarNode, value: Data): Splice {
  const old = node.text.trim();
  if (typeof value !== 'string' || old === '' || old.includes('\n')) {
    throw refusal(document, node, 'a block of several lines cannot be replaced by one value');
  }
  const start = document.source.text.indexOf(old, node.start);
  return { start, end: start + old.length, text: value };
}

/** Adds the one entry or item that `addition` holds. */
function append(document: YamlDocument, collection: Collection, addition: Data): Splice {
  if (collection.flow) return appendInFlow(document, collection, addition);
  const { text } = document.source;
  const layout = layoutOf(text, document.root);
  const lines = indented(spellBlock(addition, layout), columnOf(text, collection.start));
  const at = endOfLine(text, endOf(text, collection));
  return { start: at, end: at, text: ['', ...lines].join(layout.newline) };
}

function appendInFlow(document: YamlDocument, collection: Collection, addition: Data): Splice {
  const { text } = document.source;
  const spelled = spellFlow(addition, isJson(document)).slice(1, -1);
  const last = lastChildOf(collection);
  if (!last) return { start: collection.start + 1, end: collection.start + 1, text: spelled };

  const lastStart = collection.kind === 'mapping' ? (collection.entries.at(-1)?.key ?? last).start : last.start;
  const [, indent] = /^([ \t]*)["']?$/.exec(text.slice(lastStart - columnOf(text, lastStart), lastStart)) ?? [];
  const at = endOf(text, last);
  return { start: at, end: at, text: `,${indent === undefined ? ' ' : layoutOf(text).newline + indent}${spelled}` };
}

function isJson({ root }: YamlDocument): boolean {
  if (root.kind === 'mapping') return root.flow && root.entries.every(({ key }) => key.style === 'double');
  return root.kind === 'sequence' && root.flow;
}

function lastChildOf(collection: Collection): YamlNode | undefined {
  return collection.kind === 'mapping' ? collection.entries.at(-1)?.node : collection.items.at(-1);
}

function isLeftOut(node: ScalarNode): boolean {
  return node.style === 'plain' && node.start === node.end;
}

function quotesOf(node: ScalarNode): number {
  return node.style === 'single' || node.style === 'double' ? 1 : 0;
}

/** The offset just past a node's last character. */
function endOf(text: string, node: YamlNode): number {
  if (node.kind === 'alias') return node.end;
  if (node.kind === 'scalar') {
    if (isLeftOut(node)) return past(text, node.end, /["']?[ \t]*:(?:[ \t]+[&!][^\s,\]}]*)*/y);
    if (node.style !== 'block') return node.end + quotesOf(node);
    // Blank lines after a block belong to it only if it keeps them.
    const upToEnd = text.slice(0, node.end);
    return (node.text.endsWith('\n\n') ? upToEnd.replace(/(?:\r\n|\n|\r)$/, '') : upToEnd.trimEnd()).length;
  }
  const last = lastChildOf(node);
  const inner = last ? endOf(text, last) : node.start + 1;
  return node.flow ? past(text, inner, /(?:[\s,]|#[^\r\n]*[\r\n])*[\]}]/y) : inner;
}

function endOfLine(text: string, offset: number): number {
  return past(text, offset, /[^\r\n]*/y);
}

function past(text: string, offset: number, sticky: RegExp): number {
  sticky.lastIndex = offset;
  return sticky.test(text) ? sticky.lastIndex : offset;
}
