import pLimit from 'p-limit';
import { groupBy } from '../../system/collections.js';
import { workloadName } from '../../workloads/workload.js';
import { type Pending, pendingId } from '../record/pending.js';
import { endPausePeriod, restoreJobs } from './chores.js';
import type { Context } from './context.js';
import { type Entry, entryOf, holdsSlot, isUnderWay, type Progress, setbackOf } from './entry.js';
import { annotationFaults } from './faults.js';
import { type Followed, followedSources } from './followed.js';
import { Mover } from './mover.js';
import { Noticer } from './notice.js';
import { OverlapKeeper } from './overlap-keeper.js';
import { type Candidate, planRestarts } from './plan.js';
import { Readings } from './readings.js';
import { fieldsOf } from './reporter.js';
import { SplitFinder } from './splits.js';
import { noticesOf, type Outcome, stateOf } from './standing.js';
import { type Placed, Surveyor } from './surveyor.js';
import { coverOf, type Tracked } from './tracked.js';

const MOVES_AT_ONCE = 10;
const SURVEY_AGAIN_AFTER = 5000;

/** The passes over one namespace: observe, plan, apply. Each starts from what is there, not from an event. */
export class NamespaceWorker {
  /** How many restarts are pending in each state. */
  states = new Map<string, number>();
  /** Other namespaces whose sources its workloads name. */
  foreign = new Set<string>();
  /** It has nothing to remember. */
  idle = false;
  private progress = new Map<string, Progress>();
  private readonly noticer: Noticer;
  private readonly surveyor: Surveyor;
  private readonly overlaps: OverlapKeeper;
  private readonly splits: SplitFinder;
  private readonly bornAt = Date.now();

  constructor(
    private readonly context: Context,
    private readonly namespace: string,
  ) {
    this.noticer = new Noticer(context, namespace);
    this.surveyor = new Surveyor(context, namespace);
    this.splits = new SplitFinder(context, namespace);
    this.overlaps = new OverlapKeeper(context);
  }

  /** Counts the restarts that an earlier leader began, so that no namespace begins too many before all have had a pass. */
  reserve(): void {
    this.settle(this.entries(this.context.view.workloadsIn(this.namespace)), { begun: 0, wantsMore: false });
  }

  async observe(): Promise<{ workloads: Tracked[]; followed: Map<string, Followed> }> {
    const workloads = this.context.view.workloadsIn(this.namespace);
    const followed = followedSources(this.context.view, this.namespace, workloads);
    this.foreign = new Set(workloads.flatMap(({ optIn }) => optIn.named.flatMap(({ namespace }) => namespace ?? [])));
    await this.noticer.notice(followed);
    return { workloads, followed };
  }

  /** Gives the time at which the next pass is due, even if no event comes. */
  async pass(): Promise<number | undefined> {
    const { context, namespace } = this;
    const { record, reporter, overview, host } = context;
    const { workloads, followed } = await this.observe();
    // What is not recorded is not acted on, or a crash could repeat it.
    await record.save();

    const entries = this.entries(workloads);
    const times = [await this.overlaps.update(entries, !host.isPaused())];
    const outcomes = this.plan(await this.surveyor.place(entries, workloads, followed));
    const unblocked = await this.apply(outcomes, workloads.length);
    const open = outcomes.filter(({ entry }) => record.pending.get(entry.id));
    for (const workload of workloads) times.push(await endPausePeriod(context, workload));
    times.push(await restoreJobs(context, namespace), unblocked ? Date.now() : undefined, ...open.map(nextLook));

    const notices = [...annotationFaults(context, workloads, followed.values()), ...noticesOf(open)];
    reporter.standing(namespace, notices);
    overview.standing(namespace, notices);
    overview.rotations.update(namespace, {
      outcomes,
      isOwed: (id) => record.pending.get(id) !== undefined,
      needs: this.surveyor.needs,
      hasOverlap: ({ entry }) => this.overlaps.wasTold(entry),
    });
    this.publish(open);
    await record.save();
    times.push(await overview.findSplits(namespace, this.splits, followed));
    const next = times.reduce<number>((soonest, time) => Math.min(soonest, time ?? Infinity), Infinity);
    this.idle = workloads.length === 0 && next === Infinity;
    return next === Infinity ? undefined : next;
  }

