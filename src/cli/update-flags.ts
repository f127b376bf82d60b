// The flags that `update` and the controller share. Those of argocd-image-updater keep their names and variables.
import { existsSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { FORGES, type ForgeName } from '../forge/types.js';
import type { KubeClient } from '../kube/client.js';
import { SECRETS } from '../kube/resources.js';
import type { RegistryClient } from '../registry/client.js';
import { InputError } from '../system/errors.js';
import { readTextFile } from '../system/text-file.js';
import { Updater, type UpdaterOptions } from '../update/updater.js';
import { compile } from '../update/write/messages.js';
import type { WriteOptions } from '../update/write/options.js';
import {
  type ApplicationFlags,
  destinationOptionsFrom,
  renderOptionsFrom,
  withDestinationFlag,
} from './application-flags.js';
import { type ClusterFlags, commaList, repeatable, wholeNumber } from './options.js';
import { registryFrom, trustFrom } from './registry-clients.js';
import { cacheDirFrom, type RegistryFlags } from './registry-flags.js';

export interface UpdateFlags extends ApplicationFlags, RegistryFlags, ClusterFlags {
  policy?: string[];
  dryRun?: boolean;
  maxChanges?: number;
  platform?: string[];
  render: boolean;
  matchApplicationName?: string[];
  matchApplicationLabel?: string;
  watchNamespaces?: string[];
  allowEnvCredentials?: boolean;
  allowExtCredentials?: boolean;
  allowCrossNamespaceSecrets?: boolean;
  gitCommitUser?: string;
  gitCommitEmail?: string;
  gitCommitMessagePath?: string;
  gitCommitSigningKey?: string;
  gitCommitSigningMethod: 'openpgp' | 'ssh';
  gitCommitSignOff?: boolean;
  pushBranch?: string;
  pullRequest?: boolean;
  pullRequestLabel?: string[];
  forge?: ForgeName;
  forgeApiUrl?: string;
}

/** Where argocd-image-updater's Deployment mounts it, if its ConfigMap has one. */
const MOUNTED_TEMPLATE = '/app/config/commit.template';

/** All but `--policy`, `--dry-run` and the flags of Argo CD, the cluster and the registries, which other jobs have too. */
export function withUpdateFlags(command: Command): Command {
  const fromEnv = (flags: string, description: string, variable: string): Option =>
    new Option(flags, description).env(variable);
  return withDestinationFlag(command)
    .option('--max-changes <count>', 'change at most this many places in a run', wholeNumber)
    .option('--platform <platforms>', 'what every candidate must run on, such as linux/arm64 (repeatable)', commaList)
    .option('--no-render', 'trust the files, and confirm no edit with Helm or Kustomize')
    .option('--match-application-name <pattern>', 'only Applications with such a name (repeatable)', commaList)
    .option('--match-application-label <selector>', "only the cluster's Applications with these labels")
    .addOption(
      fromEnv(
        '--watch-namespaces <names>',
        'where in the cluster the Applications are',
        'IMAGE_UPDATER_WATCH_NAMESPACES',
      ).argParser(commaList),
    )
    .option('--allow-env-credentials', "let a rule read a registry's login from Lockstep's environment (env:)")
    .option('--allow-ext-credentials', 'let a rule run a script for a login (ext:)')
    .option('--allow-cross-namespace-secrets', 'let a rule name a Secret outside its own namespace')
    .addOption(fromEnv('--git-commit-user <name>', "the commits' author", 'GIT_COMMIT_USER'))
    .addOption(fromEnv('--git-commit-email <address>', "the author's address", 'GIT_COMMIT_EMAIL'))
    .option('--git-commit-message-path <file>', 'a Go template for the commit message')
    .addOption(
      fromEnv('--git-commit-signing-key <key>', "an OpenPGP key's ID, or an SSH key's path", 'GIT_COMMIT_SIGNING_KEY'),
    )
    .addOption(
      fromEnv('--git-commit-signing-method <method>', 'the kind of key', 'GIT_COMMIT_SIGNING_METHOD').default(
        'openpgp',
      ),
    )
    .option('--git-commit-sign-off', 'add Signed-off-by (env: GIT_COMMIT_SIGN_OFF)')
    .option('--push-branch <template>', 'the branch to push to, where a rule names none')
    .option('--pull-request', 'push to a separate branch, and open or refresh a pull request')
    .option('--pull-request-label <name>', 'a label for it (repeatable)', repeatable)
    .addOption(new Option('--forge <name>', "the kind of forge, where its host's name does not tell").choices(FORGES))
    .option('--forge-api-url <url>', "the forge's API, if it is not at the usual place");
}

/**
 * The caller closes the registry client.
 * @throws InputError
 */
export async function updaterFrom(
  flags: UpdateFlags,
  where: Pick<UpdaterOptions, 'folder' | 'cluster' | 'live' | 'renders' | 'ignoresDestinations'> &
    Pick<WriteOptions, 'git'> & { registry?: RegistryClient },
): Promise<{ updater: Updater; registry: RegistryClient }> {
  const { folder, cluster, live, git, renders } = where;
  const { policy = [], watchNamespaces = [] } = flags;
  const write = await writeOptionsFrom(flags, git);
  const registry = where.registry ?? registryFrom(flags, { readSecret: cluster && secretReader(cluster) });
  const namespaces = watchNamespaces.length === 0 || watchNamespaces.includes('*') ? undefined : watchNamespaces;
  const updater = new Updater({
    folder,
    cluster,
    live,
    clusterPolicies: policy.includes('cluster'),
    policyPaths: policy.filter((source) => source !== 'cluster'),
    platforms: flags.platform,
    registry,
    trust: trustFrom(flags),
    destinations: destinationOptionsFrom(flags),
    repositories: {
      mapped: flags.repo?.map(([url, mapped]) => ({ url, folder: mapped })),
      cache: cacheDirFrom(flags),
      allowLocal: flags.allowLocalRepositories,
    },
    allowances: {
      allowEnv: flags.allowEnvCredentials,
      allowExt: flags.allowExtCredentials,
      allowOtherNamespaces: flags.allowCrossNamespaceSecrets,
    },
    render: flags.render ? () => renderOptionsFrom(flags, live ? cluster : undefined) : undefined,
    renders,
    ignoresDestinations: where.ignoresDestinations,
    selection: { names: flags.matchApplicationName, labelSelector: flags.matchApplicationLabel, namespaces },
    write,
  });
  return { updater, registry };
}

function secretReader(cluster: KubeClient): (namespace: string, name: string) => Promise<unknown> {
  return (namespace, name) => cluster.get(SECRETS, { namespace, name });
}

async function writeOptionsFrom(flags: UpdateFlags, git: WriteOptions['git']): Promise<WriteOptions> {
  const {
    gitCommitUser: name,
    gitCommitEmail: email,
    gitCommitSigningKey: key,
    dryRun,
    maxChanges,
    pushBranch,
  } = flags;
  // A ConfigMap without the key gives an empty variable.
  const method = flags.gitCommitSigningMethod || 'openpgp';
  if (!['openpgp', 'ssh'].includes(method)) throw new InputError('--git-commit-signing-method must be openpgp or ssh');
  const path = flags.gitCommitMessagePath ?? (existsSync(MOUNTED_TEMPLATE) ? MOUNTED_TEMPLATE : undefined);
  const commitTemplate = (path && readTextFile(path).text.trim()) || undefined;
  if (commitTemplate) await compile(commitTemplate, path ?? '');
  if (pushBranch) await compile(pushBranch, '--push-branch');
  return {
    git,
    dryRun,
    maxChanges,
    commit: {
      author: name || email ? { name: name || 'Lockstep', email: email || 'lockstep@noreply.invalid' } : undefined,
      signing: key ? { method, key } : undefined,
      signOff: flags.gitCommitSignOff ?? /^(?:1|t|true)$/i.test(process.env.GIT_COMMIT_SIGN_OFF ?? ''),
    },
    commitTemplate,
    pushBranch,
    pullRequest: flags.pullRequest ? { forge: flags.forge, labels: flags.pullRequestLabel ?? [] } : undefined,
    forgeApiUrl: flags.forgeApiUrl,
    env: process.env,
  };
}
