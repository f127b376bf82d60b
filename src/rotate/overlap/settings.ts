import type { KubeObject } from '../../kube/objects.js';
import { uniqueBy } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';
import { listed } from '../../system/words.js';
import { type Container, containersOf } from '../../workloads/pods.js';
import { type Read, readsKey, targetOf } from '../../workloads/reads.js';
import { commandOf, serverProgramOf } from '../../workloads/servers.js';
import { keysOf } from '../../workloads/values.js';
import { annotationOf, type Workload } from '../../workloads/workload.js';

/** How a server is told to accept a new value beside the old. */
export interface Overlap {
  /** For `sh -c`. Without it, the Redis recipe. */
  command?: string;
  /** Where it runs. */
  container: Container;
}

const NAMES_A_PASSWORD = /pass|pwd|auth(?!or)|token|(?:^|[^a-z])pw(?:$|[^a-z])/i;
const NAMES_SOMETHING_ELSE = /user(?:name)?$|enabled$|\.(?:crt|key|pem|conf|acl)$/i;

/**
 * Undefined if the workload asks for none.
 * @throws InputError for annotations that cannot work
 */
export function overlapOf(workload: Workload): Overlap | undefined {
  const recipe = annotationOf(workload, 'lockstep/overlap')?.trim().toLowerCase();
  const command = annotationOf(workload, 'lockstep/overlap-command');
  if (recipe !== undefined && command !== undefined) {
    throw new InputError('it has both lockstep/overlap and lockstep/overlap-command; keep one');
  }
  if (command?.trim() === '') throw new InputError('lockstep/overlap-command is empty');
  if (command === undefined && (recipe === undefined || recipe === 'none')) return undefined;
  if (command === undefined && recipe !== 'redis' && recipe !== 'valkey') {
    throw new InputError(`lockstep/overlap is ${JSON.stringify(recipe)}, and must be redis, valkey or none`);
  }
  return { command, container: containerFor(workload) };
}

function containerFor(workload: Workload): Container {
  const name = annotationOf(workload, 'lockstep/overlap-container');
  const running = containersOf(workload.template).filter(({ list }) => list === 'containers');
  const readsSecret = (container: Container): boolean =>
    workload.reads.some((read) => read.container === container.name && read.source.kind === 'Secret');
  const container =
    name === undefined
      ? (running.find(serverProgramOf) ?? running.find(readsSecret) ?? running[0])
      : running.find((one) => one.name === name);
  if (container) return container;
  throw new InputError(`lockstep/overlap-container names ${JSON.stringify(name)}, which is not one of its containers`);
}

export function redisContainers({ template }: Workload): Container[] {
  return containersOf(template).filter((one) => one.list === 'containers' && serverProgramOf(one) === 'Redis');
}

/** Whether a key that a container reads is a password, by its name or by its use. */
export function isPassword(workload: Workload, read: Read, key: string): boolean {
  if (read.source.kind !== 'Secret' || !readsKey(read, key)) return false;
  const target = targetOf(read, key);
  const names = [key, target.split('/').at(-1) ?? ''];
  if (names.some((name) => NAMES_SOMETHING_ELSE.test(name))) return false;
  const words = containersOf(workload.template).flatMap(commandOf).join(' ');
  const used = [...words.matchAll(/(?:requirepass|masterauth|>)[\s"'=]*\$[({]?(\w+)/g)].some(
    ([, name]) => name === target,
  );
  return used || names.some((name) => NAMES_A_PASSWORD.test(name));
}

/**
 * The keys of a source that the overlap is for. Any other change restarts the server first, as if it had no overlap:
 * a user name or a size must never become a password.
 * @throws InputError if a command could be meant for several
 */
export function overlapKeys(workload: Workload, source: KubeObject): string[] {
  const { kind, metadata } = source;
  const isOurs = (read: Read): boolean => read.source.kind === kind && read.source.name === metadata.name;
  const named = annotationOf(workload, 'lockstep/overlap-key')?.split(/[\s,]+/);
  const hasCommand = annotationOf(workload, 'lockstep/overlap-command') !== undefined;
  const redis = redisContainers(workload).map(({ name }) => name);
  // What only a sidecar of Redis reads, such as an exporter's token, is none of its passwords.
  const reads = workload.reads.filter(
    ({ init, container }) => named || hasCommand || init || redis.length === 0 || redis.includes(container),
  );
  const all = reads.flatMap((read) => {
    const keys = read.key === undefined ? (isOurs(read) ? keysOf(source) : []) : [read.key];
    return keys.filter((key) => readsKey(read, key)).map((key) => ({ read, key, id: `${read.source.name}/${key}` }));
  });
  const secret = uniqueBy(
    all.filter(({ read }) => read.source.kind === 'Secret'),
    ({ id }) => id,
  );
  const passwords = all.filter(({ read, key, id }) =>
    named ? named.includes(key) || named.includes(id) : isPassword(workload, read, key),
  );
  const onlyOne = !named && secret.length === 1 && (hasCommand || secret[0]?.read.how === 'env');
  const chosen = uniqueBy(passwords.length === 0 && onlyOne ? secret : passwords, ({ id }) => id);
  const ours = chosen.filter(({ read }) => isOurs(read)).map(({ key }) => key);
  const unclear = chosen.length === 0 ? secret : chosen;
  if (hasCommand && !named && unclear.length > 1 && unclear.some(({ read }) => isOurs(read))) {
    const choices = listed(
      unclear.map(({ id }) => id),
      5,
    );
    throw new InputError(`lockstep/overlap-command could be meant for ${choices}; name one in lockstep/overlap-key`);
  }
  return ours;
}
