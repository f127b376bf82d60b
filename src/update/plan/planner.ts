// From jobs to the updates that can be written together. It reads, and writes nothing.
import pLimit from 'p-limit';
import type { Finding } from '../../findings/types.js';
import type { Trust } from '../../gate/cosign/trust.js';
import { formatReference } from '../../image/reference.js';
import type { CredentialSource } from '../../registry/types.js';
import { UnavailableError } from '../../system/errors.js';
import { chooseUpdate } from '../choose/choose.js';
import type { Scanner } from '../choose/scanner.js';
import type { Choice } from '../choose/types.js';
import type { Access } from '../observe/access.js';
import type { Gates } from '../observe/gates.js';
import { about, findingFor, type Job, type Observation, type Slot, type Update } from '../observe/job.js';
import type { View } from '../observe/origins.js';
import { Rollbacks } from '../observe/rollbacks.js';
import { harmToOthers, replayHarmless } from './bystanders.js';
import type { Part, Stragglers } from './part.js';
import { replay, replaySound } from './replay.js';

export interface PlannerOptions {
  scanner: Scanner;
  gates: Gates;
  access: Access;
  trust: Trust;
  signal?: AbortSignal;
  progress?: (text: string) => void;
  part?: Part;
}

export interface Plan {
  view: View;
  slots: Slot[];
  choices: Map<Slot, Choice>;
  updates: Update[];
  findings: Finding[];
}

export interface Limits {
  /** How many places may change. */
  maxChanges?: number;
  /** Leaves out updates that are someone else's to write. */
  only?: (update: Update) => boolean;
  /** Takes the jobs that keep the others waiting. Without it, all are waited for. */
  stragglers?: Stragglers;
}

type Observed = Observation & { job: Job };

const JOBS_AT_A_TIME = 32;

export class Planner {
  constructor(private readonly options: PlannerOptions) {}

  async plan(
    jobs: readonly Job[],
    view: View,
    { maxChanges, only = () => true, stragglers }: Limits = {},
  ): Promise<Plan> {
    const { part } = this.options;
    const observe = async (job: Job): Promise<Observed> => ({ ...(await job.observe(view)), job });
    const observations = await this.each(
      jobs.map((job) => ({ job })),
      'Reading',
      ({ job }) => observe(job),
      {
        stragglers,
        isUseful: ({ slots }) => slots.length > 0,
      },
    );
    const slots = observations.flatMap((observation) => observation.slots);
    const plan: Plan = {
      view,
      slots,
      choices: new Map(),
      updates: [],
      findings: observations.flatMap(({ findings }) => findings),
    };
    const rollbacks = new Rollbacks(slots, view);
    const choose = async (observation: Observed): Promise<Pick<Plan, 'findings' | 'updates'>> => {
      const findings: Finding[] = [];
      const checked = observation.slots.filter((slot) => part?.checks(slot) ?? true);
      const chosen = await Promise.all(checked.map((slot) => this.propose(slot, rollbacks, plan.choices, findings)));
      return { findings, updates: await confirmed(chosen.flat(), observation, findings) };
    };
    const proposals = await this.each(observations, 'Choosing', choose, { stragglers });
    plan.findings.push(...proposals.flatMap(({ findings }) => findings), ...rollbacks.findings);

    const sound = await replayHarmless(
      proposals.flatMap((proposal) => proposal.updates),
      slots,
    );
    const own = sound.updates.filter(({ slot }) => part?.writes(slot) ?? true);
    const { riders } = own.length === sound.updates.length ? sound : replay(own);
    const wanted = own.filter(only);
    const leaders = wanted.filter((update) => !riders.has(update));
    const admitted = new Set(leaders.slice(0, maxChanges ?? part?.allow(leaders.length)));
    plan.updates = wanted.filter((update) => admitted.has(riders.get(update) ?? update));
    if (plan.updates.length < sound.updates.length) {
      // An update that is left out may have been what shielded its Application from one that is made.
      const harmful = await harmToOthers(plan.updates, slots);
      plan.updates = plan.updates.filter((update) => !harmful.has(update));
      plan.findings.push(...harmful.values());
    }
    const waiting = wanted.filter((update) => !admitted.has(riders.get(update) ?? update));
    plan.findings.push(
      ...sound.refused.values(),
      ...waiting.map(capped),
      ...plan.updates.flatMap(({ slot }) => slot.caveats),
    );
    return plan;
  }

