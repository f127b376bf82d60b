import { type Command, InvalidArgumentError } from 'commander';
import type { JobFactory } from '../controller/job.js';
import type { Settings } from '../rotate/controller/settings.js';
import { parseWindows, type Window } from '../rotate/controller/window.js';
import { InputError } from '../system/errors.js';
import { period, positiveNumber, timed } from './controller-options.js';
import { type ReloaderFlags, reloaderSettings, withReloaderFlags } from './controller-reloader.js';
import { type WaveFlags, waveSettings, withWaveFlags } from './controller-wave.js';
import { wholeNumber } from './options.js';

export interface RotationFlags extends ReloaderFlags, WaveFlags {
  quietPeriod: number;
  maxWait: number;
  maxRestarts: number;
  restartTimeout: number;
  restartWindow?: Window[];
}

export function withRotationFlags(command: Command): Command {
  command
    .optionsGroup('Restarts:')
    .addOption(timed('--quiet-period', 'how long a value must stay unchanged before a restart', '3s'))
    .addOption(timed('--max-wait', 'how long further changes may put off a restart', '30s'))
    .addOption(timed('--restart-timeout', 'when an unfinished restart counts as halted', '10m', period))
    .option('--max-restarts <count>', 'restarts in progress at a time, in the whole cluster', count, 10)
    .option(
      '--restart-window <times>',
      'when restarts may begin, such as "Mon-Fri 02:00-03:00 Europe/Berlin"',
      windows,
    );
  return withWaveFlags(withReloaderFlags(command));
}

export async function loadRotationJob(flags: RotationFlags): Promise<JobFactory> {
  const settings = rotationSettings(flags, process.env);
  const { RotationJob } = await import('../rotate/controller/job.js');
  return (context) => new RotationJob(context, settings);
}

function rotationSettings(flags: RotationFlags, env: NodeJS.ProcessEnv): Settings {
  const { quietPeriod, maxRestarts, restartTimeout, restartWindow } = flags;
  if (flags.resourcesToIgnore?.includes('secrets') && flags.resourcesToIgnore.includes('configmaps')) {
    throw new InputError('--resources-to-ignore takes configmaps or secrets, not both');
  }
  return {
    quietPeriod,
    maxWait: Math.max(flags.maxWait, quietPeriod),
    maxRestarts,
    restartTimeout,
    windows: restartWindow,
    ...reloaderSettings(flags, env),
    ...waveSettings(flags),
  };
}

function count(value: string): number {
  return positiveNumber(String(wholeNumber(value)));
}

function windows(value: string): Window[] {
  const parsed = parseWindows(value);
  if ('fault' in parsed) throw new InvalidArgumentError(`${parsed.fault}.`);
  return parsed;
}
