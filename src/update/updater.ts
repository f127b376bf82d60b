// One update cycle: observe, plan, apply. An Updater may be kept, so that renders, tokens and clones serve many cycles.
import type { Application } from '../argocd/application.js';
import { loadRepositoryCredentials, type RepositoryCredentials } from '../argocd/credentials.js';
import { type DestinationOptions, Destinations } from '../argocd/destination.js';
import type { RenderOptions } from '../argocd/render.js';
import { RepositoryStore, type StoreOptions } from '../argocd/repository-store.js';
import type { Trust } from '../gate/cosign/trust.js';
import type { KubeClient } from '../kube/client.js';
import { SECRETS } from '../kube/resources.js';
import type { RegistryClient } from '../registry/client.js';
import { type Allowances, CredentialForms } from '../registry/credentials/forms.js';
import { uniqueBy } from '../system/collections.js';
import { Scanner } from './choose/scanner.js';
import { Access } from './observe/access.js';
import { findJobs, type Selection } from './observe/find-jobs.js';
import { Gates } from './observe/gates.js';
import { Origins, View } from './observe/origins.js';
import { type Part, Stragglers } from './plan/part.js';
import { Planner } from './plan/planner.js';
import { type UpdateReport, watchedImage } from './report.js';
import { Renders } from './targets/renders.js';
import { applyPlan } from './write/apply.js';
import { Ledger } from './write/ledger.js';
import type { WriteOptions } from './write/options.js';

export interface UpdaterOptions {
  /** Its Applications, unless `live`, and its markers. */
  folder?: string;
  /** For Secrets. Its policies, and those of other destinations, count if `live` or `clusterPolicies` is set. */
  cluster?: KubeClient;
  /** Take the Applications from the cluster. */
  live?: boolean;
  clusterPolicies?: boolean;
  /** No cluster's policies or pull secrets count, even so. */
  ignoresDestinations?: boolean;
  policyPaths?: readonly string[];
  /** What every candidate must run on. */
  platforms?: readonly string[];
  registry: RegistryClient;
  trust: Trust;
  destinations: DestinationOptions;
  repositories?: Pick<StoreOptions, 'mapped' | 'cache' | 'allowLocal'>;
  allowances?: Omit<Allowances, 'namespace'>;
  /** Asked once in each cycle. Without it nothing is rendered, and the files alone are trusted. */
  render?: () => Promise<RenderOptions>;
  /** To share them with other Updaters. */
  renders?: Renders;
  selection?: Selection;
  write: WriteOptions;
}

export interface Cycle {
  /** Narrows the Applications further. Rules outside the cycle are not checked for conflicts with those in it. */
  select?: (application: Application) => boolean;
  signal?: AbortSignal;
  progress?: (text: string) => void;
  /** Such cycles may overlap. They share the registry's answers, and the caller renews the renders. */
  part?: Part;
}

/** What one cycle holds open. */
interface Connections {
  store: RepositoryStore;
  destinations?: Destinations;
  credentials?: RepositoryCredentials;
  stragglers?: Stragglers;
}

export class Updater {
  private readonly renders: Renders;
  private readonly forms: CredentialForms;

  constructor(private readonly options: UpdaterOptions) {
    const { cluster, render } = options;
    this.renders = options.renders ?? new Renders(render !== undefined);
    this.forms = new CredentialForms({
      readSecret: cluster && ((namespace, name) => cluster.get(SECRETS, { namespace, name })),
    });
  }

