import type { KubeObject } from '../../kube/objects.js';
import { uniqueBy } from '../../system/collections.js';
import { listAt, numberAt, stringAt } from '../../system/shape.js';
import { type Container, containersOf } from '../../workloads/pods.js';
import { type Read, readsKey, targetOf } from '../../workloads/reads.js';
import { commandOf } from '../../workloads/servers.js';
import { annotationOf, type Workload } from '../../workloads/workload.js';
import { unescaped } from './redis-cli.js';
import { isPassword, redisContainers } from './settings.js';
import { OverlapError, type Shell } from './shell.js';

/** A password as a running container has it. */
export interface Held {
  /** Set if it comes from the source that is being rotated. */
  key?: string;
  value: string;
  /** The kubelet may have put a newer value there than the server has read. */
  refreshed: boolean;
  variable?: string;
}

// Not every image has `printenv`, and no shell can name a variable with a dot or a hyphen.
const PRINT_HELD = `for name; do
  case $name in
    /*) cat "$name" ;;
    *[!A-Za-z0-9_]* | [0-9]*) printenv "$name" ;;
    *) eval "printf '%s\\\\n' \\"\\$$name\\"" ;;
  esac
  printf '\\0'
done`;
const USUAL_PORTS = [6379, 26379];

/** The passwords in the variables and files of a pod's Redis containers. `shellFor` skips one that is not running. */
export async function heldPasswords(
  workload: Workload,
  source: KubeObject,
  keys: readonly string[],
  shellFor: (container: string) => Shell | undefined,
  preferred: string,
): Promise<Held[]> {
  const servers = new Set(redisContainers(workload).map(({ name }) => name));
  const places = workload.reads
    .filter(({ container }) => container === preferred || servers.has(container))
    .flatMap((read) => {
      const ours = read.source.kind === source.kind && read.source.name === source.metadata.name;
      const rotated = ours
        ? keys.filter((key) => readsKey(read, key)).map((key) => ({ read, key, rotated: true }))
        : [];
      const other = rotated.length === 0 && read.key !== undefined && isPassword(workload, read, read.key);
      return other ? [{ read, key: read.key ?? '', rotated: false }] : rotated;
    });
  const held: Held[] = [];
  // Containers of one pod may have started at different times, so each is asked.
  for (const container of new Set(places.map(({ read }) => read.container))) {
    const own = places.filter(({ read }) => read.container === container);
    const shell = shellFor(container);
    if (!shell) continue;
    const { stdout } = await shell(
      PRINT_HELD,
      own.map(({ read, key }) => targetOf(read, key)),
    );
    const printed = stdout.toString('latin1').split('\0');
    own.forEach(({ read, key, rotated }, index) => {
      const variable = read.how === 'env' || read.how === 'envFrom' ? targetOf(read, key) : undefined;
      const value = (printed[index] ?? '').slice(0, variable ? -1 : undefined);
      if (value) held.push({ key: rotated ? key : undefined, value, refreshed: read.how === 'volume', variable });
    });
  }
  return held;
}

/**
 * The password that an init container wrote into the server's configuration, where the pod reads only one password.
 * It stays when the server's own container restarts, whose variable then has a value that the server does not use.
 */
export async function bakedPasswords(
  workload: Workload,
  source: KubeObject,
  keys: readonly string[],
  container: Container,
  shell: Shell,
): Promise<Held[]> {
  const [key, ...others] = keys;
  const file = /(?:^|\s)(\/[\w./-]+\.conf)(?:\s|$)/.exec(commandOf(container).join(' '))?.[1];
  const reads = workload.reads.filter(
    (read) => read.source.kind === 'Secret' && (read.key === undefined || isPassword(workload, read, read.key)),
  );
  const isOurs = (read: Read): boolean => read.source.name === source.metadata.name;
  if (!key || others.length > 0 || !file || !reads.every(isOurs) || !reads.some(({ init }) => init)) return [];
  const { stdout } = await shell(PRINT_HELD, [file]);
  const lines = stdout.toString('latin1').matchAll(/^[ \t]*requirepass[ \t]+(?:"(.*)"|'(.*)'|([^\s\0]+))/gm);
  return [...lines].map(([, double, single, bare]) => ({
    key,
    value: single ?? bare ?? unescaped(double ?? ''),
    refreshed: false,
  }));
}

