import pLimit from 'p-limit';
import { objectName } from '../../findings/names.js';
import type { Finding } from '../../findings/types.js';
import type { KubeClient } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import { type KubeEvent, recordEvent } from '../../kube/events.js';
import { type KubeObject, subjectOf } from '../../kube/objects.js';
import { resource } from '../../kube/resources.js';
import { formatDuration } from '../../system/duration.js';
import { pause } from '../../system/pause.js';
import { listed } from '../../system/words.js';
import { keysOf, valueOf } from '../../workloads/values.js';
import { workloadName } from '../../workloads/workload.js';
import { advance, type Advance, annotating, type Restart, STEADY_FOR } from '../advance.js';
import { CLEAR, estimateChange } from '../estimate.js';
import { ensureOverlap } from '../overlap/ensure.js';
import { OverlapError } from '../overlap/shell.js';
import { containerStatuses, listPods, timeAt } from '../pods.js';
import { STAMP, stampOf } from '../stale/judge.js';
import { resourceOf } from '../stale/sources.js';
import { isStandIn, type Observation } from './observe.js';
import type { Member, Plan, PlannedStep } from './plan.js';
import { type Choices, judgePod } from './readers.js';
import { halted, UNBLOCK } from './refusals.js';

export interface Limits {
  /** Milliseconds for one workload to come back. */
  timeout: number;
  /** Workloads of one step that restart at a time. */
  parallel: number;
}

export interface Context {
  observation: Observation;
  choices: Choices;
  limits: Limits;
  /** Progress. */
  say: (line: string) => void;
}

type Patience = Pick<Restart, 'steadyFor' | 'servedSince'>;

const OVERLAP_ATTEMPTS = 3;

/** Carries out one plan. It keeps nothing that a second run could not find in the cluster. */
export class Runner {
  readonly restarted: Member[] = [];
  private readonly finished = new Set<Member>();
  private readonly members: Member[];
  private lastStart = 0;

  constructor(
    private readonly client: KubeClient,
    private readonly plan: Plan,
    private readonly context: Context,
  ) {
    this.members = plan.steps.flatMap(({ members }) => members);
  }

  /** The findings say why it stopped. None means that every step is done. */
  async run(): Promise<Finding[]> {
    const { source, keys } = this.plan.change;
    const begun = Date.now();
    const changedAt = keys.reduce((latest, key) => Math.max(latest, estimateChange(source, key).at), 0);
    for (const [index, step] of this.plan.steps.entries()) {
      this.context.say(`step ${index + 1} of ${this.plan.steps.length}`);
      const stopped = (await this.overlap()) ?? this.blocked(step);
      if (stopped) return [stopped];
      // Lets the kubelets learn of the change, and keeps new pods from being a near tie with it.
      await pause(Math.max(0, Math.min(changedAt, begun) + CLEAR - Date.now()));
      const moved = await this.changedAgain();
      const failures = moved ? [moved] : await this.runStep(step, this.plan.steps.slice(index + 1));
      if (failures.length > 0) return failures;
    }
    // Nor may they be a near tie with a change that follows at once.
    await pause(Math.max(0, Math.min(this.lastStart + CLEAR - Date.now(), CLEAR)));
    return [];
  }

  /** Makes sure that the servers that are still to restart accept both values. */
  async overlap(): Promise<Finding | undefined> {
    const servers = this.members.filter((member) => member.overlaps && !this.finished.has(member));
    const [first] = servers;
    for (let attempt = 1; first; attempt++) {
      try {
        const current = await Promise.all(
          servers.map(async (member) => ({
            workload: member.workload,
            pods: await listPods(this.client, member.workload.object),
          })),
        );
        await ensureOverlap(this.client, current, this.plan.change);
        this.context.say(`  overlap confirmed: ${listed(servers.map(({ workload }) => workloadName(workload)))}`);
        return undefined;
      } catch (error) {
        if (!(error instanceof OverlapError || error instanceof KubeError)) throw error;
        if (attempt === OVERLAP_ATTEMPTS) return this.halt(first, `The overlap failed: ${error.message}.`);
        // A pod may have been on its way in or out.
        await pause(attempt * 500);
      }
    }
    return undefined;
  }

  private blocked({ blocked, members: [first] }: PlannedStep): Finding | undefined {
    if (!blocked || !first) return undefined;
    const { text, subjects } = this.untouched();
    return halted(subjectOf(first.workload.object), `${blocked}. ${text}`, UNBLOCK, subjects);
  }

  private async changedAgain(): Promise<Finding | undefined> {
    const { source } = this.plan.change;
    const { namespace, name } = source.metadata;
    const now = await this.client.get(resourceOf(source), { namespace, name });
    const isSame = (key: string): boolean =>
      valueOf(now ?? source, key)?.toString('hex') === valueOf(source, key)?.toString('hex');
    const read = this.members.flatMap(({ readings }) => readings.flatMap(({ key }) => key ?? []));
    if (
      now &&
      keysOf(source)
        .filter((key) => read.includes(key))
        .every(isSame)
    )
      return undefined;
    const { text, subjects } = this.untouched();
    return halted(
      subjectOf(source),
      `It ${now ? 'changed again' : 'was deleted'} during the rotation. ${text}`,
      'Run the command again.',
      subjects,
    );
  }

