import { objectName } from '../../findings/names.js';
import type { Finding, Subject } from '../../findings/types.js';
import type { KubeClient } from '../../kube/client.js';
import { type KubeObject, subjectOf } from '../../kube/objects.js';
import { InputError } from '../../system/errors.js';
import { pause } from '../../system/pause.js';
import { valueOf } from '../../workloads/values.js';
import { workloadsIn } from '../../workloads/workload.js';
import { CLEAR } from '../estimate.js';
import { isStopping } from '../pods.js';
import { staleFindings } from '../stale/findings.js';
import type { Reading } from '../stale/judge.js';
import type { SourceAddress } from '../stale/sources.js';
import { isOf, observe, type Observation } from './observe.js';
import { type Plan, planRotation } from './plan.js';
import { type Choices, judgePod, readingId } from './readers.js';
import { halted, missingSources, UNBLOCK } from './refusals.js';
import { missingRights } from './rights.js';
import { type Limits, Runner } from './runner.js';
import { type NewValue, withValue, writeKey } from './write.js';

export interface Rotation {
  target: SourceAddress;
  controllerNamespace?: string;
  dryRun?: boolean;
  includeUnknown?: boolean;
  /** Written once the servers with an overlap accept it. */
  newValue?: NewValue;
  limits: Limits;
  /** Called before anything is changed. */
  announce: (plan: Plan) => void;
  say: (line: string) => void;
}

export interface Outcome {
  plan?: Plan;
  restarted: Subject[];
  findings: Finding[];
}

export async function rotate(client: KubeClient, rotation: Rotation): Promise<Outcome> {
  const { target, newValue, limits, say } = rotation;
  const look = (): Promise<Observation> => observe(client, target, rotation.controllerNamespace);
  let observation = await look();
  const source = sourceIn(observation);
  if (!source) return { restarted: [], findings: withoutSource(observation) };

  const wanted = newValue ? withValue(source, newValue) : source;
  const writing = newValue && !valueOf(source, newValue.key)?.equals(newValue.value) ? newValue.key : undefined;
  // Whoever gives the value knows that it is new, so a near tie is no reason to leave a pod.
  const choices: Choices = { includeUnknown: rotation.includeUnknown === true || newValue !== undefined };
  if (newValue) {
    const before = new Set(writing ? readingsIn(observation, {}).map(readingId) : []);
    choices.written = { key: newValue.key, before, previous: source };
  }
  let plan = planRotation(observation, wanted, choices);
  rotation.announce(plan);
  if (rotation.dryRun)
    return { plan, restarted: [], findings: [...plan.findings, ...foreseen(plan), ...unknowns(plan)] };
  const refused = [
    ...plan.findings,
    ...(writing ? foreseen(plan) : []),
    ...(await missingRights(
      client,
      plan.steps.flatMap(({ members }) => members),
    )),
  ];
  if (refused.some(isError)) return { plan, restarted: [], findings: refused };

  if (writing) {
    await writeKey(client, wanted, writing, { dryRun: true });
    const failure = await new Runner(client, plan, { observation, choices, limits, say }).overlap();
    if (failure)
      return {
        plan,
        restarted: [],
        findings: [{ ...failure, message: `${failure.message} The value was not written.` }],
      };
    await writeKey(client, wanted, writing);
    say(`wrote key ${writing} of ${objectName(target)}`);
    // Pods may be starting just now, on either value. In a moment their times will show it.
    await pause(CLEAR);
    observation = await look();
    const written = sourceIn(observation);
    if (!written) return { plan, restarted: [], findings: withoutSource(observation) };
    plan = planRotation(observation, written, choices);
    if (plan.findings.some(isError)) return { plan, restarted: [], findings: plan.findings };
  }
  const runner = new Runner(client, plan, { observation, choices, limits, say });
  const stopped = await runner.run();
  const restarted = runner.restarted.map(({ workload }) => subjectOf(workload.object));
  if (stopped.length > 0) return { plan, restarted, findings: [...plan.findings, ...stopped] };
  const last = plan.steps.length > 0 ? await look() : observation;
  return { plan, restarted, findings: [...plan.findings, ...remaining(last, observation, choices)] };
}

function isError({ severity }: Finding): boolean {
  return severity === 'error';
}

function sourceIn({ sources, target }: Observation): KubeObject | undefined {
  const refusal = sources.refusal(target);
  if (refusal) throw refusal;
  return sources.get(target);
}

function withoutSource(observation: Observation): Finding[] {
  const { objects, target } = observation;
  const findings = workloadsIn(objects).flatMap((workload) =>
    missingSources({ ...workload, reads: workload.reads.filter((read) => isOf(read, target)) }, observation),
  );
  if (findings.length === 0) throw new InputError(`there is no ${objectName(target)}`);
  return findings;
}

function readingsIn(observation: Observation, choices: Choices): Reading[] {
  return observation.pods.flatMap((pod) => judgePod(pod, observation, choices));
}

/** Where the plan is known to stop. */
function foreseen({ steps }: Plan): Finding[] {
  return steps.flatMap(({ blocked, members: [first] }) =>
    blocked && first ? halted(subjectOf(first.workload.object), `${blocked}.`, UNBLOCK) : [],
  );
}

function unknowns({ steps }: Plan): Finding[] {
  return staleFindings(
    steps.flatMap(({ members }) => members).flatMap(({ action, readings }) => (action === 'leave' ? readings : [])),
  );
}

/** What is not fresh at the end. It decides the result, so that success never rests on the steps alone. */
function remaining(last: Observation, first: Observation, choices: Choices): Finding[] {
  const known = new Set(first.pods.map(({ metadata }) => metadata.uid));
  const unchanged = sourceIn(last)?.metadata.resourceVersion === sourceIn(first)?.metadata.resourceVersion;
  const readings = readingsIn(last, choices).filter(
    ({ pod, verdict }) => !isStopping(pod) && (verdict === 'fresh' || !unchanged || known.has(pod.metadata.uid)),
  );
  return staleFindings(readings).flatMap((finding) => {
    if (finding.code !== 'stale-value' || !finding.subject) return [finding];
    const message = `It still runs on an older value of ${objectName(last.target)}.`;
    const fix = 'If it is a bare Pod or a Job, replace it or let it end. Otherwise run the command again.';
    return [halted(finding.subject, message, fix)];
  });
}
