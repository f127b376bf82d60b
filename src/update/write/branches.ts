// Sorts the updates of one repository by the branch that they go to.
import type { ForgeName } from '../../forge/types.js';
import { checkRefName } from '../../git/names.js';
import { groupBy } from '../../system/collections.js';
import type { Slot, Update } from '../observe/job.js';
import type { Ledger } from './ledger.js';
import { branchName, proposalBranch } from './messages.js';
import type { WriteOptions } from './options.js';

export interface Batch {
  /** Undefined for the branch that was read. */
  branch: string | undefined;
  updates: Update[];
  pullRequest?: { forge?: ForgeName; labels: string[] };
}

/** Separate branches come first, so that they start from a head that holds none of this run's other changes. */
export async function batchesOf(
  updates: readonly Update[],
  { base, slots }: { base: string | undefined; slots: readonly Slot[] },
  options: WriteOptions,
  ledger: Ledger,
): Promise<Batch[]> {
  const hasOwnRoute = ({ slot: { route } }: Update): boolean => Boolean(route.pushBranch ?? route.pullRequest);
  const groups = groupBy(updates, (update) =>
    hasOwnRoute(update) ? (update.slot.route.automation?.pushBranch ?? update.slot.job) : undefined,
  );
  const routed: Batch[] = [];
  for (const [owner, group] of groups) {
    const { job, route, application } = group[0].slot;
    const asked = route.pullRequest ?? options.pullRequest;
    const template = route.pushBranch ?? (owner ? undefined : options.pushBranch);
    const watched = owner ? slots.filter((slot) => slot.job === job) : slots;
    try {
      const proposed = asked && proposalBranch((owner && application?.instanceName) || 'images', base ?? '', watched);
      const name = template ? checkRefName(await branchName(template, group)) : proposed;
      const branch = name === base ? proposed : name;
      routed.push({ branch, updates: group, pullRequest: asked && { ...asked, labels: [...asked.labels] } });
    } catch (error) {
      ledger.fail(group, error, 'Correct the branch, or its template.');
    }
  }
  return [...groupBy(routed, ({ branch }) => branch).values()]
    .map(merged)
    .sort((a, b) => Number(a.branch === undefined) - Number(b.branch === undefined));
}

function merged(batches: [Batch, ...Batch[]]): Batch {
  const requests = batches.flatMap(({ pullRequest }) => pullRequest ?? []);
  const labels = [...new Set(requests.flatMap((request) => request.labels))];
  return {
    branch: batches[0].branch,
    updates: batches.flatMap(({ updates }) => updates),
    pullRequest: requests[0] && { forge: requests[0].forge, labels },
  };
}
