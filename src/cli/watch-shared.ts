import { existsSync, writeFileSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { InputError, messageOf } from '../system/errors.js';
import { createLog, LOG_LEVELS, type LogLevel } from '../system/log.js';
import type { Recorder } from '../watch/events.js';
import { keepSmall } from '../watch/footprint.js';
import { MAX_DELAY, whileAlive, within } from '../watch/lifetime.js';
import { DEFAULT_PACE, type WatcherSettings } from '../watch/watcher.js';
import { commaList, duration } from './options.js';

/** The flags that `watch` and `file-watcher-watchdog` have in common. */
export interface SharedFlags {
  files?: string[];
  processName?: string;
  pidFile?: string;
  terminationGracePeriod: number;
  interval: number;
  debounce: number;
  readyFile?: string;
  validate: boolean;
  signal?: NodeJS.Signals;
  namespace?: string;
  kubeconfig?: string;
  logLevel: LogLevel;
  logFormat: 'text' | 'json';
}

export interface Settings extends WatcherSettings {
  files: string[];
  gracePeriod: number;
  signal?: NodeJS.Signals;
  onReady: () => void;
}

const LAST_EVENTS = 2000;

export function withSharedFlags(command: Command): Command {
  const { interval, debounce } = DEFAULT_PACE;
  return command
    .option('--files <paths>', 'the files and folders to watch, as a comma list', commaList)
    .option('--process-name <name>', 'signal the process with this name')
    .option('--pid-file <file>', 'signal the process whose PID is in this file')
    .addOption(delayOption('--termination-grace-period', 'the time between SIGTERM and SIGKILL', 30_000, '30s'))
    .addOption(delayOption('--interval', 'the time between the polls behind the file events', interval, '5s'))
    .addOption(delayOption('--debounce', 'the quiet that ends a burst of writes', debounce, '100ms'))
    .option('--ready-file <file>', 'create this file once a change would be noticed')
    .option('--no-validate', 'act on a change even if a PEM file is invalid')
    .option('--namespace <name>', 'the namespace for Events, in place of POD_NAMESPACE')
    .option('--kubeconfig <file>', "the kubeconfig for Events, in place of the pod's account")
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'))
    .addOption(new Option('--log-format <format>', 'the form of the log').choices(['text', 'json']).default('text'));
}

export function delayOption(flag: string, description: string, usual: number, shown: string): Option {
  return new Option(`${flag} <duration>`, description).default(usual, shown).argParser((value) => {
    if (duration(value) > MAX_DELAY) throw new InvalidArgumentError('The limit is 24d.');
    return duration(value);
  });
}

export function settingsFrom(flags: SharedFlags, files: string[]): Settings {
  const { interval, debounce, validate, signal, readyFile } = flags;
  if (files.length === 0) throw new InputError('name the files to watch with --files');
  if (interval < 1) throw new InputError('--interval must be at least 1ms');
  const log = createLog({ level: flags.logLevel, format: flags.logFormat });
  const onReady = (): void => {
    try {
      if (readyFile) writeFileSync(readyFile, '');
    } catch (error) {
      throw new InputError(`cannot create the ready file: ${messageOf(error)}`);
    }
  };
  const gracePeriod = flags.terminationGracePeriod;
  return { files, interval, debounce, validate, signal, log, onReady, gracePeriod, tidy: keepSmall() };
}

/** Does the work until SIGTERM or SIGINT, which end it with status 0. */
export async function untilStopped(work: (stop: AbortSignal) => Promise<void>): Promise<void> {
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort());
  await whileAlive(() => work(stop.signal));
  // A request that gets no answer must not hold up the pod's end.
  process.exit();
}

export async function runSidecar(flags: SharedFlags, settings: Settings, withEvents: boolean): Promise<void> {
  if (!existsSync('/proc/self/stat')) throw new InputError("--process-name and --pid-file need Linux's /proc");
  const [processName, pidFile] = [flags.processName || undefined, flags.pidFile || undefined];
  if (processName?.includes('/')) throw new InputError("--process-name takes a program's name without its folder");
  const { Sidecar } = await import('../watch/sidecar.js');
  const events = withEvents
    ? new (await import('../watch/events.js')).Events({
        kubeconfig: flags.kubeconfig,
        namespace: flags.namespace || process.env.POD_NAMESPACE || undefined,
        podName: process.env.POD_NAME,
        log: settings.log,
      })
    : undefined;
  const record: Recorder = (...event) => events?.record(...event);
  const onInvalid = (faults: string[]): void => record('Warning', 'BundleInvalid', `Held back: ${faults.join('; ')}`);
  await untilStopped(async (stop) => {
    try {
      await new Sidecar({ ...settings, processName, pidFile, record, onInvalid }, stop).run();
    } catch (error) {
      record('Warning', 'FileChangeWatchdogFailed', messageOf(error));
      throw error;
    } finally {
      await within(LAST_EVENTS, () => events?.idle ?? true);
    }
  });
}
