import { createHash } from 'node:crypto';
import type { Command, Redis, Reply } from './redis-cli.js';
import { type Held, withoutFinalNewline } from './redis-pod.js';
import { OverlapError } from './shell.js';

/** A key of the source, with the values that it had and the one that it has now. */
export interface Password {
  key: string;
  changed: boolean;
  value: string;
  previous?: string;
}

/** One Redis or Sentinel process that has been told to accept the new passwords. */
export interface Node {
  role: string;
  /** Of a Sentinel: the names of its masters. */
  masters: string[];
  /** Whether it has replicas, or is one. */
  replicates: boolean;
  /** The hashes of each user's passwords. */
  users: Map<string, string[]>;
  /** The new password of each user that has one of the keys for a password. */
  rotated: Map<string, string>;
  /** @throws OverlapError if one is refused */
  send(commands: readonly Command[]): Promise<Reply[]>;
}

const MOST_LOGINS = 24;
const LOST = 'Once the old password is gone from the container, only `lockstep rotate --from-stdin` can use it';

export function hashOf(password: string): string {
  return createHash('sha256').update(password, 'latin1').digest('hex');
}

/** Adds each new password to the users that have its old one. Undefined if nothing listens. */
export async function acceptOn(
  redis: Redis,
  logins: readonly [string, string][],
  held: readonly Held[],
  passwords: readonly Password[],
): Promise<Node | undefined> {
  const node = await inspect(redis, logins);
  if (!node) return undefined;
  for (const password of passwords) {
    const own = held.filter(({ key }) => key === password.key);
    const users = usersWith(node, password, own);
    for (const [user, value] of users) node.rotated.set(user, value);
    const lost = own.every(({ refreshed, value }) => refreshed && value === password.value);
    if (users.length === 0 && password.changed && lost && node.role !== 'sentinel') {
      throw new OverlapError(`no user has a known value of key ${password.key} for a password. ${LOST}`);
    }
  }
  if (node.rotated.size === 0 && node.role !== 'sentinel') {
    throw new OverlapError(
      'no user has the value that the container read for a password; if the password is another key, set lockstep/overlap-key',
    );
  }
  const missing = [...node.rotated].filter(([user, value]) => !node.users.get(user)?.includes(hashOf(value)));
  if (missing.length === 0) return node;
  const replies = await node.send([
    ...missing.map(([user, value]) => ['ACL', 'SETUSER', user, `#${hashOf(value)}`]),
    ...missing.map(([user, value]) => ['AUTH', user, value]),
  ]);
  if (replies.some(({ items }) => items[0] !== 'OK')) throw new OverlapError('Redis did not confirm the new password');
  return node;
}

/** A user without passwords matches nothing. Giving it one would lock out everyone who comes without. */
function usersWith({ users }: Node, { value, previous }: Password, held: readonly Held[]): [string, string][] {
  const known = [...held.map((one) => one.value), previous ?? [], value].flat();
  const trimmed = withoutFinalNewline(value);
  return [...users].flatMap(([user, hashes]): [string, string][] => {
    const exact = known.find((one) => hashes.includes(hashOf(one)));
    if (exact === undefined)
      return known.some((one) => hashes.includes(hashOf(withoutFinalNewline(one)))) ? [[user, trimmed]] : [];
    // A server that reads a file drops a final newline, whether or not the old value had one.
    const fromFile = held.length > 0 && held.every(({ variable }) => variable === undefined) && !exact.endsWith('\n');
    return [[user, fromFile ? trimmed : value]];
  });
}

async function inspect(redis: Redis, logins: readonly [string, string][]): Promise<Node | undefined> {
  let refusal = 'WRONGPASS';
  for (const login of logins.slice(0, MOST_LOGINS)) {
    const [auth, acl, role] = (await redis([['AUTH', ...login], ['ACL', 'LIST'], ['ROLE']])) ?? [];
    if (!auth || !acl || !role) return undefined;
    const error = auth.error ?? acl.error ?? role.error;
    if (!error) return describe(sender(redis, login), acl, role);
    if (error !== 'WRONGPASS') refusal = error;
  }
  throw new OverlapError(
    refusal === 'WRONGPASS'
      ? `Redis accepts none of the passwords in its container; if it has a named user, set lockstep/overlap-user. ${LOST}`
      : `Redis answered ${refusal}: the overlap needs Redis 6.2 or later, and a user that may run ACL and ROLE`,
  );
}

function sender(redis: Redis, login: Command): Node['send'] {
  return async (commands) => {
    const all = [['AUTH', ...login], ...commands];
    const replies = await redis(all);
    if (!replies) throw new OverlapError('Redis has stopped listening');
    const refused = replies.findIndex(({ error }) => error);
    const words = all[refused]?.slice(0, all[refused][0] === 'AUTH' ? 1 : 2);
    if (words) throw new OverlapError(`Redis answered ${replies[refused]?.error} to ${words.join(' ')}`);
    return replies.slice(1);
  };
}

function describe(send: Node['send'], acl: Reply, { items: [role = '', ...rest] }: Reply): Node {
  const users = acl.items.map((line) => line.split(' ')).filter((words) => words.includes('on'));
  const hashes = (words: string[]): string[] => words.flatMap((word) => /^#([0-9a-f]{64})$/.exec(word)?.[1] ?? []);
  return {
    role,
    masters: role === 'sentinel' ? rest : [],
    // A master lists its offset, then its replicas.
    replicates: role !== 'master' || rest.length > 1,
    users: new Map(users.map((words) => [words[1] ?? '', hashes(words)])),
    rotated: new Map(),
    send,
  };
}