function commandText({ template }: Workload): string {
  return containersOf(template).flatMap(commandOf).join(' ');
}

/** Where the pod's servers and Sentinels may listen. One that the pod declares must answer. */
export function portsOf(workload: Workload, container: Container): { port: number; declared: boolean }[] {
  const written = annotationOf(workload, 'lockstep/overlap-ports');
  if (written !== undefined && !/^\s*\d{1,5}(?:\s*,\s*\d{1,5})*\s*$/.test(written)) {
    throw new OverlapError(`lockstep/overlap-ports is ${JSON.stringify(written)}, and must be a comma list of ports`);
  }
  if (written) return written.split(',').map((port) => ({ port: Number(port), declared: true }));
  const ports = [container, ...redisContainers(workload)].flatMap((one) => [
    ...[
      ...commandOf(one)
        .join(' ')
        .matchAll(/--(?:tls-)?port[ =]+([1-9]\d*)/g),
    ].map(([, port]) => Number(port)),
    ...listAt(one.fields, 'ports').flatMap((entry) => {
      const port = numberAt(entry, 'containerPort') ?? 0;
      return USUAL_PORTS.includes(port) ||
        /^(tcp-)?(redis|valkey|sentinel|redis-sentinel)$/.test(stringAt(entry, 'name') ?? '')
        ? [port]
        : [];
    }),
  ]);
  const guesses = ports.length === 0 || /sentinel/.test(commandText(workload)) ? USUAL_PORTS : [];
  const all = [
    ...ports.map((port) => ({ port, declared: true })),
    ...guesses.map((port) => ({ port, declared: false })),
  ];
  return uniqueBy(all, ({ port }) => port);
}

/** Users and passwords to try, the likeliest first: a failed login shows in the server's statistics. */
export function loginsOf(workload: Workload, held: readonly Held[], others: readonly string[]): [string, string][] {
  const words = commandText(workload);
  const valueIn = (variable = ''): string[] => held.flatMap((one) => (one.variable === variable ? one.value : []));
  const written = [
    ...[...words.matchAll(/requirepass[\s"'=]*\$[({]?(\w+)/g)].map(([, variable]) => ['default', variable]),
    ...[...words.matchAll(/\buser\s+([\w.@-]+)\s+on\b[^>]{0,200}>["']?\$[({]?(\w+)/g)].map(([, user, variable]) => [
      user,
      variable,
    ]),
  ].flatMap(([user = '', variable]) => valueIn(variable).map((value): [string, string] => [user, value]));

  const inVariables = containersOf(workload.template)
    .flatMap(({ fields }) => listAt(fields, 'env'))
    .flatMap((one) => (/USER(?:NAME)?$/.test(stringAt(one, 'name') ?? '') ? (stringAt(one, 'value') ?? []) : []));
  const inCommands = [...words.matchAll(/\buser\s+([\w.@-]+)\s+on\b/g)].map(([, user = '']) => user);
  const users = [annotationOf(workload, 'lockstep/overlap-user') ?? [], 'default', inCommands, inVariables].flat();
  const values = [...held.map(({ value }) => value), ...others].flatMap((value) => [value, withoutFinalNewline(value)]);
  const guessed = users.flatMap((user) => values.map((value): [string, string] => [user, value]));
  return uniqueBy([...written, ...guessed], (login) => login.join('\0'));
}

/** As a script has it that reads the value with `$(cat FILE)`. */
export function withoutFinalNewline(value: string): string {
  return value.slice(0, value.search(/(?<!\n)\n*$/));
}
