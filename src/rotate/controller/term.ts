import { once, setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { JobStatus } from '../../findings/status.js';
import { remember } from '../../system/collections.js';
import { messageOf } from '../../system/errors.js';
import { KEY_SECRET } from '../record/key.js';
import { pendingId } from '../record/pending.js';
import { NewerRecordError } from '../record/shards.js';
import { Budget } from './budget.js';
import type { Context } from './context.js';
import { JobRuns } from './job-runs.js';
import type { Gauges } from './metrics.js';
import { Overview } from './overview.js';
import { WorkQueue } from './queue.js';
import { type Notice, Reporter } from './reporter.js';
import { resourceOf } from './sources.js';
import { ClusterView, type ViewListener } from './view.js';
import { Webhooks } from './webhooks.js';
import { NamespaceWorker } from './worker.js';

const PASSES_AT_ONCE = 16;

/** The job during one term as the leader. An event only queues its namespace. */
export class Term {
  private readonly context: Context;
  private readonly queue: WorkQueue;
  private readonly workers = new Map<string, NamespaceWorker>();
  /** The namespaces whose last pass failed, and why. */
  private readonly failing = new Map<string, string>();
  private readonly ending = new AbortController();
  private fatal?: NewerRecordError;
  private started = false;

  constructor(
    given: Pick<Context, 'client' | 'host' | 'settings' | 'metrics' | 'record'>,
    private readonly stop: AbortSignal,
  ) {
    const { client, host, settings, metrics, record } = given;
    const { signal } = this.ending;
    setMaxListeners(0, signal);
    const webhooks = new Webhooks(signal);
    this.queue = new WorkQueue({
      concurrency: PASSES_AT_ONCE,
      work: (namespace, waited) => this.pass(namespace, waited),
      onError: (namespace, error) => this.failed(namespace, error),
      onAdd: () => metrics.queueAdds.inc(),
    });
    this.context = {
      ...given,
      signal,
      webhooks,
      view: new ClusterView(client, record.key, settings, this.listener()),
      budget: new Budget(settings, (namespace) => this.queue.add(namespace)),
      jobRuns: new JobRuns(client, host.namespace),
      overview: new Overview(host),
      reporter: new Reporter(client, host, settings, { metrics, webhooks, signal }),
    };
  }

  async run(): Promise<void> {
    const { view, host, signal, webhooks } = this.context;
    const end = (): void => this.ending.abort();
    const ended = once(signal, 'abort');
    this.stop.addEventListener('abort', end);
    if (this.stop.aborted) end();
    const watching = view.run(signal);
    const timer = setInterval(() => this.queueAll(), host.interval);
    try {
      await Promise.race([view.whenSynced(), ended]);
      if (!signal.aborted) await this.start();
      await ended;
      if (this.fatal) throw this.fatal;
    } finally {
      end();
      this.stop.removeEventListener('abort', end);
      clearInterval(timer);
      await Promise.all([this.queue.stop(), watching, webhooks.close()]);
    }
  }

  whyNotReady(): string | undefined {
    const { view, record } = this.context;
    return view.whyBehind() ?? record.fault ?? (this.started ? undefined : 'comparing the cluster with the record');
  }

  status(): JobStatus {
    return this.context.overview.status();
  }

  gauges(): Gauges {
    const pending = new Map<string, number>();
    for (const { states } of this.workers.values()) {
      for (const [state, count] of states) pending.set(state, count + (pending.get(state) ?? 0));
    }
    return { pending, queueDepth: this.queue.depth, failing: this.failing.size };
  }

  /** Every namespace is compared with the record before anything is written, so that one save holds it all. */
  private async start(): Promise<void> {
    const { record, host, jobRuns, reporter, overview } = this.context;
    const target = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: host.namespace, name: KEY_SECRET } };
    const losses = record.losses().map((loss): Notice => {
      const message = `${loss}; today's values are taken as the start, and \`lockstep stale -A\` finds what was missed`;
      return { target, code: 'record-lost', message };
    });
    for (const loss of losses) reporter.tell(loss);
    overview.begin(this.namespaces(), losses);
    if (!host.dryRun) await jobRuns.load();
    await pLimit(PASSES_AT_ONCE).map(this.namespaces(), async (namespace) => {
      const worker = this.workerFor(namespace);
      await worker.observe().catch((error: unknown) => this.failed(namespace, error));
      worker.reserve();
    });
    await record.save().catch((error: unknown) => this.failed(host.namespace, error));
    this.started = true;
    host.log.info('synced', { namespaces: this.workers.size });
    this.queueAll();
    this.queue.start();
  }

  /** With `--namespaces`, what the record holds of others is left as it is. */
  private namespaces(): string[] {
    const { view, record, jobRuns, settings } = this.context;
    const recorded = [...record.histories.namespaces(), ...record.pending.namespaces(), ...jobRuns.namespaces()];
    return settings.scope.namespaces ?? [...new Set([...view.namespaces(), ...recorded, ...this.failing.keys()])];
  }

  private queueAll(): void {
    for (const namespace of this.namespaces()) this.queue.add(namespace);
  }

  private workerFor(namespace: string): NamespaceWorker {
    return remember(this.workers, namespace, () => new NamespaceWorker(this.context, namespace));
  }

  private async pass(namespace: string, waited: number): Promise<number | undefined> {
    const { metrics } = this.context;
    const worker = this.workerFor(namespace);
    const timer = metrics.reconcileSeconds.startTimer();
    metrics.queueSeconds.observe(waited / 1000);
    let result = 'error';
    try {
      const next = await worker.pass();
      if (worker.idle) this.workers.delete(namespace);
      this.failing.delete(namespace);
      result = 'success';
      return next;
    } finally {
      timer({ result });
      metrics.reconciles.inc({ result });
    }
  }

  private failed(namespace: string, error: unknown): void {
    const { metrics, host, signal } = this.context;
    if (signal.aborted) return;
    if (error instanceof NewerRecordError) {
      this.fatal = error;
      return this.ending.abort();
    }
    metrics.errors.inc({ type: 'handler_error' });
    metrics.retries.inc();
    if (this.failing.get(namespace) === messageOf(error)) return;
    this.failing.set(namespace, messageOf(error));
    host.log.error('a pass failed, and will be tried again', { namespace, error: messageOf(error) });
  }

  private listener(): ViewListener {
    return {
      onSource: (address, event, changed) => {
        const { metrics } = this.context;
        this.queue.add(address.namespace);
        if (!this.started) return;
        metrics.eventsReceived.inc({ event_type: event, resource_type: resourceOf(address)?.plural ?? 'csi' });
        if (!changed) metrics.skipped.inc({ reason: 'no_data_change' });
        for (const [namespace, { foreign }] of this.workers)
          if (foreign.has(address.namespace)) this.queue.add(namespace);
      },
      onWorkload: (object, onlyStatus) => {
        if (!onlyStatus || this.context.record.pending.get(pendingId(object)))
          this.queue.add(object.metadata.namespace ?? '');
      },
      onNamespace: (name) => this.queue.add(name),
      onError: ({ plural }, error) => {
        this.context.metrics.errors.inc({ type: 'watch' });
        this.context.host.log.error('a watch failed, and will be tried again', {
          resource: plural,
          error: messageOf(error),
        });
      },
    };
  }
}