  private async runStep({ members }: PlannedStep, later: readonly PlannedStep[]): Promise<Finding[]> {
    const needed = new Set(later.flatMap((step) => step.members.flatMap(({ servers }) => servers)));
    // A client that was already on the new value may have been crashing until now.
    const mended = this.finished.size > 0 || this.members.some(({ overlaps }) => overlaps);
    const servedSince = mended ? Date.now() : 0;
    const failures = new Map<Member, string>();
    const limit = pLimit(this.context.limits.parallel);
    const work = async (member: Member): Promise<void> => {
      if (failures.size > 0) return;
      const { state, detail } = await this.settle(member, {
        steadyFor: needed.has(member.workload.id) ? STEADY_FOR : 0,
        servedSince,
      });
      if (state === 'done') this.finished.add(member);
      else failures.set(member, detail);
    };
    await Promise.all(members.filter(({ action }) => action !== 'leave').map((member) => limit(work, member)));
    return Promise.all(
      [...failures].map(([member, detail]) => this.halt(member, `It did not come back on the new value: ${detail}.`)),
    );
  }

  private async settle(member: Member, patience: Patience): Promise<Advance> {
    const { limits, say } = this.context;
    const begun = Date.now();
    let shown = '';
    for (;;) {
      const result = await this.tick(member, patience).catch((error: unknown): Advance => {
        if (!(error instanceof KubeError)) throw error;
        return { state: error.transient ? 'waiting' : 'failed', detail: error.message };
      });
      if (result.detail !== shown) say(`  ${workloadName(member.workload)}: ${(shown = result.detail)}`);
      if (result.state !== 'waiting') return result;
      const waited = Date.now() - begun;
      if (waited > limits.timeout)
        return { state: 'failed', detail: `after ${formatDuration(limits.timeout)}, ${result.detail}` };
      await pause(waited < 20_000 ? 300 : 1000);
    }
  }

  private async tick(member: Member, patience: Patience): Promise<Advance> {
    const { workload, method, readings } = member;
    const { observation, choices } = this.context;
    const { apiVersion, kind, metadata } = workload.object;
    const address = { namespace: metadata.namespace, name: metadata.name };
    const object = isStandIn(workload.object)
      ? workload.object
      : await this.client.get(resource(apiVersion, kind), address);
    if (!object) return { state: 'failed', detail: 'it has been deleted' };
    const pods = await listPods(this.client, workload.object);
    // A pod that was made since the plan has the new value, whatever the clocks say.
    const isStale = (pod: KubeObject): boolean =>
      readings.some((reading) => reading.pod.metadata.uid === pod.metadata.uid && reading.verdict !== 'fresh') &&
      judgePod(pod, observation, choices).some(({ verdict }) => verdict !== 'fresh');
    const patch = annotating({ [STAMP]: stampOf(this.plan.change.source) });
    const patched = this.restarted.includes(member);
    const result = await advance(this.client, object, pods, { isStale, patch, method, patched, ...patience });
    if (result.did && !patched) {
      this.restarted.push(member);
      await this.tell(member, {
        type: 'Normal',
        reason: 'Restarted',
        message: `Restarted for a change in ${objectName(observation.target)}`,
      });
    }
    for (const status of pods.flatMap(containerStatuses))
      this.lastStart = Math.max(this.lastStart, timeAt(status, 'state', 'running', 'startedAt') ?? 0);
    return result;
  }

  private untouched(except?: Member): { text: string; subjects: Finding['related'] } {
    const rest = this.members.filter(
      (one) => one !== except && one.action === 'restart' && !this.finished.has(one) && !this.restarted.includes(one),
    );
    const text =
      rest.length === 0
        ? 'No other step was left.'
        : `Not restarted: ${listed(
            rest.map(({ workload }) => workloadName(workload)),
            8,
          )}.`;
    return { text, subjects: rest.map(({ workload }) => subjectOf(workload.object)) };
  }

  private async halt(member: Member, cause: string): Promise<Finding> {
    const { text, subjects } = this.untouched(member);
    await this.tell(member, { type: 'Warning', reason: 'RotationHalted', message: `${cause} ${text}` });
    const fix = 'Mend the cause or the value, and run the command again. It goes on from where it stopped.';
    return halted(subjectOf(member.workload.object), `${cause} ${text}`, fix, subjects);
  }

  /** An Event is a courtesy, and the right to write one is optional. */
  private async tell({ workload: { object } }: Member, event: KubeEvent): Promise<void> {
    if (!isStandIn(object)) await recordEvent(this.client, object, event).catch(() => undefined);
  }
}
