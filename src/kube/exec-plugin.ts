import { dirname, resolve } from 'node:path';
import { InputError } from '../system/errors.js';
import { run } from '../system/run.js';
import { type Fields, fieldsAt, listAt, stringAt } from '../system/shape.js';
import type { ClusterConfig, Identity } from './config.js';

const EXPIRY_MARGIN = 30_000;

interface Credential {
  identity: Identity;
  expires: number;
}

/** A kubeconfig's `exec` entry, such as `aws eks get-token`. Its answer is kept until it expires or is refused. */
export function execPluginIdentity(exec: Fields, file: string, cluster: Fields): ClusterConfig['identity'] {
  let current: Promise<Credential> | undefined;
  return async (renew) => {
    const seen = current;
    const held = renew ? undefined : await seen?.catch(() => undefined);
    if (held && held.expires - EXPIRY_MARGIN > Date.now()) return held.identity;
    // Another request may have started the plugin while this one waited.
    if (!current || current === seen) current = ask(exec, file, cluster);
    return (await current).identity;
  };
}

async function ask(exec: Fields, file: string, cluster: Fields): Promise<Credential> {
  const command = stringAt(exec, 'command') ?? '';
  const spec = { interactive: false, ...(exec.provideClusterInfo === true && { cluster }) };
  const env: NodeJS.ProcessEnv = { ...process.env };
  for (const variable of listAt(exec, 'env')) env[stringAt(variable, 'name') ?? ''] = stringAt(variable, 'value');
  env.KUBERNETES_EXEC_INFO = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });

  const program = command.includes('/') ? resolve(dirname(file), command) : command;
  const result = await run(program, listAt(exec, 'args').map(String), { env });
  if (result.status !== 0)
    throw new InputError(`its login command ${command} failed: ${result.stderr.trim()}`, { file });

  const status = statusIn(result.stdout);
  const [token, cert, key] = ['token', 'clientCertificateData', 'clientKeyData'].map((name) => stringAt(status, name));
  if (!token && !(cert && key)) throw new InputError(`its login command ${command} printed no credential`, { file });
  return {
    identity: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(cert && key && { cert: Buffer.from(cert), key: Buffer.from(key) }),
    },
    expires: Date.parse(stringAt(status, 'expirationTimestamp') ?? '') || Infinity,
  };
}

function statusIn(output: Buffer): Fields {
  try {
    return fieldsAt(JSON.parse(output.toString()), 'status');
  } catch {
    // The parser's message would quote the output, which is a credential.
    return {};
  }
}
