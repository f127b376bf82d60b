// The repositories that one run reads, and for those that it can write, how.
import { existsSync, realpathSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import type { Application } from '../../argocd/application.js';
import type { RepositoryAddress } from '../../argocd/repositories.js';
import type { RepositoryStore } from '../../argocd/repository-store.js';
import { SourceTree } from '../../argocd/source-tree.js';
import type { GitAccess } from '../../git/access.js';
import { type Checkout, findCheckout } from '../../git/checkout.js';
import { sameRepository } from '../../git/url.js';
import type { Workspace } from '../../git/workspace.js';
import { remember } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';

/** A folder of the user's, or a clone of one branch. */
export class Origin {
  private refreshed?: Promise<void>;
  private opened?: Promise<Workspace>;

  constructor(
    public tree: SourceTree,
    private readonly files: { checkout: Checkout | undefined } | { workspace: Workspace; access?: GitAccess },
  ) {}

  get isLocal(): boolean {
    return 'checkout' in this.files;
  }

  get branch(): string | undefined {
    return 'checkout' in this.files ? this.files.checkout?.branch : this.files.workspace.branch;
  }

  /** Undefined for a folder. */
  get url(): string | undefined {
    return 'workspace' in this.files ? this.files.workspace.url : undefined;
  }

  get access(): GitAccess | undefined {
    return 'access' in this.files ? this.files.access : undefined;
  }

  get inGit(): boolean {
    return 'workspace' in this.files || this.files.checkout !== undefined;
  }

  /** The remote that a push goes to, if the user's checkout knows this URL only as another of its remotes. */
  pushesInsteadOf(url: string): string | undefined {
    const checkout = 'checkout' in this.files ? this.files.checkout : undefined;
    const names = checkout?.remotes.filter((remote) => sameRepository(remote.url, url)).map(({ name }) => name) ?? [];
    const used = checkout?.pushRemote?.name;
    return used && names.length > 0 && !names.includes(used) ? used : undefined;
  }

  /** The submodule, or other checkout within this one, that holds a file. */
  innerCheckoutOf(path: string): string | undefined {
    const steps = path.split('/');
    const folders = steps.slice(1).map((_, depth) => steps.slice(0, depth + 1).join('/'));
    return folders.find((folder) => existsSync(join(this.tree.root, folder, '.git')));
  }

  /** The path in its tree of a file or folder that exists on this machine. */
  pathOf(onDisk: string): string {
    return relative(this.tree.root, realpathSync(onDisk)).replaceAll(sep, '/') || '.';
  }

  /** @throws InputError if the folder is not a checkout */
  async workspace(): Promise<Workspace> {
    if ('workspace' in this.files) return this.files.workspace;
    if (!this.files.checkout) throw new InputError('it is not a git checkout', { file: this.tree.folder });
    return (this.opened ??= this.files.checkout.workspace());
  }

  /** @throws why the last `refresh` failed, since nothing can be pushed then */
  async writable(): Promise<Workspace> {
    await this.refreshed;
    return this.workspace();
  }

  /** Moves to the remote's present head. */
  refresh(): Promise<void> {
    return (this.refreshed = this.moveToRemote());
  }

  private async moveToRemote(): Promise<void> {
    const workspace = await this.workspace();
    await workspace.refresh();
    this.tree = new SourceTree(this.tree.folder, { ...this.tree.options, revision: workspace.head });
  }
}

export interface OriginOptions {
  store: RepositoryStore;
  /** Argo CD's credentials for a URL. Without them, repositories are reached as the user. */
  accessTo?: (url: string, project: string) => GitAccess;
  /** Whether a folder's checkout is first brought up to its remote, as a push needs. */
  refreshFolders: boolean;
}

/** How one Application reaches the repository that it writes to. */
export interface Reach {
  access?: GitAccess;
  /** Use a clone, if the user's checkout is on another branch than the one that is asked for. */
  exactBranch?: boolean;
}

export class Origins {
  private readonly known = new Map<string | Workspace, Promise<Origin>>();
  private readonly all: Origin[] = [];

  constructor(private readonly options: OriginOptions) {}

  get opened(): readonly Origin[] {
    return this.all;
  }

  /** The checkout that holds a folder, or else the folder by itself. */
  async ofFolder(folder: string): Promise<Origin> {
    const checkout = await findCheckout(folder);
    const root = checkout && (relative('.', checkout.root) || '.');
    const shown = !checkout || !root ? folder : root.startsWith('..') ? checkout.root : root;
    return this.local(new SourceTree(shown), checkout);
  }

  /** A chart has only a tree. */
  async open(
    address: RepositoryAddress,
    { project }: Pick<Application, 'project'>,
    reach: Reach = {},
  ): Promise<Origin | SourceTree> {
    const { store, accessTo } = this.options;
    const { repoURL, targetRevision } = address;
    const accessOf = (): GitAccess | undefined => reach.access ?? accessTo?.(repoURL, project);
    await store.requireUsable(address);
    if (!reach.access) {
      const tree = await store.open(address, { project });
      const origin = store.originOf(tree);
      if (origin?.kind === 'clone') return this.cloned(origin.workspace, accessOf());
      if (origin?.kind !== 'folder') return tree;
      if (!reach.exactBranch || origin.checkout?.branch === targetRevision) return this.local(tree, origin.checkout);
    }
    return this.cloned(await store.clones.open(repoURL, targetRevision, accessOf()), accessOf());
  }

  private local(tree: SourceTree, checkout: Checkout | undefined): Promise<Origin> {
    return remember(this.known, tree.root, async () => {
      const origin = this.add(new Origin(tree, { checkout }));
      // A failure matters only to what is written there, and `writable` repeats it.
      if (this.options.refreshFolders) await origin.refresh().catch(() => undefined);
      return origin;
    });
  }

  private cloned(workspace: Workspace, access: GitAccess | undefined): Promise<Origin> {
    return remember(this.known, workspace, () => {
      const tree = new SourceTree(workspace.root, { label: `${workspace.url}//`, revision: workspace.head });
      return Promise.resolve(this.add(new Origin(tree, { workspace, access })));
    });
  }

  private add(origin: Origin): Origin {
    this.all.push(origin);
    return origin;
  }
}

/** The origins as one plan sees them: all as they are, or one of them as a separate push branch has it. */
export class View {
  private readonly shown = new Map<SourceTree, Origin>();

  constructor(
    readonly origins: Origins,
    private readonly branched?: { base: Origin; branch: Origin },
  ) {}

  get isBranched(): boolean {
    return this.branched !== undefined;
  }

  treeOf(opened: Origin | SourceTree): SourceTree {
    if (opened instanceof SourceTree) return opened;
    const origin = opened === this.branched?.base ? this.branched.branch : opened;
    this.shown.set(origin.tree, origin);
    return origin.tree;
  }

  /** Undefined for a chart. */
  originOf(tree: SourceTree): Origin | undefined {
    return this.shown.get(tree);
  }
}
