// How a new value is spelled, so that every YAML reader takes it as meant and it looks like the rest of its file.
import type { ScalarNode, YamlNode } from '../nodes.js';
import { plainValue } from '../scalars.js';

export type Data = string | boolean | readonly Data[] | { readonly [key: string]: Data };

export interface Layout {
  newline: string;
  /** Columns that a nested mapping is indented by. */
  indent: number;
  /** Columns between a key and the dashes of its list. */
  dashIndent: number;
}

const SAFE = /^\w[\w./@:=+-]*$/;
// What some reader of YAML 1.1 or 1.2 takes for a number or a date, beyond what Kubernetes does.
const RETYPED =
  /^(?:0[xob][\da-f_]+|\d[\d_]*(?::[0-5]?\d)*(?:\.[\d_]*)?(?:e[-+]?\d+)?|\d{4}-\d\d?-\d\d?(?:t\d\d?:.*)?|null|true|false)$/i;

/** Whether the text stays that same text without quotes. */
export function staysText(text: string): boolean {
  return SAFE.test(text) && !text.endsWith(':') && !RETYPED.test(text) && plainValue(text) === text;
}

/** A scalar with any quotes: in the wanted style if that can hold it, else in double quotes. */
export function spellScalar(value: string | boolean, style: ScalarNode['style']): string {
  if (typeof value === 'boolean') return String(value);
  if (style === 'plain' && staysText(value)) return value;
  if (style === 'single' && /^[ -~]*$/.test(value)) return `'${value.replaceAll("'", "''")}'`;
  // Escaped, the value survives any encoding that the file has.
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function spellFlow(value: Data, json: boolean): string {
  // Older readers refuse an unquoted colon between brackets.
  if (typeof value !== 'object') return spellScalar(value, json || String(value).includes(':') ? 'double' : 'plain');
  if (isList(value)) return `[${value.map((item) => spellFlow(item, json)).join(', ')}]`;
  const entries = Object.entries(value).map(([key, item]) => `${spellFlow(key, json)}: ${spellFlow(item, json)}`);
  return `{${entries.join(', ')}}`;
}

/** The lines of a value in block style, starting at column 0. */
export function spellBlock(value: Data, layout: Layout): string[] {
  if (!isNested(value)) return [typeof value === 'object' ? spellFlow(value, false) : spellScalar(value, 'plain')];
  if (isList(value)) {
    return value.flatMap((item) => spellBlock(item, layout).map((line, index) => (index ? '  ' : '- ') + line));
  }
  return Object.entries(value).flatMap(([key, item]) => {
    const [name, lines] = [spellScalar(key, 'plain'), spellBlock(item, layout)];
    return isNested(item) ? [`${name}:`, ...indented(lines, depthOf(item, layout))] : [`${name}: ${lines.join('')}`];
  });
}

/** Whether block style puts the value on lines of its own. */
export function isNested(value: Data): value is Exclude<Data, string | boolean> {
  return typeof value === 'object' && Object.keys(value).length > 0;
}

/** How far a nested value stands to the right of its key. */
export function depthOf(value: Data, layout: Layout): number {
  return isList(value) ? layout.dashIndent : layout.indent;
}

export function indented(lines: readonly string[], columns: number): string[] {
  return lines.map((line) => ' '.repeat(columns) + line);
}

function isList(value: Data): value is readonly Data[] {
  return Array.isArray(value);
}

export function columnOf(text: string, offset: number): number {
  let start = offset;
  while (start > 0 && text[start - 1] !== '\n' && text[start - 1] !== '\r') start--;
  return offset - start;
}

/** The layout of the first nested mapping and list in a document; where it has none, that of kubectl. */
export function layoutOf(text: string, root?: YamlNode): Layout {
  const depths: { mapping?: number; sequence?: number } = {};
  const visit = (node: YamlNode): void => {
    if (node.kind === 'sequence' && !node.flow) node.items.forEach(visit);
    if (node.kind !== 'mapping' || node.flow) return;
    for (const { node: child } of node.entries) {
      if ((child.kind === 'mapping' || child.kind === 'sequence') && !child.flow) {
        depths[child.kind] ??= columnOf(text, child.start) - columnOf(text, node.start);
      }
      visit(child);
    }
  };
  if (root) visit(root);
  return {
    newline: /\r\n|\n|\r/.exec(text)?.[0] ?? '\n',
    indent: depths.mapping ?? 2,
    dashIndent: depths.sequence ?? 0,
  };
}
