import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { CONFIG_MAPS } from '../../kube/resources.js';
import { stringMapAt } from '../../system/shape.js';
import { readTextFile } from '../../system/text-file.js';

export interface RepositoryTrust {
  knownHosts?: string;
  /** PEM certificates by host name. */
  certificates: Map<string, string>;
}

/** Argo CD's known hosts and certificates: from where its ConfigMaps are mounted, else from the cluster. */
export async function readTrust(kube: KubeClient, namespace: string, env: NodeJS.ProcessEnv): Promise<RepositoryTrust> {
  const read = async (name: string, mount: string): Promise<Map<string, string>> => {
    if (existsSync(mount)) {
      const files = readdirSync(mount, { withFileTypes: true }).filter(
        (entry) => !entry.isDirectory() && !entry.name.startsWith('.'),
      );
      return new Map(files.map((file) => [file.name, readTextFile(join(mount, file.name)).text]));
    }
    try {
      return new Map(Object.entries(stringMapAt(await kube.get(CONFIG_MAPS, { namespace, name }), 'data')));
    } catch (error) {
      // Without them less is trusted, never more; and a repository with a public CA needs neither.
      if (hasStatus(error, 403)) return new Map();
      throw error;
    }
  };
  const [ssh, certificates] = await Promise.all([
    read('argocd-ssh-known-hosts-cm', env.ARGOCD_SSH_DATA_PATH || '/app/config/ssh'),
    read('argocd-tls-certs-cm', env.ARGOCD_TLS_DATA_PATH || '/app/config/tls'),
  ]);
  return { knownHosts: ssh.get('ssh_known_hosts'), certificates };
}
