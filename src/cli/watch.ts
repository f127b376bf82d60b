import { constants } from 'node:os';
import { resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { InputError } from '../system/errors.js';
import { ownView, Watcher } from '../watch/watcher.js';
import { reloaderFrom, type ReloadFlags, withReloadFlags } from './watch-reload.js';
import { runSidecar, settingsFrom, type SharedFlags, untilStopped, withSharedFlags } from './watch-shared.js';

type Flags = SharedFlags & ReloadFlags;

export function define(command: Command): void {
  withReloadFlags(withSharedFlags(command))
    .usage(
      '--files <paths> [options] (--process-name <name> | --pid-file <file> | --webhook-url <url> | -- command...)',
    )
    .argument('[command...]', 'run this command, and restart it')
    .option('--signal <name>', 'send this signal, such as HUP, in place of a restart', signalNamed)
    .action(run);
}

async function run(command: string[], flags: Flags): Promise<void> {
  const sidecar = Boolean(flags.processName || flags.pidFile);
  refuseMixtures(command, flags, sidecar);
  const files = [...(flags.files ?? []), ...(flags.volumeDir ?? [])].map((file) => resolve(file));
  const settings = settingsFrom(flags, files);
  if (sidecar) return runSidecar(flags, settings, Boolean(flags.namespace ?? flags.kubeconfig ?? process.env.POD_NAME));

  const reload = await reloaderFrom(flags, settings.log);
  if (command.length > 0) {
    const { Wrapper } = await import('../watch/wrapper.js');
    process.exit(await new Wrapper({ ...settings, command, reload }).run());
  }
  await untilStopped(async (stop) => {
    const watcher = new Watcher(ownView(files), settings);
    settings.onReady();
    settings.log.info('watching', { files: files.join() });
    while (await watcher.next(stop)) await reload?.(stop);
  });
}

function refuseMixtures(command: string[], { webhookUrl, signal }: Flags, sidecar: boolean): void {
  if (command[0] === '') throw new InputError('the command is empty');
  if (sidecar && command.length > 0) throw new InputError('give a command, or --process-name or --pid-file, not both');
  if (webhookUrl && (sidecar || signal)) {
    throw new InputError('--webhook-url takes the place of --signal, --process-name and --pid-file');
  }
  if (!sidecar && !webhookUrl && command.length === 0) {
    throw new InputError('say what to do on a change: --process-name, --pid-file, --webhook-url or -- COMMAND');
  }
}

function signalNamed(value: string): NodeJS.Signals {
  const wanted = `SIG${value.toUpperCase().replace(/^SIG/, '')}`;
  const [name] =
    Object.entries(constants.signals).find(([own, number]) => own === wanted || `${number}` === value) ?? [];
  if (!name) throw new InvalidArgumentError('A signal looks like HUP, SIGUSR1 or 1.');
  return name as NodeJS.Signals;
}
