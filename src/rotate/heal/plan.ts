import type { Finding } from '../../findings/types.js';
import type { KubeObject } from '../../kube/objects.js';
import { InputError } from '../../system/errors.js';
import { type Need, needsGraph } from '../../workloads/graph.js';
import { type Read, readsKey } from '../../workloads/reads.js';
import { type Workload, workloadName } from '../../workloads/workload.js';
import { type RestartMethod, restartMethod } from '../advance.js';
import { planSteps, reach } from '../order.js';
import { type Change, overlapsFor } from '../overlap/ensure.js';
import { isStopping } from '../pods.js';
import { rolloutState } from '../rollout.js';
import { STAMP, stampOf } from '../stale/judge.js';
import type { SourceAddress } from '../stale/sources.js';
import { isOf, isReplaceable, isStandIn, type Observation } from './observe.js';
import { type Choices, type Reader, readersIn } from './readers.js';
import { cycleFinding, invalidBundles, invalidConfig, refusals } from './refusals.js';

export interface Member extends Reader {
  /** `wait`: it is fresh, but must be ready before the next step. `leave`: Lockstep cannot or may not restart it. */
  action: 'restart' | 'wait' | 'leave';
  method?: RestartMethod;
  /** Why it is left, as a clause. */
  reason?: string;
  overlaps: boolean;
  /** Its needs among the members. */
  needs: Need[];
  /** The ids of the workloads that it needs, through others too, without those that need it too. */
  servers: string[];
}

export interface PlannedStep {
  members: Member[];
  /** Why the rotation must stop before this step, as a clause. */
  blocked?: string;
}

export interface Plan {
  change: Change;
  readers: Reader[];
  steps: PlannedStep[];
  /** An error among them means that nothing may be done. */
  findings: Finding[];
}

export function planRotation(observation: Observation, source: KubeObject, choices: Choices): Plan {
  const graph = needsGraph([...observation.objects, ...observation.sources.found.values()]);
  const readers = readersIn(graph.workloads, observation, choices);
  const change = changeOf(source, readers, choices);
  const findings: Finding[] = [];
  const members = new Map<Workload, Member>();
  const { servers } = reach(graph.needs);
  const links = (workload: Workload): Pick<Member, 'needs' | 'servers'> => ({ needs: [], servers: servers(workload) });
  for (const reader of readers) {
    const action = actionFor(reader, choices);
    if (!action) continue;
    const overlaps = action.action !== 'wait' && overlapsOrReport(reader.workload, change, findings);
    members.set(reader.workload, { ...reader, ...action, overlaps, ...links(reader.workload) });
  }
  for (const reader of awaited(readers, members, change, observation.target)) {
    members.set(reader.workload, { ...reader, action: 'wait', overlaps: false, ...links(reader.workload) });
  }
  for (const need of graph.needs) if (members.has(need.server)) members.get(need.client)?.needs.push(need);

  const ordered = planSteps(graph, [...members.keys()], (workload) => members.get(workload)?.overlaps === true);
  const steps = ordered.map(({ workloads }) => workloads.flatMap((workload) => members.get(workload) ?? []));
  const spreads = choices.written !== undefined || steps.flat().some(({ action }) => action === 'restart');
  findings.push(
    ...graph.problems
      .filter(({ workload }) => members.has(workload))
      .map(({ workload, message }) => invalidConfig(workload, message)),
    ...ordered.flatMap(({ cycles }) => cycles.map(cycleFinding)),
    ...refusals(steps.flat(), change, observation),
    ...(spreads && !choices.skipBundleCheck ? invalidBundles(change) : []),
  );
  return {
    change,
    readers,
    steps: steps.map((own, index) => ({ members: own, blocked: obstacle(own, steps.slice(0, index).flat()) })),
    findings,
  };
}

function changeOf(source: KubeObject, readers: readonly Reader[], { written }: Choices): Change {
  if (written) return { source, keys: [written.key], previous: written.previous };
  const doubtful = readers.flatMap(({ readings }) => readings).filter(({ verdict }) => verdict !== 'fresh');
  return { source, keys: [...new Set(doubtful.flatMap(({ key }) => key ?? []))] };
}

function actionFor(
  { workload, readings }: Reader,
  choices: Choices,
): Pick<Member, 'action' | 'method' | 'reason'> | undefined {
  const doubtful = readings.filter(({ verdict }) => verdict !== 'fresh');
  const staying = doubtful.filter(({ pod }) => !isStopping(pod));
  if (staying.length === 0) return doubtful.length > 0 ? { action: 'wait' } : undefined;
  if (!choices.includeUnknown && !staying.some(({ verdict }) => verdict === 'stale')) {
    return { action: 'leave', reason: 'it is not known which value it runs on' };
  }
  const method = isStandIn(workload.object)
    ? staying.every(({ pod }) => isReplaceable(pod))
      ? 'evict'
      : undefined
    : restartMethod(workload.object);
  return method
    ? { action: 'restart', method }
    : { action: 'leave', reason: 'nothing would replace its pod, or it has work to finish' };
}

/** Fresh readers that must be ready: the members' servers, and what an earlier run restarted for this change. */
function awaited(
  readers: readonly Reader[],
  members: ReadonlyMap<Workload, Member>,
  { source, keys }: Change,
  target: SourceAddress,
): Reader[] {
  const needed = new Set([...members.values()].flatMap(({ servers }) => servers));
  const readsChange = (read: Read): boolean => isOf(read, target) && keys.some((key) => readsKey(read, key));
  const serves = ({ workload }: Reader): boolean => needed.has(workload.id) && workload.reads.some(readsChange);
  const isUnfinished = ({ workload: { object, template }, pods }: Reader): boolean =>
    template.annotations[STAMP] === stampOf(source) && rolloutState(object, pods, () => false).state !== 'done';
  return readers.filter((reader) => !members.has(reader.workload) && (serves(reader) || isUnfinished(reader)));
}

function overlapsOrReport(workload: Workload, change: Change, findings: Finding[]): boolean {
  try {
    return overlapsFor(workload, change);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    findings.push(invalidConfig(workload, error.message));
    return false;
  }
}

/** A restart would part a workload from a server or a client that stays as it is. */
function obstacle(step: readonly Member[], earlier: readonly Member[]): string | undefined {
  const left = earlier.filter(({ action }) => action === 'leave');
  for (const member of step.filter(({ action }) => action === 'restart')) {
    const other = left.find((one) => member.servers.includes(one.workload.id) || member.overlaps);
    if (other)
      return `${workloadName(member.workload)} must not restart before ${workloadName(other.workload)}, and ${other.reason}`;
  }
  return undefined;
}