  private each<Item extends { job: Job }, Result>(
    items: readonly Item[],
    doing: string,
    work: (item: Item) => Promise<Result>,
    { stragglers, isUseful }: { stragglers?: Stragglers; isUseful?: (result: Result) => boolean },
  ): Promise<Result[]> {
    const { signal, progress } = this.options;
    let done = 0;
    const counted = async (item: Item): Promise<Result> => {
      if (signal?.aborted) throw new UnavailableError('the update was cancelled');
      const result = await work(item);
      progress?.(`${doing}: ${++done} of ${items.length}`);
      return result;
    };
    if (!stragglers) return pLimit(JOBS_AT_A_TIME).map(items, counted);
    return stragglers.gather(items, { atATime: JOBS_AT_A_TIME, jobOf: ({ job }) => job, work: counted, isUseful });
  }

  private async propose(
    slot: Slot,
    rollbacks: Rollbacks,
    choices: Plan['choices'],
    findings: Finding[],
  ): Promise<Update[]> {
    try {
      const choice = await this.choose(slot, rollbacks);
      choices.set(slot, choice);
      findings.push(...choice.findings);
      if (!choice.next) return [];
      const forbidding = slot.caveats.filter(({ severity }) => severity === 'error');
      findings.push(...forbidding);
      return forbidding.length > 0 ? [] : [{ slot, next: choice.next, assignments: slot.assign(choice.next) }];
    } catch (error) {
      findings.push(findingFor(error, slot.rule));
      return [];
    }
  }

  private async choose(slot: Slot, rollbacks: Rollbacks): Promise<Choice> {
    const { scanner, gates, access, trust } = this.options;
    const key = await access.cosignKey(slot.rule, slot.namespace);
    const chooseWith = (credentials: CredentialSource[]): Promise<Choice> =>
      chooseUpdate(slot.rule, slot.current, {
        scanner,
        credentials,
        signature: key === undefined ? undefined : { key, trust },
        gate: (candidate) => gates.judge(slot, candidate, credentials),
        rolledBackFrom: () => rollbacks.of(slot),
      });
    const choice = await chooseWith(access.registry(slot.rule, slot.namespace));
    if (choice.status !== 'unknown' || slot.rule.pullSecret) return choice;
    // The registry may only have wanted the credentials that the pods pull with.
    const pullSecrets = await gates.pullSecrets(slot).catch(() => []);
    return pullSecrets.length > 0 ? chooseWith(pullSecrets) : choice;
  }
}

/** Those of one job's updates that agree with each other and take effect. */
async function confirmed(
  proposed: Update[],
  { slots, objection }: Observation,
  findings: Finding[],
): Promise<Update[]> {
  if (!objection || proposed.length === 0) return proposed;
  const { updates, refused } = replaySound(proposed, slots);
  findings.push(...refused.values());
  const toAll = await objection(updates);
  if (!toAll) return updates;

  const accepted: Update[] = [];
  for (const group of sharingPlaces(updates)) {
    const finding = group.length === updates.length ? toAll : await objection([...accepted, ...group]);
    if (finding) findings.push(finding);
    else accepted.push(...group);
  }
  return accepted;
}

function sharingPlaces(updates: readonly Update[]): Update[][] {
  const { riders } = replaySound(updates, []);
  const leaders = updates.filter((update) => !riders.has(update));
  return leaders.map((leader) => updates.filter((update) => (riders.get(update) ?? update) === leader));
}

function capped({ slot, next }: Update): Finding {
  return {
    code: 'update-held',
    severity: 'info',
    message: `${formatReference(next)} waits, because this run has made as many changes as --max-changes allows.`,
    fix: 'Run again, or raise --max-changes.',
    image: formatReference(next),
    ...about(slot.rule),
  };
}
