import { groupBy, remember } from '../system/collections.js';
import type { Need, NeedsGraph } from '../workloads/graph.js';
import type { Workload } from '../workloads/workload.js';
import { components } from './components.js';

/** Workloads that restart together. The next step waits for all of them. */
export interface Step {
  workloads: Workload[];
  /** Groups in this step that need each other. */
  cycles: Workload[][];
}

/**
 * Servers come before their clients, also where the need passes through a workload that is not a member. Members
 * that `overlap` accept both values, so they come last, each after its own clients. Members are matched by id.
 */
export function planSteps(
  { needs }: Pick<NeedsGraph, 'needs'>,
  members: readonly Workload[],
  overlaps: (workload: Workload) => boolean = () => false,
): Step[] {
  const settled = honouringAnnotations(needs);
  const serversFirst = (workloads: readonly Workload[]): Step[] => levels(settled, workloads);
  return [
    ...serversFirst(members.filter((one) => !overlaps(one))),
    ...serversFirst(members.filter(overlaps)).reverse(),
  ];
}

export interface Reach {
  /** Whether one needs the other, through others too. */
  needs: (client: Workload, server: Workload) => boolean;
  /** The ids of all that it needs, without those that need it too. */
  servers: (client: Workload) => string[];
}

export function reach(needs: readonly Need[]): Reach {
  const serversOf = serversIn(honouringAnnotations(needs));
  const known = new Map<string, Set<string>>();
  const from = (id: string): Set<string> =>
    remember(known, id, () => {
      const found = new Set([id]);
      for (const client of found) for (const server of serversOf(client)) found.add(server);
      return found;
    });
  return {
    needs: (client, server) => from(client.id).has(server.id),
    servers: ({ id }) => [...from(id)].filter((server) => !from(server).has(id)),
  };
}

/** Where an inferred need closes a cycle with a declared one, the annotation wins. */
function honouringAnnotations(needs: readonly Need[]): readonly Need[] {
  const declared = needs.filter(({ via }) => via === 'annotation');
  const groups = components(
    declared.map(({ client }) => client.id),
    serversIn(needs),
  );
  const groupOf = new Map(groups.flatMap((group) => group.map((id) => [id, group])));
  const inCycle = ({ client, server }: Need): boolean => groupOf.get(client.id) === groupOf.get(server.id);
  const waiting = new Set(declared.filter(inCycle).map(({ client }) => client.id));
  return needs.filter((need) => need.via === 'annotation' || !waiting.has(need.server.id) || !inCycle(need));
}

function serversIn(needs: readonly Need[]): (id: string) => string[] {
  const byClient = groupBy(needs, ({ client }) => client.id);
  return (id) => byClient.get(id)?.map(({ server }) => server.id) ?? [];
}

function levels(needs: readonly Need[], members: readonly Workload[]): Step[] {
  const byId = new Map(members.map((member) => [member.id, member]));
  const serversOf = serversIn(needs);
  const steps: Step[] = [];
  /** The first step that a client of the workload may be in. */
  const free = new Map<string, number>();
  const earliest = (ids: string[], floor: number): number =>
    ids.flatMap(serversOf).reduce((latest, id) => Math.max(latest, free.get(id) ?? 0), floor);

  for (const group of components(byId.keys(), serversOf)) {
    const floor = earliest(group, 0);
    let end = floor;
    // A cycle that closes only through outsiders does not bind the members in it to one step.
    const inside = new Set(group.filter((id) => byId.has(id)));
    for (const part of components(inside, (id) => serversOf(id).filter((server) => inside.has(server)))) {
      const level = earliest(part, floor);
      const workloads = part.flatMap((id) => byId.get(id) ?? []).sort(byName);
      const step = (steps[level] ??= { workloads: [], cycles: [] });
      step.workloads.push(...workloads);
      if (workloads.length > 1) step.cycles.push(workloads);
      for (const id of part) free.set(id, level + 1);
      end = Math.max(end, level + 1);
    }
    for (const id of group) free.set(id, end);
  }
  for (const step of steps) step.workloads.sort(byName);
  return steps;
}

function byName(a: Workload, b: Workload): number {
  return a.id < b.id ? -1 : 1;
}