  /**
   * Whole cycles must not overlap. What goes wrong with one Application, registry or repository is a finding.
   * @throws InputError or UnavailableError if the Applications or the policies' files cannot be read at all
   */
  async run(cycle: Cycle = {}): Promise<UpdateReport> {
    const { folder, cluster, live, registry, repositories } = this.options;
    const { argocdNamespace } = this.options.destinations;
    const { signal, part } = cycle;
    this.renders.options = { ...(await this.options.render?.()), signal };
    if (!part) {
      registry.forget();
      this.renders.renew();
    }
    const credentials = live && cluster ? await loadRepositoryCredentials(cluster, argocdNamespace) : undefined;
    const allowLocal = !live || repositories?.allowLocal;
    const store = new RepositoryStore({
      ...repositories,
      allowLocal,
      folders: folder ? [folder] : [],
      credentials,
      signal,
    });
    const destinations = cluster && new Destinations(cluster, this.options.destinations);
    const stragglers = part && new Stragglers(part);
    const close = (): Promise<unknown> => Promise.all([store.close(), destinations?.close()]);
    try {
      return await this.update({ store, destinations, credentials, stragglers }, cycle);
    } finally {
      if (stragglers?.any) void Promise.allSettled([stragglers.settled().then(close)]);
      else await close();
    }
  }

  private async update(
    { store, destinations, credentials, stragglers }: Connections,
    { select, signal, progress, part }: Cycle,
  ): Promise<UpdateReport> {
    const { folder, cluster, live = false, registry, trust, policyPaths = [], allowances = {} } = this.options;
    const write = { ...this.options.write, ...part?.write };
    const pushes = write.git === 'push' && !write.dryRun;
    const clusters =
      cluster && destinations && (live || this.options.clusterPolicies) && !this.options.ignoresDestinations
        ? { home: cluster, destinations }
        : undefined;
    const gates = new Gates({ registry, trust, policyPaths, clusters, platforms: this.options.platforms });
    await gates.prepare();
    const access = new Access({ registry, forms: this.forms, allowances, cluster, repositoryCredentials: credentials });
    const origins = new Origins({ store, accessTo: credentials?.git.bind(credentials), refreshFolders: pushes });
    const home = folder === undefined ? undefined : await origins.ofFolder(folder);
    if (home && !home.inGit && write.git !== 'edit' && !write.dryRun) await home.workspace();

    const found = await findJobs({
      folder: home && folder !== undefined ? { origin: home, name: folder, path: home.pathOf(folder) } : undefined,
      cluster: cluster && { client: cluster, live },
      selection: {
        ...this.options.selection,
        select,
        applications: part?.applications,
        imageUpdaters: part?.imageUpdaters,
      },
      repositories: store,
      context: {
        renders: this.renders,
        access,
        pushes: write.git === 'push',
        argocdNamespace: this.options.destinations.argocdNamespace,
      },
    });
    const scanner = new Scanner(registry, { cache: this.options.repositories?.cache });
    const planner = new Planner({ scanner, gates, access, trust, signal, progress, part });
    const plan = await planner.plan(found.jobs, new View(origins), {
      maxChanges: part ? undefined : write.maxChanges,
      stragglers,
    });
    if (stragglers?.any && plan.updates.length > 0) this.renders.forgetUnfinished();

    const ledger = new Ledger(planner);
    progress?.('Writing');
    await applyPlan({ plan, ledger, options: write, registry, signal }, cluster);
    const findings = [...found.findings, ...plan.findings, ...ledger.findings];
    // A straggler may be waiting for its cluster's policies.
    if (!stragglers?.any) findings.push(...(await gates.notes()));
    return {
      version: 1,
      changes: inOrder(uniqueBy(ledger.changes, (change) => JSON.stringify({ ...change, alias: undefined }))),
      findings: uniqueBy(findings, (finding) => JSON.stringify(finding)),
      writes: ledger.writes,
      images: plan.slots.map((slot) => watchedImage(slot, plan.choices.get(slot))),
    };
  }
}

/** Repositories are written side by side, and the report must not depend on which ended first. */
function inOrder(changes: UpdateReport['changes']): UpdateReport['changes'] {
  const keyOf = ({ subject, location }: UpdateReport['changes'][number]): string =>
    `${subject?.name ?? location?.file}`;
  return changes.sort((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
}
