// Who waits for whom among a namespace's pending restarts. No I/O.
import { groupBy } from '../../system/collections.js';
import type { Need } from '../../workloads/graph.js';
import type { Workload } from '../../workloads/workload.js';
import { components } from '../components.js';
import { planSteps, reach } from '../order.js';
import { historyId } from '../record/history.js';
import type { Cause } from '../record/pending.js';

export interface Member {
  workload: Workload;
  causes: readonly Cause[];
  /** The causes that it takes by an overlap. */
  overlapped: readonly Cause[];
}

export function causeId(cause: Cause): string {
  return historyId('', cause);
}

/** Members that a chain of shared changes joins. Any order between others would only let one fault hold up both. */
export function rotationsOf<One extends Member>(members: readonly One[]): One[][] {
  const byId = new Map(members.map((member) => [member.workload.id, member]));
  const links = members.flatMap(({ workload, causes }) =>
    causes.flatMap((cause) => [[workload.id, causeId(cause)] as const, [causeId(cause), workload.id] as const]),
  );
  const from = groupBy(links, ([start]) => start);
  const groups = components(byId.keys(), (id) => from.get(id)?.map(([, end]) => end) ?? []);
  return groups.map((ids) => ids.flatMap((id) => byId.get(id) ?? []));
}

export interface Order<One> {
  /** The members that must finish first. */
  after: One[];
  /** The ids of the workloads that it needs, without those that need it too. */
  servers: string[];
}

/** The order within one rotation. The steps are the same as those of `lockstep rotate`. */
export function precedence<One extends Member>(needs: Need[], members: readonly One[]): Map<One, Order<One>> {
  const byId = new Map(members.map((member) => [member.workload.id, member]));
  const overlaps = ({ id }: Workload): boolean => (byId.get(id)?.overlapped.length ?? 0) > 0;
  const steps = planSteps(
    { needs },
    members.map(({ workload }) => workload),
    overlaps,
  );
  const reached = reach(needs);
  const isBound = (later: One, earlier: One): boolean =>
    reached.needs(later.workload, earlier.workload) ||
    reached.needs(earlier.workload, later.workload) ||
    // Its restart ends the overlap for every reader, also one that the graph does not know for a client.
    later.overlapped.some((own) => earlier.causes.some((cause) => causeId(cause) === causeId(own)));

  const result = new Map<One, Order<One>>();
  const before: One[] = [];
  for (const { workloads } of steps) {
    const step = workloads.flatMap(({ id }) => byId.get(id) ?? []);
    for (const member of step) {
      const servers = reached.servers(member.workload);
      result.set(member, { after: before.filter((earlier) => isBound(member, earlier)), servers });
    }
    before.push(...step);
  }
  return result;
}
