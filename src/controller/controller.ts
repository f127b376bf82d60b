import { randomBytes } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { Gauge, Registry } from 'prom-client';
import type { Status } from '../findings/status.js';
import type { KubeClient } from '../kube/client.js';
import { Election } from '../kube/leader.js';
import { InputError, messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { pause } from '../system/pause.js';
import { VERSION } from '../system/version.js';
import type { Job, JobContext, JobFactory } from './job.js';
import { Notifier, type NotifyOptions } from './notify/notifier.js';
import { PauseSwitch } from './pause-switch.js';
import { type Listener, type Reply, serveRoutes } from './server.js';
import { type PageOptions, serveStatus } from './status/server.js';
import { TermClient } from './term-client.js';

export interface ControllerOptions {
  client: KubeClient;
  log: Log;
  jobs: Record<string, JobFactory>;
  namespace: string;
  /** For health and metrics. */
  listen?: { host?: string; port: number };
  /** They are served elsewhere, or not at all. */
  hidesMetrics?: boolean;
  instance: string;
  /** Without it, the controller leads at once. */
  lease?: { namespace: string; seconds: number };
  interval: number;
  dryRun: boolean;
  /** Unless it is `required`, the controller goes on without the page if its port is taken. */
  page?: PageOptions & { required: boolean };
  notify: NotifyOptions;
}

/** The part of a job that needs the Lease, or the part that does not. */
interface Task {
  job: string;
  work: (client: KubeClient, signal: AbortSignal) => Promise<void>;
  whyNotReady: () => string | undefined;
  failure?: string;
}

const RUN_AGAIN_AFTER = 5000;

/** Runs the jobs, and serves health and metrics. */
export class Controller {
  private readonly metrics = new Registry();
  private readonly jobs: Job[] = [];
  private readonly notifier: Notifier;
  private readonly pod = process.env.POD_NAME ?? hostname();
  private readonly pauseSwitch: PauseSwitch;
  private readonly asLeader: Task[] = [];
  private readonly always: Task[] = [];
  private readonly election?: Election;
  private leading = false;

  constructor(private readonly options: ControllerOptions) {
    const { client, log, namespace, instance, lease, interval, dryRun } = options;
    this.pauseSwitch = new PauseSwitch(client, namespace, log);
    this.notifier = new Notifier(client, { ...options, metrics: this.metrics }, options.notify);
    const asking = {
      isPaused: () => this.pauseSwitch.on,
      seesPauseSwitch: () => this.pauseSwitch.known,
      leader: () => this.leader(),
    };
    for (const [name, create] of Object.entries(options.jobs)) {
      const findings = this.notifier.reporterFor(name);
      const job = create({ log, metrics: this.metrics, namespace, instance, interval, dryRun, findings, ...asking });
      this.jobs.push(job);
      if (job.run) this.asLeader.push({ job: name, work: job.run.bind(job), whyNotReady: () => job.whyNotReady?.() });
      if (job.serve)
        this.always.push({ job: name, work: job.serve.bind(job), whyNotReady: () => job.whyNotServing?.() });
    }
    if (this.asLeader.length > 0) {
      this.election =
        lease &&
        new Election(client, {
          namespace: lease.namespace,
          name: instance,
          leaseSeconds: lease.seconds,
          identity: `${this.pod}_${randomBytes(4).toString('hex')}`,
          lead: (signal) => this.lead(signal),
          onError: (error) => log.error('cannot use the Lease', { error: messageOf(error) }),
        });
      this.gauge('lockstep_leader', 'Whether this replica runs the jobs.', () => Number(this.leading));
      this.gauge('lockstep_paused', 'Whether the pause switch stops all writes.', () => Number(this.pauseSwitch.on));
    }
    this.gauge('process_resident_memory_bytes', 'Resident memory size in bytes.', () => process.memoryUsage.rss());
  }

  /** @throws InputError for what no further try can mend */
  async run(stop: AbortSignal): Promise<void> {
    const { client, log, listen, namespace, dryRun, jobs } = this.options;
    const alive = (): Reply => ({ body: 'ok\n' });
    const metrics = async (): Promise<Reply> => ({
      type: this.metrics.contentType,
      body: await this.metrics.metrics(),
    });
    const routes = {
      '/healthz': alive,
      '/live': alive,
      '/readyz': () => this.readiness(),
      ...(!this.options.hidesMetrics && { '/metrics': metrics }),
    };
    const listener = listen && (await serveRoutes(listen, routes));
    log.info('started', { version: VERSION, listen: listener?.address, namespace, jobs: Object.keys(jobs), dryRun });
    const leadership = (signal: AbortSignal): Promise<void>[] =>
      this.asLeader.length > 0 ? [this.pauseSwitch.run(signal), this.election?.run(signal) ?? this.lead(signal)] : [];
    let page: Listener | undefined;
    try {
      page = await this.servePage();
      await together(stop, (signal) => [
        ...leadership(signal),
        ...this.always.map((task) => this.keepRunning(task, client, signal)),
      ]);
      log.info('stopped');
    } finally {
      listener?.close();
      page?.close();
    }
  }

  private async lead(signal: AbortSignal): Promise<void> {
    const { client, log } = this.options;
    this.leading = true;
    log.info('leading');
    try {
      await together(signal, (term) => {
        const fenced = new TermClient(client, term);
        return [this.notifier.run(fenced, term), ...this.asLeader.map((task) => this.keepRunning(task, fenced, term))];
      });
    } finally {
      this.leading = false;
      this.notifier.forget();
      log.info('no longer leading');
    }
  }

  private async keepRunning(task: Task, client: KubeClient, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        task.failure = undefined;
        await task.work(client, signal);
      } catch (error) {
        if (error instanceof InputError) throw error;
        if (signal.aborted) return;
        task.failure = messageOf(error);
        this.options.log.error('a job failed, and will run again', { job: task.job, error: task.failure });
      }
      await pause(RUN_AGAIN_AFTER, signal);
    }
  }

  private leader(): ReturnType<JobContext['leader']> {
    const holder = this.election?.holder?.replace(/_[^_]*$/, '');
    return { isSelf: this.leading, pod: this.leading ? this.pod : holder };
  }

  private async servePage(): Promise<Listener | undefined> {
    const { page, log } = this.options;
    try {
      const listener = page && (await serveStatus(page, () => this.status()));
      if (listener) log.info('serving the status page', { listen: listener.address });
      return listener;
    } catch (error) {
      if (page?.required) throw error;
      log.warn('going on without the status page', { error: messageOf(error) });
      return undefined;
    }
  }

  private status(): Status {
    const { namespace, jobs, dryRun, interval } = this.options;
    const parts = this.jobs.flatMap((job) => job.status?.() ?? []);
    const elects = this.asLeader.length > 0;
    return {
      version: 1,
      time: new Date().toISOString(),
      controller: {
        version: VERSION,
        pod: this.pod,
        namespace,
        jobs: Object.keys(jobs),
        role: this.leading ? 'leader' : elects ? 'standby' : 'server',
        leader: this.leader().pod,
        paused: elects && this.pauseSwitch.on,
        dryRun,
        intervalSeconds: interval / 1000,
        notReady: this.whyNotReady(),
        undelivered: this.notifier.problems(),
      },
      applications: parts.flatMap(({ applications = [] }) => applications),
      rotations: parts.flatMap(({ rotations = [] }) => rotations),
      splits: parts.flatMap(({ splits = [] }) => splits),
      findings: this.notifier.book.entries().map(({ finding }) => finding),
    };
  }

  private whyNotReady(): string[] {
    const standsBy = this.asLeader.length > 0 && !this.leading;
    const reasons = [...this.always, ...(this.leading ? this.asLeader : [])].flatMap(
      ({ job, failure, whyNotReady }) => {
        const reason = failure ?? whyNotReady();
        return reason ? [`${job}: ${reason}`] : [];
      },
    );
    if (standsBy && !this.election?.reachable) reasons.push('the Lease cannot be read');
    else if (standsBy && !this.election?.holder) reasons.push('no replica leads yet');
    if (this.asLeader.length > 0 && !this.pauseSwitch.known) reasons.push('the pause switch cannot be watched');
    return reasons;
  }

  private readiness(): Reply {
    const reasons = this.whyNotReady();
    if (reasons.length > 0) return { status: 503, body: `${reasons.join('\n')}\n` };
    return { body: this.asLeader.length > 0 && !this.leading ? 'ok: standing by\n' : 'ok\n' };
  }

  private gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: [this.metrics], collect: () => gauge.set(read()) });
  }
}

/** When one part ends or `stop` fires, all are told to end. It waits for that, and then throws the first failure. */
async function together(stop: AbortSignal, start: (signal: AbortSignal) => Promise<void>[]): Promise<void> {
  if (stop.aborted) return;
  const ending = new AbortController();
  const end = (): void => ending.abort();
  setMaxListeners(0, ending.signal);
  stop.addEventListener('abort', end);
  const results = await Promise.allSettled(start(ending.signal).map((part) => part.finally(end)));
  stop.removeEventListener('abort', end);
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
