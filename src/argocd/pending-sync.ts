// What an Application's running operation will apply. A hook is not handed the manifests.
import type { KubeObject } from '../kube/objects.js';
import { liveManifest, type Manifest, parseManifests } from '../manifests/manifest.js';
import { at, fieldsAt, listAt, stringAt, stringMapAt, stringsAt } from '../system/shape.js';
import { type Application, parseApplication } from './application.js';
import { renderApplication, type RenderOptions } from './render.js';
import type { Repositories, RepositoryAddress } from './repositories.js';

export interface PendingSync {
  /** With the operation's sources in place of the spec's. */
  application: Application;
  /** One for each source. */
  revisions: string[];
  /** False while a revision is a branch or a range that Argo CD has yet to resolve. */
  pinned: boolean;
  /** Set by `argocd app sync --local`, in place of any source. */
  manifests: string[];
  /** From `argocd app sync --info`. */
  info: Map<string, string>;
}

const EXACT = /^(?:[\da-f]{40}|[\da-f]{64}|sha256:[\da-f]{64})$/i;
const EXACT_CHART = /^v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$/;

/**
 * Undefined if no sync is in progress. Argo CD keeps the last operation's state after it ends, and stores a new one's
 * `syncResult` only after it has started the first hooks.
 * @throws InputError
 */
export function pendingSync(object: KubeObject, argocdNamespace: string): PendingSync | undefined {
  const state = fieldsAt(object, 'status', 'operationState');
  if (state.phase === 'Terminating') return undefined;
  const isRunning = state.phase === 'Running';
  const operation = (isRunning ? state.operation : undefined) ?? object.operation;
  const sync = at(operation, 'sync');
  const result = isRunning ? state.syncResult : undefined;
  if (!sync && !result) return undefined;

  const spec = fieldsAt(object, 'spec');
  const holder = [result, sync].find((one) => listAt(one, 'sources').length > 0 || stringAt(one, 'source', 'repoURL'));
  const { source, sources } = holder ? fieldsAt(holder) : { source: syncSourceOf(spec), sources: spec.sources };
  const pending = { ...object, spec: { project: spec.project, destination: spec.destination, source, sources } };
  const application = parseApplication(liveManifest(pending), argocdNamespace);

  const revisionIn = (one: unknown, index: number): string | undefined =>
    (listAt(sources).length > 0 ? stringAt(one, 'revisions', index) : stringAt(one, 'revision')) || undefined;
  const revisions = application.sources.map(
    ({ targetRevision }, index) => revisionIn(result, index) ?? revisionIn(sync, index) ?? (targetRevision || 'HEAD'),
  );
  const manifests = stringsAt(sync, 'manifests');
  const isExact = (revision: string, index: number): boolean =>
    EXACT.test(revision) || (application.sources[index]?.chart !== undefined && EXACT_CHART.test(revision));
  const info = listAt(operation, 'info').map((entry) => stringMapAt(entry));
  return {
    application,
    revisions,
    pinned: manifests.length > 0 || revisions.every(isExact),
    manifests,
    info: new Map(info.map(({ name = '', value = '' }) => [name, value])),
  };
}

/** A hydrated Application syncs from its hydrated branch, not from its dry source. */
function syncSourceOf({ source, sourceHydrator }: Record<string, unknown>): unknown {
  if (!sourceHydrator) return source;
  const { repoURL, path, targetBranch } = stringMapAt(sourceHydrator, 'syncSource');
  return { repoURL: repoURL || stringAt(sourceHydrator, 'drySource', 'repoURL'), path, targetRevision: targetBranch };
}

/** @throws InputError or UnavailableError */
export async function renderPending(
  { application, revisions, manifests }: PendingSync,
  repositories: Repositories,
  options: RenderOptions,
): Promise<Manifest[]> {
  if (manifests.length > 0) return manifests.flatMap((text) => parseManifests(text, 'operation.sync.manifests'));
  // The sources keep their targetRevision, which a chart can read from the build environment.
  const pinned = new Map<RepositoryAddress, string | undefined>(
    application.sources.map((source, index) => [source, revisions[index]]),
  );
  const open: Repositories['open'] = (address, asker) =>
    repositories.open({ ...address, targetRevision: pinned.get(address) ?? address.targetRevision }, asker);
  return renderApplication(application, { open }, options);
}
