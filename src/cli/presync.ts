import { type Command, Option } from 'commander';
import { Destinations } from '../argocd/destination.js';
import type { PendingSync } from '../argocd/pending-sync.js';
import { CLUSTER } from '../check/base.js';
import type { CheckReport } from '../check/check.js';
import { bypassOf, checkPendingSync, readPendingSync } from '../check/presync.js';
import { connect, type KubeClient } from '../kube/client.js';
import { SECRETS } from '../kube/resources.js';
import { InputError } from '../system/errors.js';
import { counted, listed } from '../system/words.js';
import {
  type ApplicationFlags,
  destinationOptionsFrom,
  renderOptionsFrom,
  repositoriesFrom,
  withApplicationFlags,
  withDestinationFlag,
} from './application-flags.js';
import {
  type ClusterFlags,
  commaList,
  duration,
  type OutputFlags,
  repeatable,
  withClusterFlags,
  withOutputFlags,
} from './options.js';
import { finish } from './output.js';
import { registryFrom, trustFrom } from './registry-clients.js';
import { cacheDirFrom, type RegistryFlags, withRegistryFlags } from './registry-flags.js';

interface Flags extends ApplicationFlags, ClusterFlags, OutputFlags, RegistryFlags {
  policy?: string[];
  platform?: string[];
  offline?: boolean;
  argocdCredentials: boolean;
  wait: number;
}

export function define(command: Command): void {
  const wait = new Option('--wait <duration>', 'how long to wait for Argo CD to resolve a branch to a commit');
  command
    .argument('[application]', 'NAME or NAMESPACE/NAME (default: $ARGOCD_APP_NAME)')
    .option('--policy <policy>', 'admission policies: a path or cluster (repeatable; default: cluster)', repeatable)
    .option('--platform <platforms>', 'what every image must run on, such as linux/arm64 (repeatable)', commaList)
    .option('--offline', 'ask no registry')
    .option(
      '--no-argocd-credentials',
      "fetch with the pod's own git and Helm settings, and read no Secret of Argo CD's",
    )
    .addOption(wait.argParser(duration).default(10_000, '10s'));
  withOutputFlags(command);
  withDestinationFlag(withApplicationFlags(command.optionsGroup('Argo CD and rendering:')));
  withRegistryFlags(command.optionsGroup('Registries and signatures:'));
  withClusterFlags(command.optionsGroup('Cluster:')).action(run);
}

async function run(given: string | undefined, flags: Flags): Promise<void> {
  // Argo CD's build environment joins the two with an underscore.
  const [, namespace = flags.argocdNamespace, name] =
    /^(?:([^/_]+)[/_])?([^/_]+)$/.exec(given ?? process.env.ARGOCD_APP_NAME ?? '') ?? [];
  if (!name) throw new InputError('name the Application as NAME or NAMESPACE/NAME, or set ARGOCD_APP_NAME');
  const home = await connect(flags);
  try {
    const pending = await readPendingSync(home, { namespace, name }, flags);
    const { revisions } = pending;
    const bypass = bypassOf(pending);
    const report = bypass
      ? { version: 1 as const, changes: [], findings: [bypass], images: 0 }
      : await check(pending, home, flags);
    const result = { ...report, revisions, bypassed: bypass !== undefined };
    const scope = bypass ? 'bypassed' : `${counted(report.images, 'image')} checked at ${listed(revisions)}`;
    await finish(result, { ...flags, strict: flags.strict && !bypass }, { scope });
  } finally {
    home.close();
  }
}

async function check(pending: PendingSync, home: KubeClient, flags: Flags): Promise<CheckReport> {
  const { argocdNamespace, policy: policies = [CLUSTER], platform: platforms } = flags;
  const readSecret = (namespace: string, name: string): ReturnType<KubeClient['get']> =>
    home.get(SECRETS, { namespace, name });
  const registry = flags.offline ? undefined : registryFrom(flags, { readSecret });
  const destinations = new Destinations(home, destinationOptionsFrom(flags));
  const ownCredentials = flags.argocdCredentials ? {} : { credentials: undefined };
  const repositories = await repositoriesFrom(flags, { cluster: home, cache: cacheDirFrom(flags), ...ownCredentials });
  try {
    const cluster = await destinations.clientFor(pending.application);
    const render = await renderOptionsFrom(flags, home);
    const systems = { home, cluster, registry, repositories, trust: trustFrom(flags) };
    return await checkPendingSync(pending, { ...systems, argocdNamespace, policies, platforms, render });
  } finally {
    await Promise.all([registry?.close(), destinations.close(), repositories.close()]);
  }
}
