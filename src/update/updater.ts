// One update cycle: observe, plan, apply. An Updater may be kept, so that renders, tokens and clones serve many cycles.
import { realpathSync } from 'node:fs';
import { relative, sep } from 'node:path';
import pLimit from 'p-limit';
import type { Application } from '../argocd/application.js';
import { loadRepositoryCredentials, type RepositoryCredentials } from '../argocd/credentials.js';
import { type DestinationOptions, Destinations } from '../argocd/destination.js';
import type { RenderOptions } from '../argocd/render.js';
import { RepositoryStore, type StoreOptions } from '../argocd/repository-store.js';
import type { Finding } from '../findings/types.js';
import type { Trust } from '../gate/cosign/trust.js';
import type { KubeClient } from '../kube/client.js';
import { SECRETS } from '../kube/resources.js';
import type { RegistryClient } from '../registry/client.js';
import { type Allowances, CredentialForms } from '../registry/credentials/forms.js';
import { groupBy, uniqueBy } from '../system/collections.js';
import { InputError, messageOf } from '../system/errors.js';
import { Scanner } from './choose/scanner.js';
import { Access } from './observe/access.js';
import { findJobs, type Selection } from './observe/find-jobs.js';
import { Gates } from './observe/gates.js';
import { Origins, View } from './observe/origins.js';
import { type Plan, Planner } from './plan/planner.js';
import { type UpdateReport, watchedImage } from './report.js';
import { Renders } from './targets/renders.js';
import { Ledger } from './write/ledger.js';
import { isLive, patchApplication } from './write/live.js';
import type { WriteOptions } from './write/options.js';
import { type Desk, originOf, RepositoryWriter } from './write/repository.js';

export interface UpdaterOptions {
  /** Its Applications, unless `live`, and its markers. */
  folder?: string;
  /** For Secrets. Its policies, and those of other destinations, count if `live` or `clusterPolicies` is set. */
  cluster?: KubeClient;
  /** Take the Applications from the cluster. */
  live?: boolean;
  clusterPolicies?: boolean;
  policyPaths?: readonly string[];
  registry: RegistryClient;
  trust: Trust;
  destinations: DestinationOptions;
  repositories?: Pick<StoreOptions, 'mapped' | 'cache' | 'allowLocal'>;
  allowances?: Omit<Allowances, 'namespace'>;
  /** Asked once in each cycle. Without it nothing is rendered, and the files alone are trusted. */
  render?: () => Promise<RenderOptions>;
  selection?: Selection;
  write: WriteOptions;
}

export interface Cycle {
  /** Narrows the Applications further. Rules outside the cycle are not checked for conflicts with those in it. */
  select?: (application: Application) => boolean;
  signal?: AbortSignal;
  progress?: (text: string) => void;
}

const WRITES_AT_A_TIME = 8;

export class Updater {
  private readonly renders: Renders;
  private readonly forms: CredentialForms;

  constructor(private readonly options: UpdaterOptions) {
    const { cluster, render } = options;
    this.renders = new Renders(render !== undefined);
    this.forms = new CredentialForms({
      readSecret: cluster && ((namespace, name) => cluster.get(SECRETS, { namespace, name })),
    });
  }

  /**
   * Cycles must not overlap. What goes wrong with one Application, registry or repository is a finding.
   * @throws InputError or UnavailableError if the Applications or the policies' files cannot be read at all
   */
  async run(cycle: Cycle = {}): Promise<UpdateReport> {
    const { folder, cluster, live, registry, repositories } = this.options;
    const { argocdNamespace } = this.options.destinations;
    const { signal } = cycle;
    registry.forget();
    this.renders.renew({ ...(await this.options.render?.()), signal });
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
    try {
      return await this.update({ store, destinations, credentials }, cycle);
    } finally {
      await Promise.all([store.close(), destinations?.close()]);
    }
  }

