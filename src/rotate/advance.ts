import type { KubeClient, PatchType } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import type { KubeObject } from '../kube/objects.js';
import { PODS, resource } from '../kube/resources.js';
import { at, type Fields, fieldsAt, listAt, stringAt, stringMapAt } from '../system/shape.js';
import { containerStatuses, controllerOf, isReady, isStopping, timeAt } from './pods.js';
import {
  isCrashing,
  isObserved,
  isRolling,
  type RolloutState,
  rolloutState,
  rollsByItself,
  wantedPods,
} from './rollout.js';

export type RestartMethod = 'template' | 'restartAt' | 'evict';

export interface Restart {
  isStale: (pod: KubeObject) => boolean;
  /** The change to the pod template that starts a rollout. See `annotating`. */
  patch: { body: Fields; type: PatchType };
  /** In place of `restartMethod`. */
  method?: RestartMethod;
  /** The template was patched for this change before. If another writer has undone that, pods are evicted instead. */
  patched?: boolean;
  /** Milliseconds that a container without a readiness probe must have run, since it is "ready" until it crashes. */
  steadyFor?: number;
  /** When its servers came to accept the new value. Failures from before then do not count. */
  servedSince?: number;
}

/** The `steadyFor` of a workload that others wait for. */
export const STEADY_FOR = 5000;

export interface Advance extends RolloutState {
  /** The write that this call made. */
  did?: RestartMethod;
}

export function annotating(annotations: Record<string, string>): Restart['patch'] {
  return { body: { spec: { template: { metadata: { annotations } } } }, type: 'merge' };
}

/** Undefined for what nothing would bring back, or what should run to its end: a bare Pod, a Job. */
export function restartMethod(object: KubeObject): RestartMethod | undefined {
  if (object.kind === 'Rollout') return 'restartAt';
  if (!['Deployment', 'StatefulSet', 'DaemonSet'].includes(object.kind)) return undefined;
  // An operator would undo a patch.
  const evict =
    object.metadata.annotations?.['lockstep/restart'] === 'evict' || controllerOf(object) || !rollsByItself(object);
  return evict ? 'evict' : 'template';
}

/**
 * Takes one workload one move towards having no stale pod, with at most one write. Call it again until it is done.
 * The move follows from the workload and its pods (`podsOf`, read after the workload) alone, and every write has a
 * precondition. So a second run, or a second actor, joins a restart that is under way and does not begin another.
 */
export async function advance(
  client: KubeClient,
  object: KubeObject,
  pods: readonly KubeObject[],
  restart: Restart,
): Promise<Advance> {
  const state = rolloutState(object, pods, restart.isStale, restart.servedSince);
  const stale = pods.filter((pod) => !isStopping(pod) && restart.isStale(pod));
  if (state.state === 'done') return unproven(pods, restart.steadyFor) ?? state;
  if (stale.length === 0 || !isObserved(object)) return state;

  const method = restart.method ?? restartMethod(object);
  if (!method) return { state: 'failed', detail: `Lockstep does not restart a ${object.kind}` };
  if (method === 'template' && at(object, 'spec', 'paused') === true)
    return { state: 'failed', detail: 'its rollouts are paused' };
  try {
    if (method !== 'evict' && stale.every((pod) => isBeingReplaced(pod, object))) {
      // A StatefulSet replaces nothing while a pod is broken, not even one that an earlier value broke.
      const stuck = object.kind === 'StatefulSet' && !pods.some(isStopping) && stale.find(isCrashing);
      return stuck ? await evict(client, stuck) : state;
    }
    if (method === 'evict' || (method === 'template' && restart.patched)) {
      return state.state === 'failed' ? state : ((await evictOne(client, object, pods, stale)) ?? state);
    }
    await patchFor(client, object, { ...restart, method }, stale);
    return { state: 'waiting', detail: 'restarting', did: method };
  } catch (error) {
    // Someone else has written it since it was read.
    if (hasStatus(error, 404, 409)) return { state: 'waiting', detail: state.detail };
    throw error;
  }
}

