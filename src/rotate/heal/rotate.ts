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
import { type Context, type Limits, Runner } from './runner.js';
import { type NewValue, withValue, writeKey } from './write.js';

export interface Rotation {
  target: SourceAddress;
  controllerNamespace?: string;
  dryRun?: boolean;
  includeUnknown?: boolean;
  skipBundleCheck?: boolean;
  /** Written once the servers with an overlap accept it. */
  newValue?: NewValue;
  limits: Limits;
  /** Called before anything is changed. */
  announce: (plan: Plan, writing: boolean) => void;
  say: (line: string) => void;
}

export interface Outcome {
  plan?: Plan;
  restarted: Subject[];
  findings: Finding[];
}

interface Prepared extends Context {
  plan: Plan;
}

export async function rotate(client: KubeClient, rotation: Rotation): Promise<Outcome> {
  const { target, newValue, limits, say } = rotation;
  const observation = await observe(client, target, rotation.controllerNamespace);
  const source = sourceIn(observation);
  if (!source) return { restarted: [], findings: withoutSource(observation) };

  const writing = newValue && !valueOf(source, newValue.key)?.equals(newValue.value) ? newValue.key : undefined;
  // Whoever gives the value knows that it is new, so a near tie is no reason to leave a pod.
  const includeUnknown = rotation.includeUnknown === true || newValue !== undefined;
  const before = new Set(writing ? readingsIn(observation, {}).map(readingId) : []);
  const written = newValue && { key: newValue.key, before, previous: source };
  const choices = { includeUnknown, skipBundleCheck: rotation.skipBundleCheck, written };
  const plan = planRotation(observation, newValue ? withValue(source, newValue) : source, choices);
  rotation.announce(plan, writing !== undefined);
  if (rotation.dryRun) return stopped(plan, [...plan.findings, ...foreseen(plan), ...unknowns(plan)]);

  const rights = await missingRights(
    client,
    plan.steps.flatMap(({ members }) => members),
  );
  const refused = [...plan.findings, ...(writing ? foreseen(plan) : []), ...rights];
  if (refused.some(isError)) return stopped(plan, refused);
  const prepared = { plan, observation, choices, limits, say };
  return writing ? writeAndRestart(client, rotation, prepared, writing) : restart(client, rotation, prepared);
}

async function writeAndRestart(
  client: KubeClient,
  rotation: Rotation,
  prepared: Prepared,
  key: string,
): Promise<Outcome> {
  const { source } = prepared.plan.change;
  // No server should come to accept a value that cannot be written.
  await writeKey(client, source, key, { dryRun: true });
  const failure = await new Runner(client, prepared.plan, prepared).overlap();
  if (failure)
    return stopped(prepared.plan, [{ ...failure, message: `${failure.message} The value was not written.` }]);
  await writeKey(client, source, key);
  rotation.say(`wrote key ${key} of ${objectName(rotation.target)}`);

  // Pods may be starting just now, on either value. In a moment their times will show it.
  await pause(CLEAR);
  const observation = await observe(client, rotation.target, rotation.controllerNamespace);
  const stored = sourceIn(observation);
  if (!stored || valueOf(stored, key)?.toString('hex') !== valueOf(source, key)?.toString('hex')) {
    const message = `Someone else has changed key ${key} since it was written. Nothing was restarted.`;
    return stopped(prepared.plan, [
      halted(subjectOf(source), message, 'If a tool keeps this object in sync, set the value there.'),
    ]);
  }
  const plan = planRotation(observation, stored, prepared.choices);
  return plan.findings.some(isError)
    ? stopped(plan, plan.findings)
    : restart(client, rotation, { ...prepared, observation, plan });
}

async function restart(client: KubeClient, rotation: Rotation, prepared: Prepared): Promise<Outcome> {
  const { plan, observation, choices } = prepared;
  const runner = new Runner(client, plan, prepared);
  const failures = await runner.run();
  const restarted = runner.restarted.map(({ workload }) => subjectOf(workload.object));
  if (failures.length > 0) return { plan, restarted, findings: [...plan.findings, ...failures] };
  const last =
    plan.steps.length > 0 ? await observe(client, rotation.target, rotation.controllerNamespace) : observation;
  return { plan, restarted, findings: [...plan.findings, ...remaining(last, observation, choices)] };
}

function stopped(plan: Plan, findings: Finding[]): Outcome {
  return { plan, restarted: [], findings };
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
