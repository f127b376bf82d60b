// Reloader's pause period. All its state is on the Deployment, so a pause ends also after a crash, or one of Reloader's.
import type { KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/objects.js';
import { DEPLOYMENTS } from '../../kube/resources.js';
import { parseDuration } from '../../system/duration.js';
import { at, fieldsAt } from '../../system/shape.js';
import type { ReloaderOptions } from '../../workloads/opt-in-reloader.js';
import type { Restart } from '../advance.js';

type Keys = ReloaderOptions['keys'];

export function isPaused(object: KubeObject): boolean {
  return at(object, 'spec', 'paused') === true;
}

function periodOf({ kind, metadata }: KubeObject, keys: Keys): number | undefined {
  return kind === 'Deployment' ? parseDuration(metadata.annotations?.[keys['pause-deployment']] ?? '') : undefined;
}

export function periodFaults(object: KubeObject, keys: Keys): string[] {
  const text = object.metadata.annotations?.[keys['pause-deployment']];
  if (text === undefined || periodOf(object, keys) !== undefined) return [];
  const fault =
    object.kind === 'Deployment'
      ? `must be a duration such as 5m, not ${JSON.stringify(text)}`
      : 'is only for Deployments';
  return [`${keys['pause-deployment']} ${fault}`];
}

/** Adds the pause to a restart's patch. One that has begun is not made longer, and a person's is left alone. */
export function withPause(patch: Restart['patch'], object: KubeObject, keys: Keys): Restart['patch'] {
  if (!periodOf(object, keys) || isPaused(object)) return patch;
  const annotations = { [keys['pause-deployment-time']]: new Date().toISOString().replace(/\.\d+/, '') };
  return { ...patch, body: { metadata: { annotations }, spec: { ...fieldsAt(patch.body, 'spec'), paused: true } } };
}

/** When the pause period ends. Undefined if the Deployment is in none. */
export function resumeAt(object: KubeObject, keys: Keys): number | undefined {
  const since = object.kind === 'Deployment' ? object.metadata.annotations?.[keys['pause-deployment-time']] : undefined;
  if (since === undefined) return undefined;
  // Someone has resumed it. The annotation must go, or their next pause would be taken for ours.
  return isPaused(object) ? (Date.parse(since) || 0) + (periodOf(object, keys) ?? 0) : 0;
}

export async function resume(client: KubeClient, { metadata }: KubeObject, keys: Keys): Promise<void> {
  const { namespace, name, resourceVersion } = metadata;
  const annotations = { [keys['pause-deployment-time']]: null };
  await client.patch(
    DEPLOYMENTS,
    { namespace, name },
    { metadata: { resourceVersion, annotations }, spec: { paused: null } },
  );
}
