// Reading a document again after each edit would take quadratic time where it has thousands of markers.
import { isDeepStrictEqual } from 'node:util';
import { InputError } from '../../system/errors.js';
import { at, type Fields, type Path } from '../../system/shape.js';
import { spellScalar } from '../../yaml/edit/spelling.js';
import { isMergeKey, type ScalarNode, type YamlDocument, type YamlNode } from '../../yaml/nodes.js';
import { parseYaml } from '../../yaml/parse.js';

/** Nothing, such as a type's tag, stands between the key or the dash and the value. */
const BARE = /(?<=[:-][ \t]+["']?)/y;

/** Gathers the edits that can move no line and reach no other value, and proves them all with one reading. */
export class ScalarEdits {
  private readonly scalars = new Map<string, ScalarNode>();
  private readonly texts = new Map<ScalarNode, string>();

  /** The document's value is changed in place. Its nodes and its source stay as they were read. */
  constructor(private readonly document: YamlDocument) {
    this.collect(document.root, [], false);
  }

  lineOf(path: Path): number | undefined {
    const node = this.scalars.get(JSON.stringify(path));
    return node && this.document.source.locate(node.start).line;
  }

  /** False if it is not such an edit. */
  take(path: Path, text: string): boolean {
    const node = this.scalars.get(JSON.stringify(path));
    if (!node || at(this.document.value, ...path) !== (this.texts.get(node) ?? node.value)) return false;
    (at(this.document.value, ...path.slice(0, -1)) as Fields)[path.at(-1) ?? ''] = text;
    this.texts.set(node, text);
    return true;
  }

  /** Undefined if none was taken. @throws InputError if the result would not read back as intended */
  result(): { text: string; documents: YamlDocument[] } | undefined {
    if (this.texts.size === 0) return undefined;
    const { source, value } = this.document;
    let [text, passed] = ['', 0];
    for (const [{ start, end, style }, next] of [...this.texts].sort(([a], [b]) => a.start - b.start)) {
      const quotes = style === 'plain' ? 0 : 1;
      text += source.text.slice(passed, start - quotes) + spellScalar(next, style);
      passed = end + quotes;
    }
    text += source.text.slice(passed);
    const documents = parseYaml(text, source.file);
    if (isDeepStrictEqual(documents[0]?.value, value)) return { text, documents };
    throw new InputError('its values cannot be set without changing what else the file says', { file: source.file });
  }

  private collect(node: YamlNode, path: Path, inFlow: boolean): void {
    if (node.anchor !== undefined) return;
    if (node.kind === 'sequence') node.items.forEach((item, index) => this.collect(item, [...path, index], node.flow));
    else if (node.kind === 'mapping') {
      const lastOfEach = new Map(node.entries.map((entry) => [entry.key.text, entry]));
      for (const { key, node: child } of lastOfEach.values()) {
        if (!isMergeKey(key)) this.collect(child, [...path, key.text], node.flow);
      }
    } else if (node.kind === 'scalar' && path.length > 0 && this.isSimple(node, inFlow)) {
      this.scalars.set(JSON.stringify(path), node);
    }
  }

  private isSimple({ style, start, end }: ScalarNode, inFlow: boolean): boolean {
    const { text } = this.document.source;
    if (style === 'block' || (style === 'plain' && (inFlow || start === end))) return false;
    BARE.lastIndex = start;
    return BARE.test(text) && !/[\r\n]/.test(text.slice(start, end));
  }
}
