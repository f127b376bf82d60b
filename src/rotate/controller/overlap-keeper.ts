import { groupBy } from '../../system/collections.js';
import { UnavailableError } from '../../system/errors.js';
import { workloadName } from '../../workloads/workload.js';
import { ensureOverlap } from '../overlap/ensure.js';
import { OverlapError } from '../overlap/shell.js';
import { listPods } from '../pods.js';
import type { Cause } from '../record/pending.js';
import type { Context } from './context.js';
import type { Entry } from './entry.js';
import { causeId } from './precedence.js';
import { resourceOf, sourceName } from './sources.js';

/** The servers that take one source's change by an overlap. */
interface Group {
  cause: Cause;
  servers: Entry[];
  /** Changes when the servers or the values do. */
  signature: string;
  attempt?: Promise<boolean>;
  /** When the last attempt ended; Infinity while it runs. */
  endedAt: number;
  failures: number;
  fault?: string;
}

const RETRY_DELAYS = [1000, 2000, 5000, 10_000, 30_000];

/** Keeps one namespace's overlapping servers told of the values that their clients are about to get. */
export class OverlapKeeper {
  private groups = new Map<string, Group>();
  private passBegan = 0;

  constructor(private readonly context: Context) {}

  /** Tells servers of new values at once, and holds back the readers of what they refuse. Gives the time of a retry. */
  async update(entries: readonly Entry[], mayWrite: boolean): Promise<number | undefined> {
    this.passBegan = Date.now();
    this.regroup(entries);
    const groups = [...this.groups.values()];
    const due = groups.filter((group) => mayWrite && (!group.attempt || retryAt(group) <= Date.now()));
    await Promise.all(due.map((group) => this.attempt(group)));
    for (const { fault, servers, cause } of groups) {
      if (!fault) continue;
      const message = `the overlap failed, so no reader of ${sourceName(cause)} restarts: ${fault}`;
      for (const server of servers) server.hold = { code: 'rotation-halted', message, spreads: [cause] };
    }
    const next = Math.min(...groups.map((group) => (mayWrite ? retryAt(group) : Date.now() + 500)));
    return Number.isFinite(next) ? next : undefined;
  }

  /** A server holds the overlap only in memory, so it is asked again in each pass that is about to write. */
  async confirm({ causes }: Entry): Promise<boolean> {
    const groups = causes.flatMap((cause) => this.groups.get(causeId(cause)) ?? []);
    const results = groups.map((group) =>
      group.attempt && group.endedAt >= this.passBegan ? group.attempt : this.attempt(group),
    );
    return (await Promise.all(results)).every(Boolean);
  }

  /** Whether a server was told of all that it takes by an overlap, as of the last attempt. */
  wasTold({ overlapped }: Entry): boolean {
    const groups = overlapped.map((cause) => this.groups.get(causeId(cause)));
    return groups.every((group) => group?.attempt && Number.isFinite(group.endedAt) && !group.fault);
  }

  private regroup(entries: readonly Entry[]): void {
    const pairs = entries.flatMap((entry) => entry.overlapped.map((cause) => ({ entry, cause })));
    const groups = [...groupBy(pairs, ({ cause }) => causeId(cause))].map(([id, members]): [string, Group] => {
      const servers = members.map(({ entry }) => entry);
      const signature = servers.map(({ id, pending }) => `${id} ${pending.last}`).join();
      const known = this.groups.get(id);
      const state = known?.signature === signature ? known : { endedAt: 0, failures: 0 };
      return [id, { ...state, cause: members[0].cause, servers, signature }];
    });
    this.groups = new Map(groups);
  }

  private attempt(group: Group): Promise<boolean> {
    group.endedAt = Infinity;
    return (group.attempt = this.tell(group).then(
      () => this.ended(group),
      (error: unknown) => {
        if (error instanceof UnavailableError) return this.ended(group, error.message);
        this.groups.delete(causeId(group.cause));
        throw error;
      },
    ));
  }

  private ended(group: Group, fault?: string): boolean {
    const { host } = this.context;
    const servers = group.servers.map(({ workload }) => workloadName(workload));
    const fields = { namespace: group.cause.namespace, source: sourceName(group.cause), servers };
    if (!fault) host.log.info(host.dryRun ? 'would overlap' : 'overlap confirmed', fields);
    Object.assign(group, { endedAt: Date.now(), fault, failures: fault ? group.failures + 1 : 0 });
    return !fault;
  }

  /** The values are read for this call, and not kept. */
  private async tell({ cause, servers }: Group): Promise<void> {
    const { client, signal, host } = this.context;
    if (host.dryRun) return;
    const kind = resourceOf(cause);
    const source = kind && (await client.get(kind, cause));
    if (!source) throw new OverlapError(`${sourceName(cause)} is missing`);
    const running = servers.map(async ({ workload }) => ({ workload, pods: await listPods(client, workload.object) }));
    const causes = servers.flatMap(({ overlapped }) => overlapped).filter((one) => causeId(one) === causeId(cause));
    const keys = [...new Set(causes.flatMap((one) => one.keys.map(([key]) => key)))];
    await ensureOverlap(client, await Promise.all(running), { source, keys }, { signal });
  }
}

function retryAt({ failures, endedAt }: Group): number {
  return failures === 0 ? Infinity : endedAt + (RETRY_DELAYS[Math.min(failures, RETRY_DELAYS.length) - 1] ?? 0);
}
