import { InvalidArgumentError } from 'commander';
import type { JobFactory } from '../controller/job.js';
import { connect } from '../kube/client.js';
import { createLog, LOG_LEVELS, type LogLevel } from '../system/log.js';
import type { ClusterFlags } from './options.js';
import { type StatusFlags, statusOptionsFrom } from './status-flags.js';

export interface ControllerFlags extends ClusterFlags, StatusFlags {
  listen?: { host?: string; port: number };
  hidesMetrics?: boolean;
  leaderElection: boolean;
  leaderElectionId: string;
  leaderElectionNamespace?: string;
  leaseDuration: number;
  interval: number;
  dryRun?: boolean;
  logLevel: LogLevel;
  logFormat: 'json' | 'text';
}

const LINGER_FOR = 2000;

/** Until a signal, or `done`. */
export async function runController(
  flags: ControllerFlags,
  loadJobs: () => Promise<Record<string, JobFactory>>,
  done?: AbortSignal,
): Promise<void> {
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort());
  done?.addEventListener('abort', () => stop.abort());
  const status = statusOptionsFrom(flags);
  const jobs = await loadJobs();
  const { Controller } = await import('../controller/controller.js');
  const client = await connect(flags);
  const namespace = process.env.POD_NAMESPACE || client.namespace;
  const { listen, hidesMetrics, interval, dryRun = false } = flags;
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
      hidesMetrics,
      interval,
      dryRun,
      ...status,
      lease: elects ? lease : undefined,
    };
    await new Controller(options).run(stop.signal);
  } finally {
    client.close();
    // A request to a registry that hangs must not keep a stopped controller alive.
    setTimeout(() => process.exit(), LINGER_FOR).unref();
  }
}

/** Reloader's names are taken too. */
export function logLevel(value: string): LogLevel {
  const others: Record<string, string> = { trace: 'debug', warning: 'warn', fatal: 'error', panic: 'error' };
  const name = value.toLowerCase();
  const level = LOG_LEVELS.find((candidate) => candidate === name || candidate === others[name]);
  if (!level) throw new InvalidArgumentError(`It must be one of ${LOG_LEVELS.join(', ')}.`);
  return level;
}

export function logFormat(value: string): ControllerFlags['logFormat'] {
  const format = value.toLowerCase() || 'text';
  if (format !== 'json' && format !== 'text') throw new InvalidArgumentError('It must be json or text.');
  return format;
}