  private async update(
    {
      store,
      destinations,
      credentials,
    }: { store: RepositoryStore; destinations?: Destinations; credentials?: RepositoryCredentials },
    { select, signal, progress }: Cycle,
  ): Promise<UpdateReport> {
    const { folder, cluster, live = false, registry, trust, write, policyPaths = [], allowances = {} } = this.options;
    const pushes = write.git === 'push' && !write.dryRun;
    const clusters =
      cluster && destinations && (live || this.options.clusterPolicies) ? { home: cluster, destinations } : undefined;
    const gates = new Gates({ registry, trust, policyPaths, clusters });
    await gates.prepare();
    const access = new Access({ registry, forms: this.forms, allowances, cluster, repositoryCredentials: credentials });
    const origins = new Origins({ store, accessTo: credentials?.git.bind(credentials), refreshFolders: pushes });
    const home = folder === undefined ? undefined : await origins.ofFolder(folder);
    if (home && !home.inGit && write.git !== 'edit' && !write.dryRun) await home.workspace();

    const found = await findJobs({
      folder:
        home && folder !== undefined ? { origin: home, name: folder, path: pathIn(home.tree.root, folder) } : undefined,
      cluster: cluster && { client: cluster, live },
      selection: { ...this.options.selection, select },
      repositories: store,
      context: {
        renders: this.renders,
        access,
        pushes: write.git === 'push',
        argocdNamespace: this.options.destinations.argocdNamespace,
      },
    });
    const scanner = new Scanner(registry, { cache: this.options.repositories?.cache });
    const planner = new Planner({ scanner, gates, access, trust, signal, progress });
    const plan = await planner.plan(found.jobs, new View(origins), { maxChanges: write.maxChanges });

    const ledger = new Ledger(planner);
    progress?.('Writing');
    await this.apply({ plan, ledger, options: write, registry, onlyByPush: live, signal });
    const findings = [
      ...found.findings,
      ...plan.findings,
      ...ledger.findings,
      ...unrefreshed(plan),
      ...(await gates.notes()),
    ];
    return {
      version: 1,
      changes: inOrder(uniqueBy(ledger.changes, (change) => JSON.stringify({ ...change, alias: undefined }))),
      findings: uniqueBy(findings, (finding) => JSON.stringify(finding)),
      writes: ledger.writes,
      images: plan.slots.map((slot) => watchedImage(slot, plan.choices.get(slot))),
    };
  }

  private async apply(desk: Desk): Promise<void> {
    const { plan, ledger, options } = desk;
    const { cluster } = this.options;
    const inGit = groupBy(
      plan.updates.filter((update) => !isLive(update)),
      (update) => originOf(update, plan.view),
    );
    const inCluster = groupBy(plan.updates.filter(isLive), ({ slot }) => slot.job);
    const inTurn = pLimit(WRITES_AT_A_TIME);
    await inTurn.map(inGit, async ([origin, updates]) => {
      if (origin) await new RepositoryWriter(origin, desk).write(updates);
      else ledger.fail(updates, new InputError('its file belongs to a packaged chart'));
    });
    if (cluster)
      await inTurn.map(inCluster.values(), (updates) => patchApplication(updates, cluster, plan.view, ledger, options));
  }
}

function pathIn(root: string, folder: string): string {
  return relative(root, realpathSync(folder)).replaceAll(sep, '/') || '.';
}

/** With nothing to push, a checkout that could not be fetched must still not pass as up to date. */
function unrefreshed({ view, updates, slots }: Plan): Finding[] {
  return view.origins.opened
    .filter((origin) => origin.fault && !updates.some((update) => originOf(update, view) === origin))
    .filter((origin) => slots.some(({ files }) => files.some(({ tree }) => tree === origin.tree)))
    .map(({ fault, tree }) => ({
      code: 'write-failed',
      severity: fault instanceof InputError ? 'error' : 'unknown',
      message: `The remote is not known to hold what the checkout does: ${messageOf(fault)}`,
      fix: 'Mend the cause, and run again.',
      location: { file: tree.folder },
    }));
}

/** Repositories are written side by side, and the report must not depend on which ended first. */
function inOrder(changes: UpdateReport['changes']): UpdateReport['changes'] {
  const keyOf = ({ subject, location }: UpdateReport['changes'][number]): string =>
    `${subject?.name ?? location?.file}`;
  return changes.sort((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
}
