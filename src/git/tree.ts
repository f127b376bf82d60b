import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../system/errors.js';
import { removeFolder, temporaryFolder } from '../system/temporary.js';
import type { Git } from './command.js';
import { pathInCheckout } from './names.js';

/** A folder that shows the files of a commit. */
export interface Tree {
  readonly root: string;
  readonly git: Git;
  move(from: string, to: string): Promise<void>;
  /** Refuses files whose present content would be lost by writing them. */
  requireClean(paths: readonly string[]): Promise<void>;
}

/** A folder of Lockstep's own, with its index and repository outside it. Whatever else is found there is discarded. */
export class OwnTree implements Tree {
  readonly root: string;
  readonly git: Git;

  constructor(git: Git, folder: string) {
    this.root = join(folder, 'tree');
    mkdirSync(this.root, { recursive: true });
    this.git = git.with({
      cwd: this.root,
      env: { GIT_WORK_TREE: this.root, GIT_INDEX_FILE: join(folder, 'index') },
      config: [
        ['core.sparseCheckout', 'false'],
        ['core.splitIndex', 'false'],
      ],
    });
  }

  async show(commit: string): Promise<void> {
    await this.git.text(['read-tree', '--reset', '-u', commit]);
    await this.git.text(['clean', '-ffdxq']);
    const entries = (await this.git.text(['ls-files', '--stage', '-z'])).split('\0');
    const links = entries.filter((entry) => entry.startsWith('120000')).map((entry) => entry.replace(/^.*?\t/, ''));
    for (const link of links.filter((path) => !this.staysInside(path))) rmSync(join(this.root, link), { force: true });
  }

  move(_from: string, to: string): Promise<void> {
    return this.show(to);
  }

  requireClean(): Promise<void> {
    return Promise.resolve();
  }

  private staysInside(link: string): boolean {
    try {
      pathInCheckout(this.root, link);
      return true;
    } catch (error) {
      if (error instanceof InputError) return false;
      throw error;
    }
  }
}

/** The files of a commit in a temporary folder. */
export async function temporaryTree(git: Git, commit: string): Promise<{ tree: OwnTree; remove: () => Promise<void> }> {
  const folder = temporaryFolder('git');
  const remove = (): Promise<void> => removeFolder(folder);
  try {
    const tree = new OwnTree(git, folder);
    await tree.show(commit);
    return { tree, remove };
  } catch (error) {
    await remove();
    throw error;
  }
}
