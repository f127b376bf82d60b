import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { InputError } from '../system/errors.js';
import { rereading } from './rereading.js';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

export interface Identity {
  authorization?: string;
  cert?: Buffer;
  key?: Buffer;
}

/** How to reach one API server. */
export interface ClusterConfig {
  server: string;
  /** The context's namespace, or the pod's own. */
  namespace: string;
  /** Asked at each request, so that a rotated CA file is picked up. */
  ca?: () => Buffer | undefined;
  insecure?: boolean;
  serverName?: string;
  proxy?: string;
  headers?: Record<string, string | string[]>;
  /** `renew` follows a 401: whatever was cached is no longer good. */
  identity(renew: boolean): Promise<Identity>;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** As kubectl chooses: `--kubeconfig`, `KUBECONFIG`, `~/.kube/config`, else the pod's service account. */
export async function loadClusterConfig({ kubeconfig, context }: ClusterChoice = {}): Promise<ClusterConfig> {
  const usual = process.env.KUBECONFIG ? process.env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = kubeconfig ? [kubeconfig] : usual.filter((file) => existsSync(file));
  if (files.length > 0) return (await import('./kubeconfig.js')).readKubeconfig(files, context);

  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (context || !host || !existsSync(`${SERVICE_ACCOUNT}/token`)) {
    throw new InputError(`no cluster is configured: there is no kubeconfig at ${usual.join(' or ')}; use --kubeconfig`);
  }
  const token = rereading(`${SERVICE_ACCOUNT}/token`);
  return {
    server: `https://${host.includes(':') ? `[${host}]` : host}:${port}`,
    namespace: readFileSync(`${SERVICE_ACCOUNT}/namespace`, 'utf8').trim(),
    ca: rereading(`${SERVICE_ACCOUNT}/ca.crt`),
    identity: (renew) => Promise.resolve({ authorization: `Bearer ${token(renew).toString().trim()}` }),
  };
}
