// Edits by splicing text, since no YAML library writes a file back byte for byte. Each edit is proved by reading the
// result again.
import { InputError } from '../../system/errors.js';
import { at, type Path } from '../../system/shape.js';
import { nodeAt, resolved, type YamlDocument } from '../nodes.js';
import { parseYaml } from '../parse.js';
import { type Data, layoutOf, spellBlock } from './spelling.js';
import { nest, spellPath, spliceFor } from './splice.js';

export interface YamlEdit {
  /** Which of the file's documents that are not empty; the first unless given. */
  document?: number;
  /** Missing keys are added. The index just past the end of a list adds an item. */
  path: Path;
  value: Data;
}

export interface EditedYaml {
  text: string;
  documents: YamlDocument[];
  /** Other places in the document that now have the value too, because they share it through an anchor. */
  alsoChanged: Path[];
}

/**
 * Gives one path a value, and leaves every other character as it is. A value that comes through an alias or a merge
 * key is changed where it is written.
 * @throws InputError if the file has something else in the way, or would not read back as intended
 */
export function editYaml(text: string, file: string, edit: YamlEdit, documents = parseYaml(text, file)): EditedYaml {
  const { document: index = 0, path, value } = edit;
  const before = documents[index];
  if (!before && index > 0) throw new InputError(`it has no document number ${index + 1}`, { file });
  const edited = before ? spliced(before, path, value) : withFirstDocument(text, nest(path, value));

  const after = readBack(edited, file);
  const result = after?.[index];
  if (after && result && after.length === Math.max(documents.length, 1) && holds(result, path, value)) {
    const others = differences(before?.value, result.value, []).filter((other) => !overlaps(other, path));
    if (others.every((other) => sharesNode(result, other, path))) {
      return { text: edited, documents: after, alsoChanged: others };
    }
  }
  throw new InputError(`${spellPath(path)} cannot be set without changing what else the file says`, { file });
}

function spliced(document: YamlDocument, path: Path, value: Data): string {
  const { text } = document.source;
  const splice = spliceFor(document, path, value);
  return text.slice(0, splice.start) + splice.text + text.slice(splice.end);
}

function withFirstDocument(text: string, value: Data): string {
  const layout = layoutOf(text);
  const comments = text === '' || /[\r\n]$/.test(text) ? text : text + layout.newline;
  return comments + [...spellBlock(value, layout), ''].join(layout.newline);
}

function readBack(text: string, file: string): YamlDocument[] | undefined {
  try {
    return parseYaml(text, file);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

function holds(document: YamlDocument, path: Path, value: Data): boolean {
  return differences(at(document.value, ...path), value, []).length === 0;
}

/** The outermost paths at which two values differ. */
function differences(before: unknown, after: unknown, path: Path): Path[] {
  if (typeof before !== 'object' || typeof after !== 'object' || !before || !after)
    return before === after ? [] : [path];
  if (Array.isArray(before) !== Array.isArray(after)) return [path];
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) =>
    differences(at(before, key), at(after, key), [...path, Array.isArray(after) ? Number(key) : key]),
  );
}

function overlaps(one: Path, other: Path): boolean {
  return one.slice(0, other.length).every((step, index) => step === other[index]);
}

/** Whether `other` leads to a node that is also on the way to `path`. */
function sharesNode({ root }: YamlDocument, other: Path, path: Path): boolean {
  const target = (steps: Path): unknown => {
    const node = nodeAt(root, steps);
    return node && resolved(node);
  };
  const shared = target(other);
  return shared !== undefined && path.some((_, depth) => target(path.slice(0, depth + 1)) === shared);
}
