import { type Application, APPLICATIONS } from '../../argocd/application.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus, KubeError } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { InputError } from '../../system/errors.js';
import type { Update } from '../observe/job.js';
import { View } from '../observe/origins.js';
import { isSet } from '../plan/draft.js';
import type { LiveDocument } from '../plan/live-document.js';
import { replay } from '../plan/replay.js';
import { unifiedDiff } from './diff.js';
import { type Ledger, MAX_ATTEMPTS } from './ledger.js';
import type { WriteOptions } from './options.js';

export function isLive({ assignments }: Update): boolean {
  return assignments.some(({ place }) => 'live' in place);
}

/** Patches one Application. If it changed since it was read, its updates are planned again. */
export async function patchApplication(
  planned: readonly Update[],
  cluster: KubeClient,
  view: View,
  ledger: Ledger,
  { dryRun, maxChanges, guard }: WriteOptions,
): Promise<void> {
  let updates = planned;
  try {
    for (let attempt = 1; ; attempt++) {
      const made = replay(updates);
      const [entry] = made.draft.live;
      if (!entry) return;
      const [application, document] = entry;
      const write = { application: application.subject, files: [] };
      if (dryRun)
        return ledger.enter({ ...write, status: 'planned', diff: await diffOf(application, document) }, updates, made);
      guard?.();
      const patched = await patch(cluster, application, document);
      if (patched) {
        requireKept(patched, updates);
        return ledger.enter({ ...write, status: 'patched' }, updates, made);
      }
      if (attempt === MAX_ATTEMPTS) throw new InputError(`the Application changed during each of ${attempt} attempts`);
      updates = await ledger.planAgain(updates, new View(view.origins), isLive, maxChanges !== undefined);
    }
  } catch (error) {
    ledger.fail(updates, error instanceof KubeError && !error.transient ? new InputError(error.message) : error);
  }
}

/** Undefined if someone else wrote first. */
async function patch(
  cluster: KubeClient,
  application: Application,
  { operations }: LiveDocument,
): Promise<KubeObject | undefined> {
  const { namespace, name, manifest } = application;
  const unchanged = {
    op: 'replace',
    path: '/metadata/resourceVersion',
    value: manifest.object.metadata.resourceVersion,
  };
  try {
    return await cluster.patch(APPLICATIONS, { namespace, name }, [unchanged, ...operations], 'json');
  } catch (error) {
    if (hasStatus(error, 409)) return undefined;
    // The patch is applied before the version is compared, so a path that has gone is refused as invalid.
    const now = hasStatus(error, 422) ? await cluster.get(APPLICATIONS, { namespace, name }) : manifest.object;
    if (now?.metadata.resourceVersion !== unchanged.value) return undefined;
    throw error;
  }
}

/** A schema or a webhook may drop what a patch sets, and still answer with success. */
function requireKept(patched: KubeObject, updates: readonly Update[]): void {
  const edits = updates.flatMap(({ assignments }) => assignments.flatMap((assignment) => assignment.edits(patched)));
  if (!edits.every((edit) => isSet(patched, edit)))
    throw new InputError('the cluster took the patch, but did not keep its values');
}

async function diffOf({ namespace, name, manifest }: Application, { value }: LiveDocument): Promise<string> {
  const { dump } = await import('js-yaml');
  const [before, after = ''] = [manifest.object, value].map(({ spec }) => dump({ spec }, { lineWidth: -1 }));
  return unifiedDiff(`applications/${namespace}/${name}`, before, after);
}
