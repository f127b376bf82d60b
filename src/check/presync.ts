import { APP_PROJECTS, APPLICATIONS } from '../argocd/application.js';
import { notRendered, refusedByProject } from '../argocd/errors.js';
import { type PendingSync, pendingSync, renderPending } from '../argocd/pending-sync.js';
import { Projects } from '../argocd/project.js';
import type { RenderOptions } from '../argocd/render.js';
import type { Repositories } from '../argocd/repositories.js';
import type { Finding } from '../findings/types.js';
import type { KubeClient } from '../kube/client.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { pause } from '../system/pause.js';
import { listed } from '../system/words.js';
import { checkAgainstCluster, type CheckReport } from './check.js';
import { inNamespace, isSynced } from './release.js';

export type PresyncRequest = Parameters<typeof checkAgainstCluster>[1] & {
  /** Where Argo CD runs. `cluster` is the destination. */
  home: KubeClient;
  argocdNamespace: string;
  repositories: Repositories;
  render: RenderOptions;
};

const BYPASS = 'lockstep/bypass';
const LOOK_AGAIN_AFTER = 250;

/**
 * Waits a moment for Argo CD to say which commits a branch stands for.
 * @throws InputError if there is no such Application, or it is not syncing
 */
export async function readPendingSync(
  home: KubeClient,
  address: { namespace: string; name: string },
  { argocdNamespace, wait }: { argocdNamespace: string; wait: number },
): Promise<PendingSync> {
  const name = `${address.namespace}/${address.name}`;
  for (const deadline = Date.now() + wait; ; await pause(LOOK_AGAIN_AFTER)) {
    const object = await home.get(APPLICATIONS, address);
    if (!object) throw new InputError(`there is no Application ${name}`);
    const pending = pendingSync(object, argocdNamespace);
    if (!pending) {
      throw new InputError(
        `the Application ${name} has no sync in progress, so there is nothing to check; run this from its PreSync hook`,
      );
    }
    if (pending.pinned || bypassOf(pending) || Date.now() >= deadline) return pending;
  }
}

/** Neither form outlasts its occasion: one belongs to an operation, and the other names what it lets through. */
export function bypassOf({ application, revisions, pinned, manifests, info }: PendingSync): Finding | undefined {
  const named = (application.manifest.object.metadata.annotations?.[BYPASS] ?? '').split(',').map((one) => one.trim());
  const isNamed = (revision: string, index: number): boolean => {
    const given = named[index] ?? '';
    return given === revision || (/^[\da-f]{7,}$/.test(given) && revision.startsWith(given));
  };
  const reason = info.get(BYPASS)?.trim();
  // Local manifests are no revision, so the annotation cannot name them.
  const isAnnotated = pinned && manifests.length === 0 && named.length === revisions.length && revisions.every(isNamed);
  if (!reason && !isAnnotated) return undefined;
  const by = reason ? `the operation's info ${BYPASS} (${reason})` : `the annotation ${BYPASS}`;
  return {
    code: 'check-bypassed',
    severity: 'warning',
    message: `Nothing was checked: ${by} bypasses the check of ${listed(revisions)}.`,
    fix: 'Watch the rollout. The next revision is checked again.',
    subject: application.subject,
  };
}

export async function checkPendingSync(pending: PendingSync, request: PresyncRequest): Promise<CheckReport> {
  const { application, revisions, pinned } = pending;
  const { home, argocdNamespace: namespace, repositories, render } = request;
  const only = (finding: Finding): CheckReport => ({ version: 1, changes: [], findings: [finding], images: 0 });
  const project = await home.get(APP_PROJECTS, { namespace, name: application.project });
  const refusal = new Projects(project ? [project] : [], true).refusal(application);
  if (refusal) return only(refusedByProject(application, refusal));

  let manifests;
  try {
    manifests = await renderPending(pending, repositories, render);
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    const fix = `Mend the cause and sync again, or bypass the check:\nargocd app sync ${application.name} --info ${BYPASS}=REASON`;
    return only({ ...notRendered(error, application.subject), fix });
  }
  const placed = manifests.filter(isSynced).map((manifest) => inNamespace(manifest, application.destination.namespace));
  const report = await checkAgainstCluster(placed, request);
  if (pinned) return report;
  const unpinned: Finding = {
    code: 'revision-not-pinned',
    severity: 'warning',
    message: `The operation names ${listed(revisions)}, which may have moved since Argo CD rendered it.`,
    fix: 'Sync to a commit, or allow a longer --wait.',
    subject: application.subject,
  };
  return { ...report, findings: [...report.findings, unpinned] };
}
