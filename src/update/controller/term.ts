// The work of one term as the leader. Polls, changes and hints only add wishes; all else follows from what is there now.
import { repositoryOf } from '../../image/reference.js';
import type { KubeClient } from '../../kube/client.js';
import { messageOf } from '../../system/errors.js';
import { pause } from '../../system/pause.js';
import { Renders } from '../targets/renders.js';
import { Allowance } from './allowance.js';
import { Fleet } from './fleet.js';
import { Lanes } from './lanes.js';
import type { Managed } from './managed.js';
import { labelsOf, type Metrics } from './metrics.js';
import { ownFindings } from './outcome.js';
import { type Result, runPass } from './pass.js';
import { Reporter } from './reporter.js';
import { Round } from './round.js';
import { type Claim, type Pass, Schedule, type Wish } from './schedule.js';
import type { Settings, Surroundings } from './settings.js';
import { concerns, type Hint } from './webhook/hint.js';

/** Wishes that come within one tick share a pass. */
const TICK = 50;
const TICKS_PER_FLUSH = 10;
const WAIT_FOR_SWITCH = 30_000;
/** A hint or a change is not left to the next poll because a server stumbled. */
const RETRY_AFTER = [2000, 10_000, 60_000];

export class Term {
  readonly fleet: Fleet;
  private readonly schedule = new Schedule<Round>();
  private readonly lanes: Lanes;
  private readonly reporter: Reporter;
  private readonly allowance: Allowance;
  private readonly renders: Renders;
  private readonly hints = new Map<string, Hint>();
  private readonly open = new Map<boolean, Round>();
  private nextPoll?: number;
  private wasPaused = false;
  private lostApplications = true;

  constructor(
    private readonly clients: { watching: KubeClient; asking: KubeClient },
    private readonly signal: AbortSignal,
    private readonly parts: { context: Surroundings; settings: Settings; metrics: Metrics },
  ) {
    const { context, settings } = parts;
    const listener = { application: this.onApplication.bind(this), imageUpdater: this.onImageUpdater.bind(this) };
    this.fleet = new Fleet(clients.watching, settings.shard, listener, context.log);
    this.reporter = new Reporter(clients.asking, this.fleet, parts);
    this.lanes = new Lanes(settings.concurrency);
    this.allowance = new Allowance(settings.maxChanges);
    this.renders = new Renders(settings.render);
  }

  hint(hint: Hint): void {
    this.hints.set(JSON.stringify(hint), hint);
  }

  /** The signal also ends each pass's git processes, and lets it begin no write. */
  async run(): Promise<void> {
    await Promise.all([this.fleet.run(this.signal), this.loop()]);
  }

  private async loop(): Promise<void> {
    // Else the first poll would only plan, and be made again a moment later.
    for (
      let waited = 0;
      !this.parts.context.seesPauseSwitch() && waited < WAIT_FOR_SWITCH && !this.signal.aborted;
      waited += TICK
    ) {
      await pause(TICK, this.signal);
    }
    for (let ticks = 0; !this.signal.aborted; ticks++) {
      // Rules that may be out of date cause no write.
      if (this.fleet.settled) this.tick(ticks % TICKS_PER_FLUSH === 0);
      else if (this.fleet.fault && this.fleet.whyBehind)
        this.parts.settings.whenDone?.(new Error(this.fleet.whyBehind));
      await pause(TICK, this.signal);
    }
  }

  private tick(flushes: boolean): void {
    const { context, settings } = this.parts;
    if (this.lostApplications) context.findings.keepOnly(this.fleet.managed.keys());
    this.lostApplications = false;
    const resumed = this.wasPaused && !context.isPaused();
    this.wasPaused = context.isPaused();
    const isDue = this.nextPoll === undefined || (performance.now() >= this.nextPoll && !settings.whenDone);
    if (isDue || resumed) this.poll(resumed);
    for (const hint of this.hints.values()) this.follow(hint);
    this.hints.clear();

    for (const pass of this.schedule.take((lane, urgent) => this.lanes.isOpen(lane, urgent))) {
      this.lanes
        .run(pass, () => this.carryOut(pass))
        .catch((error: unknown) => {
          for (const claim of pass.claims) this.schedule.release(claim);
          context.log.error('a pass failed unexpectedly', { error: messageOf(error) });
        });
    }
    for (const [urgent, round] of this.open) if (round.hasBegun) this.open.delete(urgent);
    if (flushes) this.reporter.flush();
    if (settings.whenDone && this.schedule.isIdle && this.reporter.isIdle && context.findings.isSettled()) {
      const found = [...this.fleet.managed.values()].flatMap(({ outcome }) => outcome?.findings ?? []);
      const isHeld = this.wasPaused && !context.dryRun;
      settings.whenDone(isHeld ? new Error('nothing was written: the pause switch is on, or cannot be read') : found);
    }
  }

