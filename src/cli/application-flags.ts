import { existsSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { RepositoryCredentials } from '../argocd/credentials.js';
import type { DestinationOptions } from '../argocd/destination.js';
import type { RenderOptions } from '../argocd/render.js';
import type { RepositoryStore, StoreOptions } from '../argocd/repository-store.js';
import type { KubeClient } from '../kube/client.js';
import type { ClusterFlags } from './options.js';

type Pair = [key: string, value: string];

export interface ApplicationFlags {
  repo?: Pair[];
  argocdNamespace: string;
  allowLocalRepositories?: boolean;
  kustomizeBuildOptions?: string;
  kubeVersion?: string;
  destination?: Pair[];
}

export function withApplicationFlags(command: Command): Command {
  return command
    .option('--repo <url=folder>', "where a repository's files are on this machine (repeatable)", repositoryFolders)
    .addOption(
      new Option('--argocd-namespace <name>', "Argo CD's own namespace").env('ARGOCD_NAMESPACE').default('argocd'),
    )
    .option('--allow-local-repositories', 'let an object in the cluster name a file:// repository')
    .option('--kustomize-build-options <options>', "Argo CD's kustomize.buildOptions: --enable-helm, --load-restrictor")
    .option('--kube-version <version>', 'the Kubernetes version that charts see');
}

/** For commands that read the clusters that Applications deploy to. */
export function withDestinationFlag(command: Command): Command {
  const description = "the kubeconfig's context for a destination's server or name (repeatable)";
  return command.option('--destination <cluster=context>', description, pairs('CLUSTER=CONTEXT'));
}

function repositoryFolders(value: string, earlier?: Pair[]): Pair[] {
  const all = pairs('URL=FOLDER')(value, earlier);
  const missing = all.find(([, folder]) => !existsSync(`${folder}/.`));
  if (missing) throw new InvalidArgumentError(`There is no folder ${missing[1]}.`);
  return all;
}

function pairs(form: string): (value: string, earlier?: Pair[]) => Pair[] {
  return (value, earlier = []) => {
    const [, key, rest] = /^([^=]+)=(.+)$/s.exec(value) ?? [];
    if (!key || !rest) throw new InvalidArgumentError(`It must look like ${form}.`);
    return [...earlier, [key, rest]];
  };
}

/** @param cluster set if the Applications come from a cluster: they then get Argo CD's credentials, and never the user's */
export async function repositoriesFrom(
  flags: ApplicationFlags,
  {
    cluster,
    ...options
  }: Pick<StoreOptions, 'folders' | 'cache' | 'offline' | 'signal' | 'credentials'> & { cluster?: KubeClient },
): Promise<RepositoryStore> {
  const { RepositoryStore } = await import('../argocd/repository-store.js');
  return new RepositoryStore({
    credentials: cluster && credentialsIn(cluster, flags.argocdNamespace),
    ...options,
    mapped: flags.repo?.map(([url, folder]) => ({ url, folder })),
    allowLocal: !cluster || flags.allowLocalRepositories,
  });
}

/** Read when a repository is first fetched, since a source on this machine needs no right to Secrets. */
function credentialsIn(cluster: KubeClient, namespace: string): StoreOptions['credentials'] {
  let loaded: Promise<RepositoryCredentials> | undefined;
  const load = (): Promise<RepositoryCredentials> =>
    (loaded ??= import('../argocd/credentials.js').then((module) =>
      module.loadRepositoryCredentials(cluster, namespace),
    ));
  return {
    git: async (url, project) => (await load()).git(url, project),
    helm: async (url, project) => (await load()).helm(url, project),
  };
}

export async function renderOptionsFrom(flags: ApplicationFlags, cluster?: KubeClient): Promise<RenderOptions> {
  const { buildOptionsIn, parseBuildOptions } = await import('../argocd/build-options.js');
  const text = flags.kustomizeBuildOptions ?? (cluster ? await buildOptionsIn(cluster, flags.argocdNamespace) : '');
  return { kubeVersion: flags.kubeVersion, kustomize: parseBuildOptions(text) };
}

export function destinationOptionsFrom(flags: ApplicationFlags & ClusterFlags): DestinationOptions {
  return { argocdNamespace: flags.argocdNamespace, contexts: new Map(flags.destination), kubeconfig: flags.kubeconfig };
}
