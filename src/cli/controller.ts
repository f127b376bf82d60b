import { type Command, InvalidArgumentError, Option } from 'commander';
import type { JobFactory } from '../controller/job.js';
import { connect } from '../kube/client.js';
import { InputError } from '../system/errors.js';
import { createLog, LOG_LEVELS, type LogLevel } from '../system/log.js';
import { listed } from '../system/words.js';
import { type AdmissionFlags, loadAdmissionJob, withAdmissionFlags } from './admission-flags.js';
import { withApplicationFlags } from './application-flags.js';
import { address, period, timed, trueOrFalse } from './controller-options.js';
import { loadRotationJob, type RotationFlags, withRotationFlags } from './controller-rotation.js';
import { type ClusterFlags, commaList, withClusterFlags } from './options.js';
import { withRegistryFlags } from './registry-flags.js';
import { loadUpdateJob, type UpdateJobFlags, withUpdateJobFlags } from './updater-flags.js';
import { type StatusFlags, statusOptionsFrom, withStatusFlags } from './status-flags.js';

interface Flags extends ClusterFlags, StatusFlags, RotationFlags, AdmissionFlags, UpdateJobFlags {
  jobs?: string[];
  listen: { host?: string; port: number };
  leaderElection: boolean;
  leaderElectionId: string;
  leaderElectionNamespace?: string;
  leaseDuration: number;
  interval: number;
  dryRun?: boolean;
  logLevel: LogLevel;
  logFormat: 'json' | 'text';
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
    .addOption(timed('--interval', 'how often to look at everything, even if no event came', '2m', period))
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
    .option('--log-level <level>', LOG_LEVELS.join(', '), logLevel, 'info')
    .option('--log-format <format>', 'json or text', logFormat, 'json');
  for (const { addFlags } of Object.values(JOBS)) addFlags(command);
  withStatusFlags(command);
  withApplicationFlags(command.optionsGroup('Argo CD and rendering:'));
  withRegistryFlags(command.optionsGroup('Registries and signatures:'));
  command.action(run);
}

async function run(flags: Flags): Promise<void> {
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort());
  const status = statusOptionsFrom(flags);
  const jobs = await chosenJobs(flags);
  const { Controller } = await import('../controller/controller.js');
  const client = await connect(flags);
  const namespace = process.env.POD_NAMESPACE || client.namespace;
  const { listen, interval, dryRun = false } = flags;
  const instance = flags.leaderElectionId || 'lockstep';
  const lease = { namespace: flags.leaderElectionNamespace || namespace, seconds: flags.leaseDuration / 1000 };
  const log = createLog({ level: flags.logLevel, format: flags.logFormat });
  // A dry run must not keep the Lease from a controller that does the work.
  const elects = flags.leaderElection && !dryRun;
  try {
    const options = {
      client,
      log,
      jobs,
      namespace,
      instance,
      listen,
      interval,
      dryRun,
      ...status,
      lease: elects ? lease : undefined,
    };
    await new Controller(options).run(stop.signal);
  } finally {
    client.close();
  }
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

/** Reloader's names are taken too. */
function logLevel(value: string): LogLevel {
  const others: Record<string, string> = { trace: 'debug', warning: 'warn', fatal: 'error', panic: 'error' };
  const name = value.toLowerCase();
  const level = LOG_LEVELS.find((candidate) => candidate === name || candidate === others[name]);
  if (!level) throw new InvalidArgumentError(`It must be one of ${LOG_LEVELS.join(', ')}.`);
  return level;
}

function logFormat(value: string): Flags['logFormat'] {
  const format = value.toLowerCase() || 'text';
  if (format !== 'json' && format !== 'text') throw new InvalidArgumentError('It must be json or text.');
  return format;
}
