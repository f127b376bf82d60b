// Edits that are not written yet. A draft can be printed, read as if it were written, and thrown away.
import type { Application } from '../../argocd/application.js';
import type { SourceTree } from '../../argocd/source-tree.js';
import type { Location } from '../../findings/types.js';
import { countUpTo, remember } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';
import { at, type Path } from '../../system/shape.js';
import { editYaml } from '../../yaml/edit/edit.js';
import type { Data } from '../../yaml/edit/spelling.js';
import { locate, type YamlDocument } from '../../yaml/nodes.js';
import { parseYaml } from '../../yaml/parse.js';
import { Source } from '../../yaml/source.js';
import { LiveDocument } from './live-document.js';
import { ScalarEdits } from './scalar-edits.js';

export interface FilePlace {
  tree: SourceTree;
  /** A real path in the tree. The file need not exist. */
  path: string;
  /** Where the document's root starts; that of the file's first document unless given. */
  offset?: number;
}

/** One document that can be written. */
export type Place = FilePlace | { live: Application };

export interface Edit {
  path: Path;
  value: Data;
  /** It only copies what is in effect already, so no rule depends on its value. */
  carried?: boolean;
}

/** What an update wants of one document. The edits depend on what the document holds by then. */
export interface Assignment {
  place: Place;
  edits: (document: unknown) => Edit[];
}

export interface DraftDocument {
  readonly value: unknown;
  /** Gives the other paths that share the value. */
  set(edit: Edit): Path[];
  /** Where the path stands in the draft as it is now. */
  locate(path: Path): Location | undefined;
}

export class Draft {
  readonly live = new Map<Application, LiveDocument>();
  private readonly files = new Map<SourceTree, Map<string, DraftFile>>();
  private readonly trees = new Map<SourceTree, SourceTree>();

  document(place: Place): DraftDocument {
    if ('live' in place) return remember(this.live, place.live, () => new LiveDocument(place.live.manifest.object));
    const inTree = remember(this.files, place.tree, () => new Map<string, DraftFile>());
    return remember(inTree, place.path, () => new DraftFile(place.tree, place.path)).document(offsetOf(place));
  }

  /** The new text of each file of a tree that has changed. */
  textsIn(tree: SourceTree): Map<string, string> {
    const files = [...(this.files.get(tree) ?? [])].filter(([, file]) => file.changed());
    return new Map(files.map(([path, file]) => [path, file.text()]));
  }

  /** A tree as it would be afterwards. Later edits do not show in it. */
  applied(tree: SourceTree): SourceTree {
    return remember(this.trees, tree, () => {
      const texts = this.textsIn(tree);
      return texts.size > 0 ? tree.withEdits(texts) : tree;
    });
  }

  /** The text that a file's edits were planned on; undefined if there was no such file. */
  originalOf(tree: SourceTree, path: string): string | undefined {
    return this.files.get(tree)?.get(path)?.original;
  }
}

/** Names one document among all repositories and clusters. */
export function placeKey(place: Place): string {
  if ('live' in place) return `${place.live.namespace}/${place.live.name}`;
  return `${place.tree.root}/${place.path}#${offsetOf(place)}`;
}

function offsetOf({ tree, path, offset }: FilePlace): number | undefined {
  return offset ?? tree.documents(path)[0]?.root.start;
}

export function isSet(document: unknown, { path, value }: Edit): boolean {
  return at(document, ...path) === value;
}

/** Each document is edited by itself, so that a file of 500 is not parsed 500 times. */
class DraftFile {
  readonly original: string | undefined;
  private readonly source: Source;
  private readonly spans = new Map<number | undefined, Span>();
  /** The lines that edits have added to the document that starts at each offset. */
  private readonly addedLines = new Map<number, number>();
  private separators?: number[];

  constructor(tree: SourceTree, path: string) {
    const parsed = tree.documents(path)[0]?.source;
    this.original = parsed?.text ?? tree.read(path)?.text;
    this.source = parsed ?? new Source(tree.nameOf(path), this.original ?? '');
  }

  document(offset: number | undefined): Span {
    return remember(this.spans, offset, () => new Span(this.source, ...this.boundsAround(offset), this.addedLines));
  }

  changed(): boolean {
    return [...this.spans.values()].some((span) => span.changed);
  }

  text(): string {
    let [text, passed] = ['', 0];
    for (const span of [...this.spans.values()].sort((a, b) => a.start - b.start)) {
      text += this.source.text.slice(passed, span.start) + span.settledText();
      passed = span.end;
    }
    return text + this.source.text.slice(passed);
  }

  private boundsAround(offset: number | undefined): [start: number, end: number] {
    const { text } = this.source;
    if (offset === undefined) return [0, text.length];
    this.separators ??= Array.from(text.matchAll(/^(?:---|\.\.\.)(?=\s|$)/gm), ({ index }) => index);
    const next = countUpTo(this.separators, offset, (index) => index);
    return [this.separators[next - 1] ?? 0, this.separators[next] ?? text.length];
  }
}

class Span implements DraftDocument {
  changed = false;
  private text: string;
  private documents: YamlDocument[];
  private gathered?: ScalarEdits;

  constructor(
    private readonly source: Source,
    readonly start: number,
    readonly end: number,
    private readonly addedLines: Map<number, number>,
  ) {
    this.text = source.text.slice(start, end);
    this.documents = parseYaml(this.text, source.file);
  }

  get value(): unknown {
    return this.documents[0]?.value;
  }

  set(edit: Edit): Path[] {
    // Most documents get one edit, and would gain nothing from gathering.
    if (this.changed && typeof edit.value === 'string' && this.documents[0]) {
      this.gathered ??= new ScalarEdits(this.documents[0]);
      if (this.gathered.take(edit.path, edit.value)) return [];
    }
    try {
      const before = this.settledText();
      const { text, documents, alsoChanged } = editYaml(before, this.source.file, edit, this.documents);
      const added = text.split('\n').length - before.split('\n').length;
      if (added !== 0) this.addedLines.set(this.start, (this.addedLines.get(this.start) ?? 0) + added);
      [this.text, this.documents, this.changed, this.gathered] = [text, documents, true, undefined];
      return alsoChanged;
    } catch (error) {
      throw error instanceof InputError ? new InputError(error.reason, this.inFile(error.location?.line)) : error;
    }
  }

  settledText(): string {
    const result = this.gathered?.result();
    if (result) [this.text, this.documents, this.gathered] = [result.text, result.documents, undefined];
    return this.text;
  }

  locate(path: Path): Location {
    const [document] = this.documents;
    let line = document
      ? ((this.gathered ??= new ScalarEdits(document)).lineOf(path) ?? locate(document, path).line)
      : 1;
    for (const [start, added] of this.addedLines) if (start < this.start) line += added;
    return this.inFile(line);
  }

  private inFile(line = 1): Location {
    return { file: this.source.file, line: this.source.locate(this.start).line + line - 1 };
  }
}
