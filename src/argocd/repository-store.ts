import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import type { GitAccess } from '../git/access.js';
import { type Checkout, findCheckout } from '../git/checkout.js';
import { Clones } from '../git/clones.js';
import { normalizeRepositoryUrl, parseRepositoryUrl, redactUrls, sameRepository } from '../git/url.js';
import type { Workspace } from '../git/workspace.js';
import { type ChartAccess, helmPull } from '../render/helm-pull.js';
import { remember } from '../system/collections.js';
import { InputError, messageOf, UnavailableError } from '../system/errors.js';
import { temporaryFolder } from '../system/temporary.js';
import { NotRenderedError } from './errors.js';
import type { Repositories, RepositoryAddress } from './repositories.js';
import { SourceTree } from './source-tree.js';

export interface StoreOptions {
  /** Each one's checkout serves the URLs of its remotes, whatever revision is asked for. */
  folders?: readonly string[];
  /** A URL and the folder that holds its files, from `--repo`. */
  mapped?: readonly { url: string; folder: string }[];
  /** Argo CD's. Without them, repositories are reached as the user. */
  credentials?: {
    git(url: string, project: string): GitAccess | Promise<GitAccess>;
    helm(url: string, project: string): ChartAccess | Promise<ChartAccess>;
  };
  /** Where clones are kept. Without it they last for one run. */
  cache?: string;
  allowLocal?: boolean;
  /** Fetch nothing. */
  offline?: boolean;
  signal?: AbortSignal;
}

/** Where a tree's files are, for one who would write to them. */
export type TreeOrigin =
  { kind: 'folder'; checkout?: Checkout } | { kind: 'clone'; workspace: Workspace } | { kind: 'chart' };

/** The repositories of one run: folders on this machine, else clones and pulled charts. Close it when the run ends. */
export class RepositoryStore implements Repositories {
  private readonly trees = new Map<string | Workspace, Promise<SourceTree>>();
  private readonly charts = new Map<string, Promise<SourceTree>>();
  private readonly origins = new WeakMap<SourceTree, TreeOrigin>();
  private readonly checkouts = new Map<string, Promise<Checkout | undefined>>();
  private scratch?: string;
  private kept?: Clones;

  constructor(private readonly options: StoreOptions = {}) {}

  get clones(): Clones {
    const { cache, allowLocal, credentials, signal } = this.options;
    return (this.kept ??= new Clones({
      cache: cache ?? this.temporary(),
      allowLocal,
      userCredentials: !credentials,
      signal,
    }));
  }

  async open(address: RepositoryAddress, { project }: { project: string }): Promise<SourceTree> {
    const url = redactUrls(address.repoURL);
    const folder = await this.folderOf(address);
    if (folder !== undefined) return this.openFolder(folder);
    const fix = `Say where its files are with --repo ${url}${address.chart ? `/${address.chart}` : ''}=FOLDER.`;
    if (this.options.offline)
      throw new NotRenderedError(`${url} is not on this machine, and --offline fetches nothing`, fix);
    try {
      return await (isChart(address) ? this.pull(address, project) : this.clone(address, project));
    } catch (error) {
      if (!(error instanceof InputError || error instanceof UnavailableError)) throw error;
      throw new NotRenderedError(`${url} could not be fetched: ${messageOf(error)}`, fix);
    }
  }

  async isOnThisMachine(address: RepositoryAddress): Promise<boolean> {
    return (await this.folderOf(address)) !== undefined;
  }

  /** @throws InputError for a git URL that no later attempt could fetch either */
  async requireUsable(address: RepositoryAddress): Promise<void> {
    if (isChart(address) || (await this.isOnThisMachine(address))) return;
    parseRepositoryUrl(address.repoURL, { allowLocal: this.options.allowLocal });
  }

  originOf(tree: SourceTree): TreeOrigin | undefined {
    return this.origins.get(tree);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.charts.values());
    await this.kept?.close();
    if (this.scratch) rmSync(this.scratch, { recursive: true, force: true });
  }

  private async folderOf({ repoURL, chart }: RepositoryAddress): Promise<string | undefined> {
    const { mapped = [], folders = [] } = this.options;
    const wanted = chart ? `${repoURL.replace(/\/$/, '')}/${chart}` : repoURL;
    const named = mapped.findLast(({ url }) => sameRepository(url, wanted));
    if (named || chart) return named?.folder;
    for (const folder of folders) {
      const checkout = await this.checkoutOf(folder);
      if (checkout?.remotes.some(({ url }) => sameRepository(url, repoURL))) return relative('.', checkout.root) || '.';
    }
    return undefined;
  }

  private checkoutOf(folder: string): Promise<Checkout | undefined> {
    return remember(this.checkouts, folder, () => findCheckout(folder));
  }

  private openFolder(folder: string): Promise<SourceTree> {
    return remember(this.trees, resolve(folder), async () => {
      const around = await this.checkoutOf(folder);
      // A checkout that only holds the folder is another repository, and a commit there would not reach this one.
      const checkout = around?.root === realpathSync(folder) ? around : undefined;
      const workspace = await checkout?.workspace().catch((error: unknown) => {
        // A checkout with no commit yet has no revision.
        if (!(error instanceof InputError)) throw error;
      });
      const shown = folder.startsWith('..') ? resolve(folder) : folder;
      return this.noting(new SourceTree(shown, { revision: workspace?.head }), { kind: 'folder', checkout });
    });
  }

  private async clone({ repoURL, targetRevision }: RepositoryAddress, project: string): Promise<SourceTree> {
    const workspace = await this.clones.open(
      repoURL,
      targetRevision,
      await this.options.credentials?.git(repoURL, project),
    );
    return remember(this.trees, workspace, () => {
      const tree = new SourceTree(workspace.root, { label: `${redactUrls(repoURL)}//`, revision: workspace.head });
      return Promise.resolve(this.noting(tree, { kind: 'clone', workspace }));
    });
  }

  private async pull({ repoURL, chart, targetRevision }: RepositoryAddress, project: string): Promise<SourceTree> {
    const access = (await this.options.credentials?.helm(repoURL, project)) ?? { asUser: !this.options.credentials };
    const key = JSON.stringify([normalizeRepositoryUrl(repoURL), chart, targetRevision, access]);
    return remember(this.charts, key, async () => {
      const into = mkdtempSync(join(this.temporary(), 'chart-'));
      const folder = await helmPull(
        { repository: repoURL, chart, version: targetRevision },
        into,
        access,
        this.options.signal,
      );
      const name = [redactUrls(repoURL).replace(/\/$/, ''), chart].filter(Boolean).join('/');
      const label = `${name}${targetRevision && `@${targetRevision}`}//`;
      return this.noting(new SourceTree(folder, { label, revision: targetRevision, packaged: true }), {
        kind: 'chart',
      });
    });
  }

  private noting(tree: SourceTree, origin: TreeOrigin): SourceTree {
    this.origins.set(tree, origin);
    return tree;
  }

  private temporary(): string {
    return (this.scratch ??= temporaryFolder('sources'));
  }
}

function isChart({ chart, repoURL }: RepositoryAddress): boolean {
  return chart !== undefined || repoURL.startsWith('oci://');
}
