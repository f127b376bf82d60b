import type { Command } from 'commander';
import { InputError } from '../system/errors.js';
import { collectSooner } from '../system/heap.js';
import { prefaceOf } from '../update/preface.js';
import { withApplicationFlags } from './application-flags.js';
import { type OutputFlags, repeatable, withClusterFlags, withOutputFlags } from './options.js';
import { finish, Progress } from './output.js';
import { withRegistryFlags } from './registry-flags.js';
import { type UpdateFlags, updaterFrom, withUpdateFlags } from './update-flags.js';

interface Flags extends UpdateFlags, OutputFlags {
  cluster?: boolean;
  commit?: boolean;
  push?: boolean;
}

export function define(command: Command): void {
  command
    .argument('[folder]', 'where the Applications and markers are (default: ., or none with --cluster)')
    .option('--cluster', "update the cluster's Applications")
    .option('--dry-run', 'print the diff, and write nothing')
    .option('--commit', 'commit the edits')
    .option('--push', 'commit the edits and push them')
    .option('--policy <path|cluster>', 'admission policies that a candidate must pass (repeatable)', repeatable);
  withOutputFlags(withClusterFlags(withRegistryFlags(withUpdateFlags(withApplicationFlags(command))))).action(update);
}

async function update(given: string | undefined, flags: Flags): Promise<void> {
  collectSooner();
  const { cluster: live, push, commit, dryRun } = flags;
  if ((flags.pullRequest ?? flags.pushBranch) && !push && !dryRun)
    throw new InputError('a separate branch or a pull request needs --push');
  if (flags.matchApplicationLabel && !live) throw new InputError('--match-application-label needs --cluster');
  const cluster =
    live || flags.policy?.includes('cluster') ? await (await import('../kube/client.js')).connect(flags) : undefined;
  const folder = given ?? (live ? undefined : '.');
  const git = push || flags.pullRequest || flags.pushBranch ? 'push' : commit ? 'commit' : 'edit';
  const { updater, registry } = await updaterFrom(flags, { folder, cluster, live, git });
  const progress = new Progress();
  try {
    const report = await updater.run({ progress: (text) => progress.show(text) }).finally(() => progress.clear());
    await finish(report, flags, prefaceOf(report, { dryRun }));
  } finally {
    await registry.close();
    cluster?.close();
  }
}
