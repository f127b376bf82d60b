import { type Command, InvalidArgumentError, Option } from 'commander';
import type { JobFactory } from '../controller/job.js';
import { InputError } from '../system/errors.js';
import { LOG_LEVELS } from '../system/log.js';
import { listed } from '../system/words.js';
import { type AdmissionFlags, loadAdmissionJob, withAdmissionFlags } from './admission-flags.js';
import { withApplicationFlags } from './application-flags.js';
import { address, period, setting, timed, trueOrFalse } from './controller-options.js';
import { loadRotationJob, type RotationFlags, withRotationFlags } from './controller-rotation.js';
import { type ControllerFlags, logFormat, logLevel, runController } from './controller-run.js';
import { commaList, withClusterFlags } from './options.js';
import { withRegistryFlags } from './registry-flags.js';
import { withStatusFlags } from './status-flags.js';
import { loadUpdateJob, type UpdateJobFlags, withUpdateJobFlags } from './updater-flags.js';

interface Flags extends ControllerFlags, RotationFlags, AdmissionFlags, UpdateJobFlags {
  jobs?: string[];
}

interface JobEntry {
  addFlags: (command: Command) => void;
  /** Checks the job's flags, and loads its code. */
  load: (flags: Flags) => Promise<JobFactory>;
}

const JOBS: Record<string, JobEntry> = {
  rotate: { addFlags: withRotationFlags, load: loadRotationJob },
  admission: { addFlags: withAdmissionFlags, load: loadAdmissionJob },
  update: { addFlags: withUpdateJobFlags, load: loadUpdateJob },
};

export function define(command: Command): void {
  withClusterFlags(command)
    .option('--jobs <names>', `the jobs to run, of: ${Object.keys(JOBS).join(', ')} (default: rotate)`, commaList)
    .addOption(
      new Option('--listen <host:port>', 'where to serve health and metrics')
        .argParser(address)
        .default({ port: 9090 }, ':9090'),
    )
    .addOption(
      setting(
        '--interval <duration>',
        'how often to look at everything, even if no event came',
        'IMAGE_UPDATER_INTERVAL',
        period,
        120_000,
      ).default(120_000, '2m'),
    )
    .option('--dry-run', 'only observe and report; write nothing to the cluster')
    .option('--leader-election [boolean]', 'work only while holding the Lease', trueOrFalse, true)
    .option(
      '--leader-election-id <name>',
      "the name of the Lease, and the start of the record's",
      objectName,
      'lockstep',
    )
    .option('--leader-election-namespace <name>', "the Lease's namespace (default: the controller's own)")
    .addOption(timed('--lease-duration', 'how long a standby waits for a silent leader', '15s', period))
    .addOption(setting('--log-level <level>', LOG_LEVELS.join(', '), 'IMAGE_UPDATER_LOGLEVEL', logLevel, 'info'))
    .addOption(setting('--log-format <format>', 'json or text', 'IMAGE_UPDATER_LOGFORMAT', logFormat, 'json'));
  for (const { addFlags } of Object.values(JOBS)) addFlags(command);
  withStatusFlags(command);
  withApplicationFlags(command.optionsGroup('Argo CD and rendering:'));
  withRegistryFlags(command.optionsGroup('Registries and signatures:'));
  command.action((flags: Flags) => runController(flags, () => chosenJobs(flags)));
}

async function chosenJobs(flags: Flags): Promise<Record<string, JobFactory>> {
  const jobs: Record<string, JobFactory> = {};
  for (const name of flags.jobs?.length === 0 ? [''] : (flags.jobs ?? ['rotate'])) {
    const load = Object.hasOwn(JOBS, name) ? JOBS[name]?.load : undefined;
    if (!load) {
      throw new InputError(
        `--jobs: this version has no job ${JSON.stringify(name)}; it has ${listed(Object.keys(JOBS))}`,
      );
    }
    jobs[name] = await load(flags);
  }
  return jobs;
}

function objectName(value: string): string {
  if (/^(?:[a-z0-9](?:[a-z0-9.-]{0,198}[a-z0-9])?)?$/.test(value)) return value;
  throw new InvalidArgumentError('It takes lower-case letters, digits, dots and hyphens.');
}
