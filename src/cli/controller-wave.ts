import { type Command, Option } from 'commander';
import type { Settings } from '../rotate/controller/settings.js';
import { period, positiveNumber, trueOrFalse } from './controller-options.js';

export interface WaveFlags {
  updateRate?: number;
  updateBurst?: number;
}

const LOGGING = ['devel', 'encoder', 'log-level', 'stacktrace-level', 'time-encoding'];

export function withWaveFlags(command: Command): Command {
  for (const name of LOGGING) command.addOption(new Option(`--zap-${name} [value]`).hideHelp());
  return command
    .optionsGroup("Wave's flags:")
    .option('--update-rate <number>', 'restarts that may begin in a second (default: no limit)', positiveNumber)
    .option('--update-burst <number>', 'restarts that may begin at once under that rate (default: 100)', positiveNumber)
    .option('--sync-period <duration>', 'the same as --interval', period)
    .on('option:sync-period', (value: string) => command.setOptionValue('interval', period(value)))
    .option('--enable-webhooks [boolean]', 'no effect: a new workload is never restarted', trueOrFalse);
}

export function waveSettings({ updateRate, updateBurst }: WaveFlags): Pick<Settings, 'rate'> {
  if (updateRate === undefined && updateBurst === undefined) return {};
  return { rate: { perSecond: updateRate ?? 1, burst: Math.max(1, updateBurst ?? 100) } };
}
