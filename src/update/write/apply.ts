import pLimit from 'p-limit';
import type { Finding } from '../../findings/types.js';
import type { KubeClient } from '../../kube/client.js';
import { groupBy } from '../../system/collections.js';
import { InputError, messageOf } from '../../system/errors.js';
import type { Origin } from '../observe/origins.js';
import { isLive, patchApplication } from './live.js';
import { type Desk, originOf, RepositoryWriter } from './repository.js';

const WRITES_AT_A_TIME = 8;

/** Carries out a plan. What it did, and what it could not do, is in the desk's ledger afterwards. */
export async function applyPlan(desk: Desk, cluster: KubeClient | undefined): Promise<void> {
  const { plan, ledger, options } = desk;
  for (const origin of plan.view.origins.opened) ledger.findings.push(...(await unpublished(origin, desk)));

  const inGit = groupBy(
    plan.updates.filter((update) => !isLive(update)),
    (update) => originOf(update, plan.view),
  );
  const inTurn = pLimit(WRITES_AT_A_TIME);
  await inTurn.map(inGit, async ([origin, updates]) => {
    if (origin) await new RepositoryWriter(origin, desk).write(updates);
    else ledger.fail(updates, new InputError('its file belongs to a packaged chart'));
  });
  if (!cluster) return;
  const inCluster = groupBy(plan.updates.filter(isLive), ({ slot }) => slot.job);
  await inTurn.map(inCluster.values(), (updates) => patchApplication(updates, cluster, plan.view, ledger, options));
}

/** Where a commit or a push is asked for, what is current only in the user's checkout must not pass as up to date. */
async function unpublished(origin: Origin, { plan, options }: Desk): Promise<Finding[]> {
  if (options.git === 'edit' || options.dryRun || !origin.isLocal || !origin.inGit) return [];
  const moving = new Set(plan.updates.map(({ slot }) => slot));
  const files = plan.slots
    .flatMap((slot) => (moving.has(slot) ? [] : slot.files))
    .filter(({ tree }) => tree === origin.tree);
  if (files.length === 0) return [];
  try {
    await (await origin.writable()).requireClean([...new Set(files.map(({ path }) => path))]);
    return [];
  } catch (error) {
    const severity = error instanceof InputError ? 'error' : 'unknown';
    const message = `The versions in the checkout are not known to be ${options.git === 'push' ? 'pushed' : 'committed'}: ${messageOf(error)}`;
    return [
      {
        code: 'write-failed',
        severity,
        message,
        fix: 'Mend the cause, and run again.',
        location: { file: origin.tree.folder },
      },
    ];
  }
}
