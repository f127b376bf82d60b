import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { InputError } from '../system/errors.js';
import { runSidecar, settingsFrom, type SharedFlags, withSharedFlags } from './watch-shared.js';

// The original inherits these from Kubernetes' logging. They are accepted so that a manifest runs unchanged.
const LOGGING_FLAGS = [
  '-v, --v <level>',
  ...['vmodule', 'log-flush-frequency', 'stderrthreshold', 'log-dir', 'log-file'].map((name) => `--${name} <value>`),
  ...['logtostderr', 'alsologtostderr', 'skip-headers'].map((name) => `--${name} [value]`),
  '--logging-format <format>',
];

export function define(command: Command): void {
  for (const flags of LOGGING_FLAGS) command.addOption(new Option(flags).hideHelp());
  withSharedFlags(command).action(async (flags: SharedFlags & { loggingFormat?: string }) => {
    if (!flags.processName && !flags.pidFile)
      throw new InputError('name the process with --process-name or --pid-file');
    // The original reads a relative path from the target's root.
    const files = (flags.files ?? []).map((file) => resolve('/', file));
    const logFormat = flags.loggingFormat === 'json' ? 'json' : flags.logFormat;
    await runSidecar(flags, settingsFrom({ ...flags, logFormat }, files), true);
  });
}
