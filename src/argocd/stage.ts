import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { InputError } from '../system/errors.js';
import { withTemporaryFolder } from '../system/temporary.js';
import type { SourceTree } from './source-tree.js';

const MAX_BYTES = 256 * 2 ** 20;
const MAX_FILES = 20_000;

/** A temporary copy of just the files that one render needs. A renderer never sees, or changes, a checkout. */
export class Stage {
  private bytes = 0;
  private readonly written = new Set<string>();
  /** What a path on the stage is called in errors. Later ones take precedence. */
  private readonly names: [onStage: string, name: string][] = [];

  private constructor(private readonly root: string) {}

  /** Errors from the work name the original files. */
  static use<Result>(work: (stage: Stage) => Promise<Result>): Promise<Result> {
    return withTemporaryFolder('render', async (folder) => {
      const stage = new Stage(folder);
      try {
        return await work(stage);
      } catch (error) {
        if (!(error instanceof InputError) || !error.message.includes(folder)) throw error;
        const location = error.location && { ...error.location, file: stage.renamed(error.location.file) };
        throw new InputError(stage.renamed(error.reason), location);
      }
    });
  }

  /** The absolute path of a place on the stage, which errors will call `name`. */
  place(path: string, name: string): string {
    const onStage = join(this.root, path);
    this.names.unshift([onStage, name]);
    return onStage;
  }

  write(onStage: string, content: string | Buffer): string {
    this.written.add(onStage);
    if ((this.bytes += content.length) > MAX_BYTES || this.written.size > MAX_FILES) {
      throw new InputError(`the source is past the limit of ${MAX_FILES} files or ${MAX_BYTES / 2 ** 20} MiB`);
    }
    mkdirSync(dirname(onStage), { recursive: true });
    writeFileSync(onStage, content);
    return onStage;
  }

  link(onStage: string, target: string): void {
    if (this.written.has(onStage)) return;
    this.written.add(onStage);
    mkdirSync(dirname(onStage), { recursive: true });
    symlinkSync(target, onStage);
  }

  /** Copies a file or a whole folder, with links replaced by what they point to. */
  copy(tree: SourceTree, path: string, onStage: string, parents: string[] = []): void {
    const real = tree.real(path);
    const bytes = tree.bytes(real);
    if (bytes) return void this.write(onStage, bytes);
    if (parents.includes(real)) throw new InputError('its symbolic links form a loop', { file: tree.nameOf(path) });
    for (const name of tree.list(real))
      this.copy(tree, posix.join(real, name), join(onStage, name), [...parents, real]);
  }

  private renamed(text: string): string {
    return this.names.reduce((result, [onStage, name]) => {
      const prefix = name === '.' ? '' : name.replace(/(?<=:)\.$|(?<=\/)\.$/, '').replace(/(?<![:/])$/, '/');
      return result.replaceAll(`${onStage}/`, () => prefix).replaceAll(onStage, () => name);
    }, text);
  }
}
