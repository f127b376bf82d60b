import type { KubeObject } from '../../kube/objects.js';
import { listAt, stringAt } from '../../system/shape.js';
import { containersOf } from '../../workloads/pods.js';
import { commandOf } from '../../workloads/servers.js';
import { keysOf, valueOf } from '../../workloads/values.js';
import { annotationOf, type Workload } from '../../workloads/workload.js';
import { wantedPods } from '../rollout.js';
import type { Change } from './ensure.js';
import { overlapKeys, redisContainers } from './settings.js';

const REPLICATION = /(?<![^\n])[^#\n]*(?:(?:master|primary)(?:auth|_password)|replicaof|slaveof|auth-pass)/i;

/**
 * Whether the pods of a Redis log in to each other with a changed password. Without an overlap, the first to restart
 * cannot reach its master, never becomes ready, and stalls the rollout. `configs` are ConfigMaps that it may mount.
 */
export function stallsWithoutOverlap(workload: Workload, change: Change, configs: readonly KubeObject[] = []): boolean {
  if (['lockstep/overlap', 'lockstep/overlap-command'].some((name) => annotationOf(workload, name) !== undefined))
    return false;
  const containers = containersOf(workload.template);
  const servers = redisContainers(workload);
  if (servers.length === 0 || wantedPods(workload.object) < 2) return false;
  if (!overlapKeys(workload, change.source).some((key) => change.keys.includes(key))) return false;
  if (
    containers.some(
      (one) =>
        /sentinel/.test(one.name) || commandOf(one).some((word) => /(?:redis|valkey)-sentinel|--sentinel\b/.test(word)),
    )
  ) {
    return true;
  }
  // Pods that are all replicas follow a master in another workload, which restarts before them.
  const allReplicas = servers.some((one) =>
    commandOf(one).some((word) => /^--(?:replicaof|slaveof)\b|start-replica\.sh/.test(word)),
  );
  if (workload.object.kind !== 'StatefulSet' || allReplicas) return false;
  const mounted = configs.filter(({ kind, metadata }) =>
    workload.reads.some(({ source }) => source.kind === kind && source.name === metadata.name),
  );
  return [
    ...containers.flatMap(commandOf),
    ...containers.flatMap(({ fields }) => listAt(fields, 'env').map((variable) => stringAt(variable, 'name') ?? '')),
    ...mounted.flatMap((config) => keysOf(config).map((key) => valueOf(config, key)?.toString() ?? '')),
  ].some((text) => REPLICATION.test(text));
}
