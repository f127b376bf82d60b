import type { KubeClient } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { at } from '../../system/shape.js';
import { valueOf } from '../../workloads/values.js';
import { annotationOf, type Workload, workloadName } from '../../workloads/workload.js';
import { containerStatuses, isReady, isStopping } from '../pods.js';
import { wantedPods } from '../rollout.js';
import { runCommand } from './command.js';
import { redisAt } from './redis-cli.js';
import { acceptOn, type Node, type Password } from './redis-node.js';
import { presentNewPassword } from './redis-peers.js';
import { bakedPasswords, heldPasswords, loginsOf, portsOf } from './redis-pod.js';
import { type Overlap, overlapKeys, overlapOf } from './settings.js';
import { OverlapError, type Shell, shellIn, type ShellOptions } from './shell.js';

export interface Server {
  workload: Workload;
  /** From `podsOf`. */
  pods: readonly KubeObject[];
}

export interface Change {
  /** The Secret or ConfigMap with its new values. */
  source: KubeObject;
  /** The keys that changed, or may have. */
  keys: readonly string[];
  /** The source with its old values, where the caller has them. */
  previous?: KubeObject;
}

interface Target {
  workload: Workload;
  overlap: Overlap;
  pod: KubeObject;
  shellFor: (container: string) => Shell;
}

/**
 * Whether a workload takes this change by an overlap, and so restarts after its clients.
 * @throws InputError for annotations that cannot work
 */
export function overlapsFor(workload: Workload, { source, keys }: Change): boolean {
  return overlapOf(workload) !== undefined && overlapKeys(workload, source).some((key) => keys.includes(key));
}

/**
 * Makes every running pod of the servers accept the new values beside the old. It is safe to repeat, and must be
 * repeated before each step. Pass all the servers of one change together: replicas need their master to know first.
 * @throws OverlapError
 */
export async function ensureOverlap(
  client: KubeClient,
  servers: readonly Server[],
  change: Change,
  options: ShellOptions = {},
): Promise<void> {
  const targets = servers.flatMap(({ workload, pods }) => {
    const overlap = overlapOf(workload);
    if (!overlap) return [];
    const running = pods.filter((pod) => !isStopping(pod) && isRunning(pod, overlap.container.name));
    if (running.length === 0 && wantedPods(workload.object) > 0) {
      throw new OverlapError(`${workloadName(workload)} has no running pod`);
    }
    return running.map((pod): Target => ({
      workload,
      overlap,
      pod,
      shellFor: (name) => shellIn(client, pod, name, options),
    }));
  });
  const nodes = await onEach(targets, (target) => accept(target, change));
  const all = nodes.flat();
  for (const { workload, overlap } of targets) {
    const answered = targets.some((target, index) => target.workload === workload && nodes[index]?.length);
    if (!answered && overlap.command === undefined)
      throw new OverlapError(`no pod of ${workloadName(workload)} answers`);
  }
  await onEach(targets, async (target) => {
    for (const node of nodes[targets.indexOf(target)] ?? []) await presentNewPassword(node, all);
  });
}

function isRunning(pod: KubeObject, container: string): boolean {
  return containerStatuses(pod).some((status) => at(status, 'name') === container && at(status, 'state', 'running'));
}

/** At once, and to the end even if one fails, so that no exec outlives the call. */
async function onEach<Result>(
  targets: readonly Target[],
  work: (target: Target) => Promise<Result>,
): Promise<Result[]> {
  const { default: pLimit } = await import('p-limit');
  const limit = pLimit(16);
  const results = await Promise.allSettled(targets.map((target) => limit(work, target)));
  return results.map((result, index) => {
    if (result.status === 'fulfilled') return result.value;
    const error: unknown = result.reason;
    if (!(error instanceof OverlapError || error instanceof KubeError)) throw error;
    throw new OverlapError(`in pod ${targets[index]?.pod.metadata.name}, ${error.message}`, { cause: error });
  });
}

async function accept(target: Target, { source, keys, previous }: Change): Promise<Node[]> {
  const { workload, overlap, shellFor } = target;
  const passwords = overlapKeys(workload, source).flatMap((key): Password[] => {
    const [value, old] = [source, previous].map((version) => version && valueOf(version, key)?.toString('latin1'));
    const changed = keys.includes(key);
    if (!value && changed) throw new OverlapError(`key ${key} is empty or absent, so there is nothing to accept`);
    return value ? [{ key, changed, value, previous: old }] : [];
  });
  if (overlap.command === undefined) return acceptInRedis(target, source, passwords);
  for (const { key, value } of passwords.filter(({ changed }) => changed)) {
    await runCommand(
      shellFor(overlap.container.name),
      overlap.command,
      source.metadata.name,
      key,
      Buffer.from(value, 'latin1'),
    );
  }
  return [];
}

async function acceptInRedis(target: Target, source: KubeObject, passwords: readonly Password[]): Promise<Node[]> {
  const { workload, overlap, pod, shellFor } = target;
  const keys = passwords.map(({ key }) => key);
  const shell = shellFor(overlap.container.name);
  const ifRunning = (name: string): Shell | undefined => (isRunning(pod, name) ? shellFor(name) : undefined);
  const held = [
    ...(await bakedPasswords(workload, source, keys, overlap.container, shell)),
    ...(await heldPasswords(workload, source, keys, ifRunning, overlap.container.name)),
  ];
  const logins = loginsOf(
    workload,
    held,
    passwords.flatMap(({ previous, value }) => [previous ?? [], value].flat()),
  );
  const extra = annotationOf(workload, 'lockstep/overlap-cli-args')?.split(/\s+/).filter(Boolean) ?? [];
  const nodes: Node[] = [];
  const ports = portsOf(workload, overlap.container);
  for (const { port, declared } of ports) {
    const node = await acceptOn(redisAt(shell, ['-p', String(port), ...extra]), logins, held, passwords);
    if (node) nodes.push(node);
    // A pod that is not ready may not listen yet. It gets no clients either.
    else if (isReady(pod) && (declared || (nodes.length === 0 && port === ports.at(-1)?.port))) {
      const tried = declared ? port : ports.map((one) => one.port).join(' or ');
      throw new OverlapError(
        `no Redis answers on port ${tried}; see lockstep/overlap-ports and lockstep/overlap-cli-args`,
      );
    }
  }
  return nodes;
}
