import { COLLECTION_STYLE, type Event, EVENT_ID, getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml';
import { InputError } from '../system/errors.js';
import type { Fields } from '../system/shape.js';
import {
  type AliasNode,
  isMergeKey,
  type MappingNode,
  mergedMappings,
  resolved,
  type ScalarNode,
  type SequenceNode,
  type ValueNode,
  type YamlDocument,
  type YamlNode,
} from './nodes.js';
import { plainValue } from './scalars.js';
import type { Source } from './source.js';

/** How many values the aliases of one file may stand for. */
export const MAX_ALIASED_VALUES = 1_000_000;
// A long text counts as many values.
const CHARACTERS_IN_A_VALUE = 32;
export const MAX_DEPTH = 200;

const STYLES: Record<number, ScalarNode['style']> = {
  [SCALAR_STYLE.PLAIN]: 'plain',
  [SCALAR_STYLE.SINGLE_QUOTED]: 'single',
  [SCALAR_STYLE.DOUBLE_QUOTED]: 'double',
};

export const UNRENDERED_TEMPLATE =
  'this is an unrendered template ("{{"): give the chart\'s folder, or the output of the tool that renders it';

/** Turns js-yaml's events into nodes that carry both their position and their value. */
export class TreeBuilder {
  private next = 0;
  private lastEnd: number;
  private values = 0;
  private aliasedValues = 0;
  private depth = 0;
  /** The greatest depth beneath the node that is being read, with its aliases expanded. */
  private deepest = 0;
  private readonly anchors = new Map<string, { node: ValueNode; values: number; height: number }>();

  constructor(
    private readonly source: Source,
    private readonly span: string,
    private readonly offset: number,
    private readonly events: readonly Event[],
  ) {
    this.lastEnd = offset;
  }

  documents(): YamlDocument[] {
    const documents: YamlDocument[] = [];
    while (this.events[this.next++]?.type === EVENT_ID.DOCUMENT) {
      this.anchors.clear();
      while (!this.closes()) {
        const root = this.node();
        if (root.value !== null) documents.push({ source: this.source, root, value: root.value });
      }
    }
    return documents;
  }

  private closes(): boolean {
    const closes = (this.events[this.next]?.type ?? EVENT_ID.POP) === EVENT_ID.POP;
    if (closes) this.next++;
    return closes;
  }

  private node(): YamlNode {
    const event = this.events[this.next++];
    if (!event || event.type === EVENT_ID.DOCUMENT || event.type === EVENT_ID.POP) {
      throw this.fault('broken YAML: a value is missing', this.lastEnd);
    }
    if (event.type === EVENT_ID.ALIAS) return this.alias(event.anchorStart, event.anchorEnd);

    const [before, deepestBeside] = [this.values++, this.deepest];
    this.deepest = ++this.depth;
    let node: ValueNode;
    if (event.type === EVENT_ID.SCALAR) node = this.scalar(event);
    else {
      const [start, flow] = [this.offset + event.start, event.style === COLLECTION_STYLE.FLOW];
      node = event.type === EVENT_ID.MAPPING ? this.mapping(start, flow) : this.sequence(start, flow);
    }
    this.depth--;
    if (event.anchorStart >= 0) {
      node.anchor = this.span.slice(event.anchorStart, event.anchorEnd);
      this.anchors.set(node.anchor, { node, values: this.values - before, height: this.deepest - this.depth });
    }
    this.deepest = Math.max(this.deepest, deepestBeside);
    return node;
  }

  private alias(nameStart: number, nameEnd: number): AliasNode {
    const name = this.span.slice(nameStart, nameEnd);
    const start = this.offset + nameStart - 1;
    const anchored = this.anchors.get(name);
    if (!anchored) throw this.fault('broken YAML: an alias names no finished anchor before it', start);
    this.values += anchored.values;
    if ((this.aliasedValues += anchored.values) > MAX_ALIASED_VALUES) {
      throw this.fault(`its aliases expand past the limit of ${MAX_ALIASED_VALUES} values`, start);
    }
    this.deepest = Math.max(this.deepest, this.depth + anchored.height);
    if (this.deepest > MAX_DEPTH) throw this.fault(`its aliases nest past the limit of ${MAX_DEPTH} levels`, start);
    this.lastEnd = this.offset + nameEnd;
    return { kind: 'alias', start, end: this.lastEnd, target: anchored.node, value: anchored.node.value };
  }

  private scalar(event: ScalarEvent): ScalarNode {
    const written = event.valueStart >= 0;
    const start = written ? this.offset + event.valueStart : this.lastEnd;
    const end = written ? this.offset + event.valueEnd : this.lastEnd;
    const style = STYLES[event.style] ?? 'block';
    const text = written ? getScalarValue(this.span, event) : '';
    const typed =
      style === 'plain' && (event.tagStart < 0 || this.span.slice(event.tagStart, event.tagEnd) !== '!!str');
    this.lastEnd = end;
    this.values += Math.floor(text.length / CHARACTERS_IN_A_VALUE);
    return { kind: 'scalar', start, end, style, text, value: typed ? plainValue(text) : text };
  }

  private sequence(start: number, flow: boolean): SequenceNode {
    const items: YamlNode[] = [];
    while (!this.closes()) items.push(this.node());
    return { kind: 'sequence', start, flow, items, value: items.map((item) => item.value) };
  }

  private mapping(start: number, flow: boolean): MappingNode {
    const mapping: MappingNode = { kind: 'mapping', start, flow, entries: [], value: {} };
    while (!this.closes()) {
      const key = this.key();
      const node = this.node();
      mapping.entries.push({ key, node });
      if (isMergeKey(key)) this.merge(mapping.value, node);
      else assign(mapping.value, key.text, node.value);
    }
    return mapping;
  }

  private key(): ScalarNode {
    const key = resolved(this.node());
    if (key.kind === 'scalar') return key;
    // `{{ .Values.x }}` is valid YAML: a mapping whose key is a mapping.
    if (this.source.text.startsWith('{{', key.start - 1)) throw this.fault(UNRENDERED_TEMPLATE, key.start);
    throw this.fault('broken YAML: a key must be text', key.start);
  }

  private merge(into: Fields, node: YamlNode): void {
    for (const merged of mergedMappings(node)) {
      if (merged.kind !== 'mapping') throw this.fault('broken YAML: "<<" merges only mappings', node.start);
      for (const [key, value] of Object.entries(merged.value)) if (!Object.hasOwn(into, key)) assign(into, key, value);
    }
  }

  private fault(reason: string, offset: number): InputError {
    return new InputError(reason, this.source.locate(offset));
  }
}

function assign(fields: Fields, key: string, value: unknown): void {
  if (key !== '__proto__') fields[key] = value;
  else Object.defineProperty(fields, key, { value, enumerable: true, writable: true, configurable: true });
}