function unproven(pods: readonly KubeObject[], steadyFor = 0): Advance | undefined {
  const young = pods.find((pod) =>
    listAt(pod, 'spec', 'containers').some((container) => {
      const status = containerStatuses(pod).find((one) => at(one, 'name') === at(container, 'name'));
      const started = timeAt(status, 'state', 'running', 'startedAt') ?? 0;
      return steadyFor > 0 && !at(container, 'readinessProbe') && Date.now() - started < steadyFor;
    }),
  );
  return (
    young && {
      state: 'waiting',
      detail: `pod ${young.metadata.name} has no readiness probe, and must stay up a moment`,
    }
  );
}

function isBeingReplaced(pod: KubeObject, object: KubeObject): boolean {
  const restartAt = timeAt(object, 'spec', 'restartAt') ?? 0;
  // A restart that is set for much later is not under way.
  if (createdAt(pod) < restartAt && restartAt < Date.now() + 60_000) return true;
  if (object.kind === 'StatefulSet') {
    const revision = stringAt(object, 'status', 'updateRevision');
    return revision !== undefined && pod.metadata.labels?.['controller-revision-hash'] !== revision;
  }
  return isRolling(object) && differs(pod, at(object, 'spec', 'template'));
}

/** Whether the pod lacks something that a restart or a release puts in a template. Admission may have added more. */
function differs(pod: KubeObject, template: unknown): boolean {
  const marks = (of: unknown): string[] => [
    ...Object.entries(stringMapAt(of, 'metadata', 'annotations')).map((entry) => entry.join('=')),
    ...['initContainers', 'containers']
      .flatMap((list) => listAt(of, 'spec', list))
      .flatMap((container) => [
        `${stringAt(container, 'name')} ${stringAt(container, 'image')}`,
        ...listAt(container, 'env').map((variable) => JSON.stringify([at(variable, 'name'), at(variable, 'value')])),
      ]),
  ];
  const own = new Set(marks(pod));
  return marks(template).some((mark) => !own.has(mark));
}

function createdAt(pod: KubeObject): number {
  return timeAt(pod, 'metadata', 'creationTimestamp') ?? 0;
}

/** Argo Rollouts replaces the pods that were made before `restartAt`, which must hold even if this clock is slow. */
function restartingAfter(stale: readonly KubeObject[]): Restart['patch'] {
  const time = stale.reduce((latest, pod) => Math.max(latest, createdAt(pod) + 1000), Date.now());
  return { body: { spec: { restartAt: new Date(time).toISOString().replace(/\.\d+/, '') } }, type: 'merge' };
}

/** Writes only the version of the workload that was read. */
export async function patchFor(
  client: KubeClient,
  object: KubeObject,
  { method, patch }: Restart,
  stale: readonly KubeObject[] = [],
): Promise<void> {
  const { body, type } = method === 'restartAt' ? restartingAfter(stale) : patch;
  const { namespace, name, resourceVersion } = object.metadata;
  const guarded = { ...body, metadata: { ...fieldsAt(body, 'metadata'), resourceVersion } };
  await client.patch(resource(object.apiVersion, object.kind), { namespace, name }, guarded, type);
}

/** One at a time, once the last one's successor is ready. A stale pod that is not ready serves nobody, and goes first. */
async function evictOne(
  client: KubeClient,
  object: KubeObject,
  pods: readonly KubeObject[],
  stale: readonly KubeObject[],
): Promise<Advance | undefined> {
  const busy =
    pods.length < wantedPods(object) || pods.some((pod) => isStopping(pod) || (!isReady(pod) && !stale.includes(pod)));
  const lastFirst = [...stale].sort((a, b) => b.metadata.name.localeCompare(a.metadata.name, 'en', { numeric: true }));
  const broken = lastFirst.find((pod) => !isReady(pod));
  // An ordered StatefulSet makes no further pod while one is broken, so waiting for the full count would never end.
  const pod = busy && (!broken || pods.some(isStopping)) ? undefined : (broken ?? lastFirst[0]);
  return pod && evict(client, pod);
}

async function evict(client: KubeClient, pod: KubeObject): Promise<Advance> {
  const { namespace, name, uid } = pod.metadata;
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await client.create(PODS, { namespace, name, subresource: 'eviction' }, eviction);
    return { state: 'waiting', detail: `evicted pod ${name}`, did: 'evict' };
  } catch (error) {
    if (hasStatus(error, 429)) return { state: 'waiting', detail: `a disruption budget keeps pod ${name} for now` };
    throw error;
  }
}
