import type { Fields, Path } from '../system/shape.js';
import type { Source } from './source.js';

interface Positioned {
  /** Offset in the source's text. A value that was left out (`key:`) stands at the end of what precedes it. */
  start: number;
  /** Set if the node has an anchor, so that an edit to it may show in other places too. */
  anchor?: string;
}

export interface ScalarNode extends Positioned {
  kind: 'scalar';
  /** `start` to `end` is the text inside any quotes. */
  end: number;
  style: 'plain' | 'single' | 'double' | 'block';
  /** The characters, whatever their type: `1.10` stays `1.10`. */
  text: string;
  value: string | number | boolean | null;
}

export interface MappingNode extends Positioned {
  kind: 'mapping';
  flow: boolean;
  entries: { key: ScalarNode; node: YamlNode }[];
  value: Fields;
}

export interface SequenceNode extends Positioned {
  kind: 'sequence';
  flow: boolean;
  items: YamlNode[];
  value: unknown[];
}

export interface AliasNode extends Positioned {
  kind: 'alias';
  end: number;
  target: ValueNode;
  value: unknown;
}

export type ValueNode = ScalarNode | MappingNode | SequenceNode;
export type YamlNode = ValueNode | AliasNode;

export interface YamlDocument {
  source: Source;
  root: YamlNode;
  value: unknown;
}

export function resolved(node: YamlNode): ValueNode {
  return node.kind === 'alias' ? node.target : node;
}

export function isMergeKey(key: ScalarNode): boolean {
  return key.style === 'plain' && key.text === '<<';
}

/** The mappings that a merge key's value names, strongest first. */
export function mergedMappings(node: YamlNode): ValueNode[] {
  const target = resolved(node);
  return target.kind === 'sequence' ? target.items.map(resolved) : [target];
}

/** The node that gives one key or index its value. The last of a repeated key wins, then merge keys. */
export function childOf(parent: YamlNode, step: string | number): YamlNode | undefined {
  const node = resolved(parent);
  if (node.kind === 'sequence') return typeof step === 'number' ? node.items[step] : undefined;
  if (node.kind !== 'mapping') return undefined;
  const own = node.entries.findLast(({ key }) => key.text === String(step));
  if (own) return own.node;
  return node.entries
    .flatMap(({ key, node: value }) => (isMergeKey(key) ? mergedMappings(value) : []))
    .map((mapping) => childOf(mapping, step))
    .find((child) => child !== undefined);
}

/** The node at a path. The last step may be an alias; `resolved` follows it. */
export function nodeAt(root: YamlNode, path: Path): YamlNode | undefined {
  return path.reduce<YamlNode | undefined>((node, step) => node && childOf(node, step), root);
}

/** The file and line of a path, or of the nearest thing above it that exists. */
export function locate({ source, root }: YamlDocument, path: Path): { file: string; line: number } {
  let node = root;
  for (const step of path) {
    const child = childOf(node, step);
    if (!child) break;
    node = child;
  }
  return source.locate(node.start);
}
