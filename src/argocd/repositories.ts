import type { Application, ApplicationSource } from './application.js';
import type { SourceTree } from './source-tree.js';

export type RepositoryAddress = Pick<ApplicationSource, 'repoURL' | 'targetRevision' | 'chart'>;

/** The files of a repository at a revision. A chart from a chart repository stands at the root of its tree. */
export interface Repositories {
  /**
   * Gives the same tree for the same address. The project chooses among Argo CD's credentials.
   * @throws InputError or UnavailableError
   */
  open(address: RepositoryAddress, asker: Pick<Application, 'project'>): Promise<SourceTree>;
}

/** The same repositories as they would be after some edits: for a tree, the new text of each path. */
export function withEdits(
  repositories: Repositories,
  editsOf: (tree: SourceTree) => ReadonlyMap<string, string> | undefined,
): Repositories {
  return {
    async open(address, asker) {
      const tree = await repositories.open(address, asker);
      const edits = editsOf(tree);
      return edits?.size ? tree.withEdits(edits) : tree;
    },
  };
}
