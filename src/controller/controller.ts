import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { Gauge, Registry } from 'prom-client';
import type { KubeClient } from '../kube/client.js';
import { Election } from '../kube/leader.js';
import { InputError, messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { pause } from '../system/pause.js';
import { VERSION } from '../system/version.js';
import type { Job, JobFactory } from './job.js';
import { PauseSwitch } from './pause-switch.js';
import { type Reply, serveRoutes } from './server.js';
import { TermClient } from './term-client.js';

export interface ControllerOptions {
  client: KubeClient;
  log: Log;
  jobs: Record<string, JobFactory>;
  namespace: string;
  listen: { host?: string; port: number };
  /** Without it, the controller leads at once. */
  lease?: { namespace: string; name: string; seconds: number };
  interval: number;
  dryRun: boolean;
}

const RUN_AGAIN_AFTER = 5000;

/** Runs the jobs while it is the leader, and serves health and metrics all the time. */
export class Controller {
  private readonly metrics = new Registry();
  private readonly pauseSwitch: PauseSwitch;
  private readonly jobs: Map<string, Job>;
  private readonly failures = new Map<string, string>();
  private readonly election?: Election;
  private leading = false;

  constructor(private readonly options: ControllerOptions) {
    const { client, log, namespace, lease, interval, dryRun } = options;
    this.pauseSwitch = new PauseSwitch(client, namespace, log);
    const context = { log, metrics: this.metrics, namespace, interval, dryRun, isPaused: () => this.pauseSwitch.on };
    this.jobs = new Map(Object.entries(options.jobs).map(([name, create]) => [name, create(context)]));
    this.election =
      lease &&
      new Election(client, {
        ...lease,
        leaseSeconds: lease.seconds,
        identity: `${process.env.POD_NAME ?? hostname()}_${randomBytes(4).toString('hex')}`,
        lead: (signal) => this.lead(signal),
        onError: (error) => log.error('cannot use the Lease', { error: messageOf(error) }),
      });
    this.gauge('lockstep_leader', 'Whether this replica runs the jobs.', () => Number(this.leading));
    this.gauge('lockstep_paused', 'Whether the pause switch stops all writes.', () => Number(this.pauseSwitch.on));
    this.gauge('process_resident_memory_bytes', 'Resident memory size in bytes.', () => process.memoryUsage.rss());
  }

  /** @throws InputError for what no further try can mend */
  async run(stop: AbortSignal): Promise<void> {
    const { log, listen, namespace, dryRun } = this.options;
    const alive = (): Reply => ({ body: 'ok\n' });
    const listener = await serveRoutes(listen, {
      '/healthz': alive,
      '/live': alive,
      '/readyz': () => this.readiness(),
      '/metrics': async () => ({ type: this.metrics.contentType, body: await this.metrics.metrics() }),
    });
    log.info('started', { version: VERSION, listen: listener.address, namespace, jobs: [...this.jobs.keys()], dryRun });
    const watching = new AbortController();
    const watched = this.pauseSwitch.run(watching.signal);
    try {
      await (this.election ? this.election.run(stop) : this.lead(stop));
      log.info('stopped');
    } finally {
      watching.abort();
      listener.close();
      await watched;
    }
  }

  private async lead(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const term = new AbortController();
    const end = (): void => term.abort();
    signal.addEventListener('abort', end);
    setMaxListeners(0, term.signal);
    const client = new TermClient(this.options.client, term.signal);
    this.leading = true;
    this.options.log.info('leading');
    const runs = [...this.jobs].map(([name, job]) => this.keepRunning(name, job, client, term.signal).finally(end));
    const results = await Promise.allSettled(runs);
    signal.removeEventListener('abort', end);
    this.leading = false;
    this.options.log.info('no longer leading');
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  private async keepRunning(name: string, job: Job, client: KubeClient, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        this.failures.delete(name);
        await job.run(client, signal);
      } catch (error) {
        if (error instanceof InputError) throw error;
        if (signal.aborted) return;
        this.failures.set(name, messageOf(error));
        this.options.log.error('a job failed, and will run again', { job: name, error: messageOf(error) });
      }
      await pause(RUN_AGAIN_AFTER, signal);
    }
  }

  private readiness(): Reply {
    const reasons = this.leading
      ? [...this.jobs].flatMap(([name, job]) => {
          const reason = this.failures.get(name) ?? job.whyNotReady();
          return reason ? [`${name}: ${reason}`] : [];
        })
      : this.standbyReasons();
    if (!this.pauseSwitch.known) reasons.push('the pause switch cannot be watched');
    if (reasons.length > 0) return { status: 503, body: `${reasons.join('\n')}\n` };
    return { body: this.leading ? 'ok\n' : 'ok: standing by\n' };
  }

  private standbyReasons(): string[] {
    if (!this.election?.reachable) return ['the Lease has not been read'];
    return this.election.holder ? [] : ['no replica leads yet'];
  }

  private gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: [this.metrics], collect: () => gauge.set(read()) });
  }
}
