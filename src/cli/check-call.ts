// `check` as one call, for the command and for the library: it opens the outside systems, and closes them.
import { CLUSTER } from '../check/base.js';
import { runCheck } from '../check/check.js';
import type { RenderApplications } from '../check/input/version.js';
import type { Report } from '../findings/types.js';
import type { KubeClient } from '../kube/client.js';
import { SECRETS } from '../kube/resources.js';
import { type ApplicationFlags, renderOptionsFrom, repositoriesFrom } from './application-flags.js';
import { cacheDirFrom, type RegistryFlags } from './registry-flags.js';

/** Each option means what the flag of that name means. */
export interface CheckOptions {
  /** Files, folders, kustomizations and charts. */
  paths: readonly string[];
  /** A path, `git:REVISION` or `cluster`. */
  base?: string;
  /** Paths, and `cluster`. */
  policies?: readonly string[];
  offline?: boolean;
  namespace?: string;
  platforms?: readonly string[];
  values?: readonly string[];
  set?: readonly string[];
  setString?: readonly string[];
  setFile?: readonly string[];
  releaseName?: string;
  kubeconfig?: string;
  context?: string;
  registriesConfPath?: string;
  trustedRoot?: string;
  onProgress?: (judged: number, total: number) => void;
}

/**
 * Says whether an upgrade will run. The result is what `lockstep check --output json` prints.
 * @throws InputError for input that cannot be read; UnavailableError if the cluster cannot be
 */
export async function check(given: CheckOptions): Promise<Report & { images: number }> {
  const options: CheckOptions & RegistryFlags & ApplicationFlags = { argocdNamespace: 'argocd', ...given };
  const { paths, base, policies = [], offline, namespace, platforms, onProgress } = options;
  const { values: valuesFiles, set, setString, setFile, releaseName, kubeVersion } = options;
  const { kustomize } = options.kustomizeBuildOptions ? await renderOptionsFrom(options) : {};

  let connecting: Promise<KubeClient> | undefined;
  const connected = (): Promise<KubeClient> =>
    (connecting ??= import('../kube/client.js').then(({ connect }) => connect(options)));
  const cluster = base === CLUSTER || policies.includes(CLUSTER) ? await connected() : undefined;
  // Like Helm, take the context's namespace. No install or upgrade runs a chart's tests.
  const release = { releaseName, namespace: namespace ?? cluster?.namespace, skipTests: true };
  const helm = { valuesFiles, set, setString, setFile, kubeVersion, ...release };
  const clients = offline ? undefined : await import('./registry-clients.js');
  const trust = clients?.trustFrom(options);
  const registry = clients?.registryFrom(options, {
    readSecret: async (namespace, name) => (await connected()).get(SECRETS, { namespace, name }),
  });
  try {
    const systems = { cluster, registry, trust, renderApplications: applicationRenderer(options) };
    return await runCheck({ paths, base, policies, namespace, platforms, helm, kustomize, onProgress, ...systems });
  } finally {
    await registry?.close();
    (await connecting?.catch(() => undefined))?.close();
  }
}

function applicationRenderer(options: CheckOptions & RegistryFlags & ApplicationFlags): RenderApplications {
  return async (manifests, { folders, mapped = [], moved }, isBase) => {
    const { offline, argocdNamespace } = options;
    const named = (options.repo ?? []).map(([url, folder]): [string, string] => [url, moved?.(folder) ?? folder]);
    const flags = { ...options, repo: [...mapped, ...named] };
    const repositories = await repositoriesFrom(flags, { folders, offline, cache: cacheDirFrom(options) });
    try {
      const { checkApplications } = await import('../argocd/check.js');
      const render = { ...(await renderOptionsFrom(options)), offline };
      return await checkApplications(manifests, { repositories, argocdNamespace, render, skipUnstableSecrets: isBase });
    } finally {
      await repositories.close();
    }
  };
}
