import { type Command, InvalidArgumentError } from 'commander';
import { counted } from '../system/words.js';
import { withApplicationFlags } from './application-flags.js';
import { check, type CheckOptions } from './check-call.js';
import { commaList, type OutputFlags, repeatable, withClusterFlags, withOutputFlags } from './options.js';
import { finish, Progress } from './output.js';
import { withRegistryFlags } from './registry-flags.js';

interface Flags extends Omit<CheckOptions, 'paths'>, OutputFlags {
  policy?: string[];
  platform?: string[];
}

export function define(command: Command): void {
  command
    .argument('<path...>', 'files, folders, kustomizations or charts; - is standard input')
    .option('--base <base>', 'what runs now: a path, git:REVISION or cluster', once)
    .option('--policy <policy>', 'admission policies: a path or cluster (repeatable)', repeatable)
    .option('--offline', "ask no registry, and fetch no Application's source")
    .option('--platform <platforms>', 'what every image must run on, such as linux/arm64 (repeatable)', commaList)
    .option('-n, --namespace <name>', 'the namespace of objects that name none');
  withOutputFlags(command)
    .optionsGroup('Helm:')
    .option('-f, --values <file>', 'a values file (repeatable)', commaList)
    .option('--set <key=value>', 'a value (repeatable)', repeatable)
    .option('--set-string <key=value>', 'a value that stays text (repeatable)', repeatable)
    .option('--set-file <key=file>', 'a value from a file (repeatable)', repeatable)
    .option('--release-name <name>', "the release's name");
  withApplicationFlags(command.optionsGroup('Argo CD and rendering:'));
  withRegistryFlags(command.optionsGroup('Registries and signatures:'));
  withClusterFlags(command.optionsGroup('Cluster:')).action(run);
}

function once(value: string, earlier?: string): string {
  if (earlier !== undefined) throw new InvalidArgumentError('There is one base. Give a folder for several files.');
  return value;
}

async function run(paths: string[], flags: Flags): Promise<void> {
  const progress = new Progress();
  const onProgress = (judged: number, total: number): void =>
    progress.show(
      `${flags.offline ? 'Judging' : 'Asking registries'}: ${judged} of ${counted(total, 'workload')} done`,
    );
  const options = { ...flags, paths, policies: flags.policy, platforms: flags.platform, onProgress };
  const report = await check(options).finally(() => progress.clear());
  await finish(report, flags, { scope: `${counted(report.images, 'image')} checked` });
}
