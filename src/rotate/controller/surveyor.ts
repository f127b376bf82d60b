import { remember } from '../../system/collections.js';
import { UnavailableError } from '../../system/errors.js';
import type { Need } from '../../workloads/graph.js';
import type { Workload } from '../../workloads/workload.js';
import { historyId } from '../record/history.js';
import type { Context } from './context.js';
import { type Entry, type Hold, isUnderWay } from './entry.js';
import type { Followed } from './followed.js';
import { invalidBundle, missingSource, stallingRedis } from './holds.js';
import { causeId, precedence, rotationsOf } from './precedence.js';
import { readNeeds } from './survey.js';
import type { Tracked } from './tracked.js';

/** An entry's place among the others. */
export interface Placed extends Entry {
  after: Entry[];
  /** Servers that read what changed but have no restart pending. They must be ready too. */
  bystanders: Workload[];
}

/** Finds the order of one namespace's pending restarts, and what holds them back. It reads again only after a change. */
export class Surveyor {
  needs?: Need[];
  private surveyedAt = 0;
  /** For each entry, the state in which it was surveyed, and what that found. */
  private findings = new Map<string, { signature: string; hold?: Hold }>();

  constructor(
    private readonly context: Context,
    private readonly namespace: string,
  ) {}

  async place(
    entries: readonly Entry[],
    workloads: readonly Tracked[],
    followed: Map<string, Followed>,
  ): Promise<Placed[]> {
    if (entries.length === 0) this.needs = undefined;
    const readersOf = ({ causes }: Entry): Set<Workload>[] =>
      causes.flatMap((cause) => followed.get(historyId(this.namespace, cause))?.readers ?? []);
    const sharing = entries.filter((entry) => readersOf(entry).some(({ size }) => size > 1));
    await this.refresh(entries);
    const fault = sharing.length > 0 ? await this.findNeeds(workloads, sharing) : undefined;
    for (const entry of entries) entry.hold ??= missingSource(this.context, entry) ?? this.findings.get(entry.id)?.hold;
    if (fault) for (const entry of sharing) entry.hold ??= fault;

    const idle = new Map<string, Workload>(workloads.map((workload) => [workload.id, workload]));
    for (const { workload } of entries) idle.delete(workload.id);
    const blockers = entries.filter(({ hold }) => hold?.spreads);
    return rotationsOf(entries).flatMap((members) =>
      [...precedence(this.needs ?? [], members)].map(([entry, { after, servers }]) => ({
        ...entry,
        after: [...new Set([...after, ...blockers.filter((other) => other !== entry && spreadsTo(other, entry))])],
        bystanders: servers
          .flatMap((id) => idle.get(id) ?? [])
          .filter((one) => readersOf(entry).some((all) => all.has(one))),
      })),
    );
  }

  private async refresh(entries: readonly Entry[]): Promise<void> {
    const expired = Date.now() - this.surveyedAt > this.context.host.interval;
    if (expired) this.surveyedAt = Date.now();
    const findings: typeof this.findings = new Map();
    const bundles = new Map<string, Promise<Hold | undefined>>();
    for (const entry of entries.filter((one) => !isUnderWay(one))) {
      const signature = this.signatureOf(entry);
      const known = this.findings.get(entry.id);
      const valid = !expired && known?.signature === signature && Date.now() < (known.hold?.until ?? Infinity);
      if (!valid) this.needs = undefined;
      findings.set(entry.id, valid ? known : { signature, hold: await this.inspect(entry, bundles) });
    }
    this.findings = findings;
  }

  private async inspect(entry: Entry, bundles: Map<string, Promise<Hold | undefined>>): Promise<Hold | undefined> {
    // An Event must not name the keys of another namespace's source.
    for (const cause of entry.causes.filter(({ namespace }) => namespace === this.namespace)) {
      const hold = await remember(bundles, JSON.stringify(cause), () => invalidBundle(this.context, cause));
      if (hold) return hold;
    }
    return stallingRedis(this.context, entry);
  }

  /** A key that the workload does not read, such as a certificate's own, may end a hold. */
  private signatureOf({ pending, workload }: Entry): string {
    const annotations = Object.entries({ ...workload.template.annotations, ...workload.object.metadata.annotations });
    const versions = pending.causes.map((cause) => this.context.view.source(cause)?.resourceVersion);
    return JSON.stringify([pending.last, versions, annotations.filter(([name]) => name.startsWith('lockstep/'))]);
  }

  private async findNeeds(workloads: readonly Tracked[], members: readonly Entry[]): Promise<Hold | undefined> {
    try {
      this.needs ??= await readNeeds(
        this.context,
        this.namespace,
        workloads,
        members.map(({ workload }) => workload),
      );
      return undefined;
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      return { code: 'rotation-halted', message: `the order of the restarts is not known: ${error.message}` };
    }
  }
}

function spreadsTo({ hold }: Entry, { causes }: Entry): boolean {
  return hold?.spreads?.some((spread) => causes.some((cause) => causeId(cause) === causeId(spread))) ?? false;
}