  /** Drops what is owed to a workload that is gone, or that no longer asks for it. */
  private entries(workloads: readonly Tracked[]): Entry[] {
    const { record, view } = this.context;
    const owed = record.pending.within(this.namespace);
    const byId = new Map(owed.length > 0 ? workloads.map((workload) => [pendingId(workload.object), workload]) : []);
    const entries = owed.flatMap(([id, pending]) => {
      const workload = byId.get(id);
      const wanted =
        workload?.object.metadata.uid === pending.uid &&
        pending.causes.some((cause) => {
          const source = view.source(cause);
          return !source || coverOf(workload, source);
        });
      if (wanted) return [entryOf(this.context, id, workload, pending, this.progressOf(id, workload, pending))];
      record.pending.set(id, undefined);
      return [];
    });
    this.progress = new Map(entries.map(({ id, progress }) => [id, progress]));
    return entries;
  }

  private progressOf(id: string, { object }: Tracked, { last }: Pending): Progress {
    const known = this.progress.get(id);
    if (known?.last === last) return known;
    // This leader has just seen its pods, unless the change was noticed by an earlier one.
    const seen = last >= this.bornAt;
    return {
      last,
      version: object.metadata.resourceVersion,
      lookAt: seen ? Date.now() + this.context.host.interval : 0,
    };
  }

  private plan(entries: readonly Placed[]): Outcome[] {
    const { settings, budget, host, view } = this.context;
    const now = Date.now();
    const candidates = entries.map((entry): Candidate => ({
      pending: entry.pending,
      after: entry.after.map(({ workload }) => workloadName(workload)),
      hold: entry.hold?.message,
      windows: entry.windows,
      underWay: isUnderWay(entry),
      holdsSlot: holdsSlot(entry, settings.restartTimeout, now),
      setback: setbackOf(entry.progress),
    }));
    const paused = view.whyBehind() ?? (host.isPaused() ? 'the controller is paused' : undefined);
    const conditions = { now, paused, slots: budget.slotsFor(this.namespace), starts: budget.starts(now) };
    const decisions = planRestarts(candidates, conditions, settings);
    return entries.flatMap((entry, index) => (decisions[index] ? [{ entry, decision: decisions[index] }] : []));
  }

  /** Whether another pass could do more at once. */
  private async apply(outcomes: readonly Outcome[], workloads: number): Promise<boolean> {
    const entries = outcomes.map(({ entry }) => entry);
    const beginning = new Set(outcomes.flatMap(({ entry, decision }) => (decision.move === 'begin' ? [entry] : [])));
    const wantsMore = outcomes.some(({ decision }) => decision.move === 'wait' && decision.reason === 'capped');
    const reserved = this.settle(entries, { begun: beginning.size, wantsMore }, beginning);

    const first = [...beginning].map(({ workload }) => workload);
    const mover = new Mover(this.context, this.overlaps, new Readings(this.context.client, first, workloads));
    const awaited = new Set(entries.flatMap(({ after }) => after.map(({ id }) => id)));
    const limit = pLimit(MOVES_AT_ONCE);
    const moves = outcomes.map(({ entry, decision }) =>
      limit(() => mover.carryOut(entry, decision, awaited.has(entry.id))),
    );
    const results = await Promise.allSettled(moves);

    const open = entries.filter(({ id }) => this.context.record.pending.get(id));
    const inProgress = this.settle(open, { begun: mover.begun - beginning.size, wantsMore });
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return mover.unblocked > 0 || (wantsMore && inProgress < reserved);
  }

  private settle(
    entries: readonly Entry[],
    use: { begun: number; wantsMore: boolean },
    beginning?: Set<Entry>,
  ): number {
    const { budget, settings } = this.context;
    const inProgress = entries.filter(
      (one) => beginning?.has(one) || holdsSlot(one, settings.restartTimeout, Date.now()),
    ).length;
    budget.settle(this.namespace, { ...use, inProgress });
    return inProgress;
  }

  private publish(outcomes: readonly Outcome[]): void {
    const states = outcomes.map((outcome) => ({ ...stateOf(outcome), entry: outcome.entry }));
    for (const { state, detail, entry } of states) {
      const fields = { ...fieldsOf(entry.workload.object), reason: state, detail };
      if (detail && state !== 'quiet' && entry.progress.logged !== state)
        this.context.host.log.info('restart waits', fields);
      entry.progress.logged = state;
    }
    this.states = new Map([...groupBy(states, ({ state }) => state)].map(([state, all]) => [state, all.length]));
  }
}

function nextLook({ entry, decision }: Outcome): number | undefined {
  if (decision.move !== 'wait' || entry.progress.relieved) return entry.progress.lookAt;
  return decision.until ?? (entry.hold ? Date.now() + SURVEY_AGAIN_AFTER : undefined);
}