  private poll(resumed: boolean): void {
    const { context, settings } = this.parts;
    this.nextPoll = performance.now() + context.interval;
    this.allowance.renew();
    this.renders.renew();
    for (const application of this.fleet.managed.values()) {
      if (!settings.onlyHints || (resumed && application.outcome)) this.schedule.want(application, this.wish(false));
    }
    for (const key of this.fleet.imageUpdaters.keys()) this.reporter.touch(key);
    context.log.debug('polling', { applications: this.fleet.managed.size });
  }

  private follow(hint: Hint): void {
    let applications = 0;
    for (const application of this.fleet.managed.values()) {
      const images = application.rules.flatMap(({ image }) => (concerns(hint, image) ? repositoryOf(image) : []));
      if (images.length === 0) continue;
      this.schedule.want(application, this.wish(true), images);
      applications++;
    }
    this.parts.context.log.info('following a hint', { ...hint, applications });
  }

  private wish(urgent: boolean, failures?: number): Wish<Round> {
    const [{ renders }, { asking: unshared }] = [this, this.clients];
    let round = this.open.get(urgent);
    if (!round || round.hasBegun) {
      round = new Round(unshared, (cluster) => this.parts.settings.newUpdater({ cluster, unshared, renders, urgent }));
      this.open.set(urgent, round);
    }
    return { round: round.join(), urgent, failures };
  }

  private onApplication(next: Managed | undefined, previous: Managed | undefined): void {
    const undone = previous ? this.schedule.drop(previous) : [];
    if (previous) this.reporter.touchUpdatersOf(previous);
    if (previous && !next) {
      this.lostApplications = true;
      if (previous.imageUpdaters.length === 0) this.parts.metrics.forget(labelsOf(previous));
    }
    // The first poll takes those that were there at the start.
    if (!next || this.nextPoll === undefined) return;
    // In every mode: the job's own patch of a spec comes here too, and must lose no finding and no hint.
    const hinted = undone.filter((repository) => next.repositories.has(repository));
    this.schedule.want(next, this.wish(true), this.parts.settings.onlyHints ? hinted : undefined);
  }

  private onImageUpdater(key: string): void {
    this.reporter.touch(key);
    const [namespace = '', name = ''] = key.split('/');
    if (this.fleet.imageUpdaters.has(key)) return;
    this.parts.metrics.forget({ image_updater_cr_name: name, image_updater_cr_namespace: namespace });
  }

  private async carryOut(pass: Pass<Round>): Promise<void> {
    const { signal, allowance } = this;
    const { context, settings, metrics } = this.parts;
    const claims = pass.claims.filter((claim) => this.schedule.holds(claim));
    if (signal.aborted || claims.length === 0) return;
    const stopTimer = metrics.passes.startTimer();
    const isPaused = (): boolean => (this.wasPaused ||= context.isPaused());
    const surroundings = { managed: this.fleet.managed, allowance, patience: settings.batchWait, isPaused, signal };
    const results = await runPass({ ...pass, claims }, surroundings);
    stopTimer();
    for (const result of results) {
      this.reporter.wrote(result.claim.application, result.share.changes);
      if (result.late) this.resumeLater(result.claim, pass.round, result.late);
      else this.finish(result);
    }
  }

  /** The same round then has the answer that took so long. */
  private resumeLater(claim: Claim<Round>, round: Round, answered: Promise<void>): void {
    this.parts.context.log.debug('left behind', { application: claim.application.key });
    void answered.then(() => {
      if (this.schedule.holds(claim)) this.schedule.resume(claim, round);
    });
  }

  private finish(result: Result): void {
    const { claim, share, interrupted } = result;
    const { application, wish, whole, repositories } = claim;
    const counts = this.schedule.holds(claim) && !this.signal.aborted;
    this.schedule.release(claim);
    if (!counts) return;
    if (interrupted) return this.schedule.want(application, this.wish(wish.urgent), whole ? undefined : repositories);
    this.reporter.checked(result);

    const { failures = 0 } = wish;
    const delay = RETRY_AFTER[failures];
    const mayPass = ownFindings(claim, share.findings).some(
      (one) => one.severity === 'unknown' || one.code === 'write-failed',
    );
    if (!wish.urgent || !mayPass || delay === undefined) return;
    setTimeout(() => {
      if (this.fleet.managed.get(application.key) !== application) return;
      this.schedule.want(application, this.wish(true, failures + 1), whole ? undefined : repositories);
    }, delay).unref();
  }
}
