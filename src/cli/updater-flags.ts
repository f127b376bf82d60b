// The flags of the controller's `update` job.
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { JobFactory } from '../controller/job.js';
import type { Settings } from '../update/controller/settings.js';
import { period, setting, toggle } from './controller-options.js';
import { commaList, repeatable, wholeNumber } from './options.js';
import { type UpdateFlags, withUpdateFlags } from './update-flags.js';
import { type WebhookFlags, withWebhookFlags } from './updater-flags-webhook.js';

export interface UpdateJobFlags extends UpdateFlags, WebhookFlags {
  leaderElection: boolean;
  maxConcurrentApps: number;
  batchWait: number;
  clusterPolicies: boolean;
  disableKubeEvents: boolean;
  lendRegistryCredentials?: string[];
}

/** All but the flags of Argo CD, the cluster and the registries, which other jobs have too. */
export function withUpdateJobFlags(command: Command, webhookPort?: number): Command {
  const atATime = 'repositories to work on at a time, of those that need the same servers';
  const batchWait = "how long a repository's Applications wait for a slow one, to share its commit";
  withUpdateFlags(command.optionsGroup('Updates:'))
    .addOption(setting('--max-concurrent-apps <count>', atATime, 'MAX_CONCURRENT_APPS', atLeastOne, 10))
    .addOption(new Option('--batch-wait <duration>', batchWait).argParser(period).default(1000, '1s'))
    .addOption(toggle('--disable-kube-events', 'write no Event for an update', 'IMAGE_UPDATER_KUBE_EVENTS'))
    .option('--no-cluster-policies', "read no destination's policies or pull secrets, and do not judge by them")
    .option(
      '--lend-registry-credentials <patterns>',
      "let every Application use the controller's Docker config and cloud identity for these repositories",
      commaList,
    )
    .option(
      '--policy <path>',
      "admission policies that a candidate must pass, beside its cluster's (repeatable)",
      repeatable,
    );
  return withWebhookFlags(command, webhookPort);
}

export async function loadUpdateJob(
  flags: UpdateJobFlags,
  mode: Pick<Settings, 'onlyHints' | 'whenDone'> = {},
): Promise<JobFactory> {
  const [{ UpdateJob }, { updateJobSettings }] = await Promise.all([
    import('../update/controller/job.js'),
    import('./updater-settings.js'),
  ]);
  const settingsWith = await updateJobSettings(flags);
  return (context) => new UpdateJob(context, { ...settingsWith(context.log), ...mode });
}

export function atLeastOne(text: string): number {
  if (wholeNumber(text) === 0) throw new InvalidArgumentError('It must be at least 1.');
  return Number(text);
}
