// The official client reads these files too, but importing it takes 0.6 s and 80 MB: more than a whole check.
import { dirname, resolve } from 'node:path';
import { InputError } from '../system/errors.js';
import { at, fieldsAt, type Fields, listAt, stringAt, stringsAt } from '../system/shape.js';
import { readTextFile, unreadable } from '../system/text-file.js';
import { parseYaml } from '../yaml/parse.js';
import type { ClusterConfig, Identity } from './config.js';
import { execPluginIdentity } from './exec-plugin.js';
import { rereading } from './rereading.js';

interface Entry {
  fields: Fields;
  /** Relative paths in an entry start from the folder of its own file. */
  file: string;
}

/** Merges the files as kubectl does: the first to define a name wins. */
export function readKubeconfig(files: readonly string[], chosenContext?: string): ClusterConfig {
  const configs = files.map((file) => ({ file, value: parseYaml(readTextFile(file).text, file)[0]?.value }));
  const where = { file: files.join(', ') };
  const find = (kind: 'context' | 'cluster' | 'user', name: string): Entry => {
    for (const { file, value } of configs) {
      const entry = listAt(value, `${kind}s`).find((item) => String(at(item, 'name')) === name);
      if (entry) return { fields: fieldsAt(entry, kind), file };
    }
    throw new InputError(`it has no ${kind} named ${JSON.stringify(name)}`, where);
  };

  const name = chosenContext ?? configs.map(({ value }) => stringAt(value, 'current-context')).find(Boolean);
  if (!name) throw new InputError('it has no current context; choose one with --context', where);
  const context = find('context', name).fields;
  const cluster = find('cluster', stringAt(context, 'cluster') ?? '');
  const userName = stringAt(context, 'user');
  const user = userName ? find('user', userName) : { fields: {}, file: cluster.file };
  const server = stringAt(cluster.fields, 'server') ?? '';
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new InputError(`the server of context ${JSON.stringify(name)} is not an http or https URL`, where);
  }

  const ca = material(cluster, 'certificate-authority');
  const impersonated = stringAt(user.fields, 'as');
  return {
    server,
    namespace: stringAt(context, 'namespace') || 'default',
    ca,
    insecure: cluster.fields['insecure-skip-tls-verify'] === true,
    serverName: stringAt(cluster.fields, 'tls-server-name'),
    proxy: stringAt(cluster.fields, 'proxy-url'),
    headers: impersonated
      ? { 'impersonate-user': impersonated, 'impersonate-group': stringsAt(user.fields, 'as-groups') }
      : {},
    identity: identityOf(user, { server, 'certificate-authority-data': ca()?.toString('base64') }),
  };
}

/** A value given inline as `KEY-data`, or as the file that `KEY` names. */
function material({ fields, file }: Entry, key: string): (renew?: boolean) => Buffer | undefined {
  const inline = stringAt(fields, `${key}-data`);
  const path = stringAt(fields, key);
  if (inline || !path) {
    const bytes = inline ? Buffer.from(inline, 'base64') : undefined;
    return () => bytes;
  }
  const absolute = resolve(dirname(file), path);
  const read = rereading(absolute);
  return (renew) => {
    try {
      return read(renew);
    } catch (error) {
      throw unreadable(absolute, error);
    }
  };
}

function identityOf(user: Entry, cluster: Fields): ClusterConfig['identity'] {
  const { fields } = user;
  const [cert, key] = [material(user, 'client-certificate'), material(user, 'client-key')];
  const tokenFile = material(user, 'tokenFile');
  const plugin = fields.exec ? execPluginIdentity(fieldsAt(fields, 'exec'), user.file, cluster) : undefined;

  return async (renew): Promise<Identity> => {
    const pair = { cert: cert(renew), key: key(renew) };
    const token =
      tokenFile(renew)?.toString().trim() ??
      stringAt(fields, 'token') ??
      stringAt(fields, 'auth-provider', 'config', 'id-token');
    if (token) return { ...pair, authorization: `Bearer ${token}` };
    if (plugin) return { ...pair, ...(await plugin(renew)) };
    const username = stringAt(fields, 'username');
    const login = Buffer.from(`${username}:${stringAt(fields, 'password') ?? ''}`).toString('base64');
    return username ? { ...pair, authorization: `Basic ${login}` } : pair;
  };
}
