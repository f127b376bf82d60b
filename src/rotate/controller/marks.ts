// What a restart writes in a workload. Each tool's users find what that tool would have written.
import type { KubeObject } from '../../kube/objects.js';
import { at, type Fields, fieldsAt, listAt, stringAt } from '../../system/shape.js';
import { containersOf } from '../../workloads/pods.js';
import type { Workload } from '../../workloads/workload.js';
import { annotating, type Restart, restartMethod, type RestartMethod } from '../advance.js';
import type { DigestKey } from '../record/key.js';
import type { Cause, Pending } from '../record/pending.js';
import type { Settings } from './settings.js';
import { readsOfSource } from './tracked.js';

const ROLLOUT_STRATEGY = 'reloader.stakater.com/rollout-strategy';
/** As long as the SHA-1 that Reloader writes. */
const SHORT = 40;

/** The same for one restart whoever computes it, and for no other. So a patch can be repeated, and always rolls. */
export function stampOf(key: DigestKey, { uid, last }: Pending): string {
  return key.hex(`restart ${uid} ${last}`);
}

export function carriesStamp(object: KubeObject, stamp: string): boolean {
  return JSON.stringify(at(object, 'spec', 'template') ?? '').includes(stamp.slice(0, SHORT));
}

export function methodFor(object: KubeObject, { causes }: Pending): RestartMethod | undefined {
  const strategy = object.metadata.annotations?.[ROLLOUT_STRATEGY];
  if (object.kind !== 'Rollout') return strategy === 'restart' ? 'evict' : restartMethod(object);
  const rolls = causes[0]?.tool === 'reloader' && strategy !== 'restart' && at(object, 'spec', 'template', 'spec');
  return rolls ? 'template' : 'restartAt';
}

export function strategyFaults({ metadata }: KubeObject): string[] {
  const strategy = metadata.annotations?.[ROLLOUT_STRATEGY] ?? 'rollout';
  if (strategy === 'rollout' || strategy === 'restart') return [];
  return [`${ROLLOUT_STRATEGY} must be "rollout" or "restart", not ${JSON.stringify(strategy)}`];
}

/** `workload` is as it is now, since a patch of a Rollout replaces its containers. */
export function templatePatch(
  workload: Workload,
  pending: Pending,
  stamp: string,
  { reloader }: Settings,
): Restart['patch'] {
  const tool = pending.causes[0]?.tool;
  if (tool === 'wave') return annotating({ 'wave.pusher.com/config-hash': stamp });
  const hash = stamp.slice(0, SHORT);
  const causes = pending.causes.filter((cause) => cause.tool === 'reloader');
  const latest = causes.at(-1);
  if (tool !== 'reloader' || !latest) return annotating({ 'lockstep/restarted-for': hash });
  if (reloader.strategy === 'env-vars') return settingVariables(workload, causes, hash);
  const { kind, name, namespace } = latest;
  const containerRefs = [containerFor(workload, latest)];
  const from = {
    type: kind.toUpperCase(),
    name,
    namespace,
    hash,
    containerRefs,
    observedAt: Math.floor(pending.last / 1000),
  };
  return annotating({ 'reloader.stakater.com/last-reloaded-from': JSON.stringify(from) });
}

function settingVariables(workload: Workload, causes: readonly Cause[], value: string): Restart['patch'] {
  // A custom resource takes no strategic patch, which would merge lists by name.
  const merges = workload.object.kind !== 'Rollout';
  const containers = listAt(workload.template.spec, 'containers').flatMap((container): Fields[] => {
    const name = stringAt(container, 'name');
    const variables = new Set(causes.filter((cause) => containerFor(workload, cause) === name).map(variableFor));
    const env = [...variables].map((variable) => ({ name: variable, value }));
    if (env.length === 0) return merges ? [] : [fieldsAt(container)];
    const others = listAt(container, 'env').filter((variable) => !variables.has(stringAt(variable, 'name') ?? ''));
    return [merges ? { name, env } : { ...fieldsAt(container), env: [...others, ...env] }];
  });
  return { body: { spec: { template: { spec: { containers } } } }, type: merges ? 'strategic' : 'merge' };
}

function variableFor({ kind, name }: Cause): string {
  return `STAKATER_${name.toUpperCase().replace(/[^A-Z0-9]+/g, '_')}_${kind.toUpperCase()}`;
}

/** The first that mounts the source, else the first that has it in a variable. An init container stands for the first. */
function containerFor(workload: Workload, cause: Cause): string | undefined {
  const names = containersOf(workload.template).flatMap(({ list, name }) => (list === 'containers' ? [name] : []));
  const reads = readsOfSource(workload, cause);
  const mounts = reads.filter(({ how }) => how === 'volume' || how === 'subPath');
  const readers = (mounts.length > 0 ? mounts : reads).map(({ container }) => container);
  return names.find((name) => readers.includes(name)) ?? names[0];
}
