// Servers that restart know only the new password, so those that have not yet must present it to them.
import { hashOf, type Node } from './redis-node.js';
import { OverlapError } from './shell.js';

/** Call it only once every node accepts the new password. */
export async function presentNewPassword(node: Node, all: readonly Node[]): Promise<void> {
  if (node.role === 'sentinel') await updateSentinel(node, all);
  else if (node.replicates) await updateReplica(node);
}

/** A master too, which a failover turns into a replica. */
async function updateReplica(node: Node): Promise<void> {
  const replies = await node.send([
    ['CONFIG', 'GET', 'masteruser'],
    ['CONFIG', 'GET', 'masterauth'],
  ]);
  const [name, password] = replies.map(({ items }) => items[1]);
  const user = name || 'default';
  const value = node.rotated.get(user);
  // Any other password is not this source's.
  if (!password || !value || value === password || !node.users.get(user)?.includes(hashOf(password))) return;
  await node.send([['CONFIG', 'SET', 'masterauth', value]]);
}

async function updateSentinel(node: Node, all: readonly Node[]): Promise<void> {
  const forServers = await passwordForSentinels(all.filter(({ role }) => role !== 'sentinel'));
  if (forServers !== undefined && node.masters.length > 1) {
    throw new OverlapError(
      'its Sentinel watches several masters, which may have other passwords; use lockstep/overlap-command',
    );
  }
  const commands =
    forServers === undefined ? [] : node.masters.map((name) => ['SENTINEL', 'SET', name, 'auth-pass', forServers]);
  if (node.rotated.size > 0) {
    const replies = await node.send(
      ['sentinel-user', 'sentinel-pass'].map((name) => ['SENTINEL', 'CONFIG', 'GET', name]),
    );
    const [user, password] = replies.map(({ items }) => items[1]);
    const value = node.rotated.get(user || 'default');
    if (value && value !== password) commands.push(['SENTINEL', 'CONFIG', 'SET', 'sentinel-pass', value]);
  }
  if (commands.length > 0) await node.send(commands);
}

/** A Sentinel does not tell which user it is to its servers, but they do. */
async function passwordForSentinels(servers: readonly Node[]): Promise<string | undefined> {
  for (const server of servers) {
    const [only, ...others] = server.users.keys();
    if (only !== undefined && others.length === 0) return server.rotated.get(only);
    // This reply is text, with a line for each connection.
    for (const { items } of await server.send([['CLIENT', 'LIST', 'TYPE', 'pubsub']])) {
      const user = / name=sentinel-\w+-pubsub .* user=(\S+)/.exec(items.join(','))?.[1];
      if (user) return server.rotated.get(user);
    }
  }
  if (servers.length === 0) return undefined;
  throw new OverlapError('no Sentinel is connected to a server, so the user that they log in as is not known');
}
