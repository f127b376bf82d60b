// The rotations of one term, as the status page draws them. The record forgets a finished restart; this does not.
import type { RotationStatus, RotationStep, WorkloadProgress } from '../../findings/status.js';
import { subjectOf } from '../../kube/objects.js';
import { groupBy, uniqueBy } from '../../system/collections.js';
import type { Need } from '../../workloads/graph.js';
import { planSteps } from '../order.js';
import { causeId, rotationsOf } from './precedence.js';
import { type Outcome, stateOf } from './standing.js';

interface Member extends Outcome {
  owed: boolean;
  /** Set if it takes the change by an overlap. */
  overlap?: Pick<WorkloadProgress, 'state' | 'detail'>;
}

interface Rotation {
  namespace: string;
  members: Map<string, Member>;
  needs: Need[];
}

/** What one pass has left behind. */
export interface PassResult {
  outcomes: readonly Outcome[];
  isOwed: (id: string) => boolean;
  needs?: Need[];
  hasOverlap: (outcome: Outcome) => boolean;
}

const ENDED_KEPT = 20;

export class Rotations {
  private readonly open = new Map<string, Rotation[]>();
  private ended: RotationStatus[] = [];

  constructor(private readonly dryRun: boolean) {}

  update(namespace: string, pass: PassResult): void {
    let rotations = this.open.get(namespace) ?? [];
    for (const { members } of rotations) for (const member of members.values()) member.owed = false;
    for (const group of rotationsOf(pass.outcomes.map((outcome) => ({ ...outcome.entry, outcome })))) {
      const causes = new Set(group.flatMap((one) => one.causes.map(causeId)));
      const joined = rotations.filter(({ members }) =>
        [...members.values()].some(({ entry }) => entry.causes.some((cause) => causes.has(causeId(cause)))),
      );
      const members = new Map(joined.flatMap((rotation) => [...rotation.members]));
      for (const { id, outcome } of group) {
        members.set(id, { ...outcome, owed: pass.isOwed(id), overlap: overlapOf(outcome, members.get(id), pass) });
      }
      const needs = pass.needs ?? joined[0]?.needs ?? [];
      rotations = [...rotations.filter((one) => !joined.includes(one)), { namespace, members, needs }];
    }
    const open = rotations.filter(({ members }) => [...members.values()].some(({ owed }) => owed));
    const endedAt = new Date().toISOString();
    const ended = rotations.filter((one) => !open.includes(one)).map((one) => ({ ...this.statusOf(one), endedAt }));
    this.ended = [...ended, ...this.ended].slice(0, ENDED_KEPT);
    if (open.length > 0) this.open.set(namespace, open);
    else this.open.delete(namespace);
  }

  /** Those in progress, and then the last that ended. */
  list(): RotationStatus[] {
    return [...[...this.open.values()].flat().map((rotation) => this.statusOf(rotation)), ...this.ended];
  }

  private statusOf(rotation: Rotation): RotationStatus {
    const entries = [...rotation.members.values()].map(({ entry }) => entry);
    const causes = groupBy(
      entries.flatMap((entry) => entry.causes),
      causeId,
    );
    const sources = [...causes.values()].map((alike) => {
      const [{ kind, namespace, name }] = alike;
      return { kind, namespace, name, keys: [...new Set(alike.flatMap(({ keys }) => keys.map(([key]) => key)))] };
    });
    const first = entries.reduce((time, { pending }) => Math.min(time, pending.first), Infinity);
    const steps = this.stepsOf(rotation);
    const { namespace } = rotation;
    const id = `${namespace}${[...causes.keys()][0]}@${first}`;
    return { id, namespace, sources, state: overallState(steps), startedAt: new Date(first).toISOString(), steps };
  }

  private stepsOf({ members, needs }: Rotation): RotationStep[] {
    const byId = new Map([...members.values()].map((member) => [member.entry.workload.id, member]));
    const within = needs.filter(({ server }) => byId.has(server.id));
    const needsOf = groupBy(within, ({ client }) => client.id);
    const workloads = [...byId.values()].map(({ entry }) => entry.workload);
    const restarts = planSteps({ needs }, workloads, ({ id }) => byId.get(id)?.overlap !== undefined).map((step) =>
      step.workloads.flatMap(({ id, object }) => {
        const member = byId.get(id);
        const own = uniqueBy(needsOf.get(id) ?? [], ({ server }) => server.id);
        const shown = own.map(({ server, evidence }) => ({ server: subjectOf(server.object), evidence }));
        return member ? { subject: subjectOf(object), ...this.progressOf(member), needs: shown } : [];
      }),
    );
    const told = [...byId.values()].flatMap(({ entry, overlap, owed }): WorkloadProgress[] => {
      if (!overlap) return [];
      const lapsed = this.dryRun || (!owed && overlap.state !== 'done');
      return [{ subject: subjectOf(entry.workload.object), ...(lapsed ? { state: 'dropped' } : overlap) }];
    });
    return [
      ...(told.length > 0 ? [{ action: 'overlap' as const, workloads: told }] : []),
      ...restarts.map((step) => ({ action: 'restart' as const, workloads: step })),
    ];
  }

  private progressOf(member: Member): Omit<WorkloadProgress, 'subject'> {
    const { finished, halted, failure, pods, detail } = member.entry.progress;
    if (finished) return { state: 'done', detail, pods };
    if (!member.owed) {
      return { state: 'dropped', detail: this.dryRun ? 'a dry run restarts nothing' : 'it no longer needs a restart' };
    }
    const fault = halted ?? failure?.message;
    if (fault) return { state: 'halted', detail: fault, pods };
    const waiting = stateOf(member).detail;
    return waiting ? { state: 'waiting', detail: waiting, pods } : { state: 'running', detail, pods };
  }
}

/** A server has no overlap left once its own restart is under way, but the step stays in the picture. */
function overlapOf(outcome: Outcome, known: Member | undefined, pass: PassResult): Member['overlap'] {
  const { overlapped, hold } = outcome.entry;
  if (overlapped.length === 0) return known?.overlap;
  if (pass.hasOverlap(outcome)) return { state: 'done', detail: 'it was told to accept both values' };
  return hold?.spreads
    ? { state: 'halted', detail: hold.message }
    : { state: 'waiting', detail: 'it has not been told yet' };
}

function overallState(steps: readonly RotationStep[]): RotationStatus['state'] {
  const states = new Set(steps.flatMap(({ workloads }) => workloads.map(({ state }) => state)));
  const open = (['halted', 'running', 'waiting'] as const).find((state) => states.has(state));
  return open ?? (states.has('dropped') ? 'ended' : 'done');
}
