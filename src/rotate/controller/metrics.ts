import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { WAITS } from './plan.js';

export interface Gauges {
  pending: Map<string, number>;
  queueDepth: number;
  failing: number;
}

const SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

/** Reloader's metrics under its names and labels, and Lockstep's own. */
export class Metrics {
  readonly reloads: Counter;
  readonly reloadsByNamespace?: Counter;
  readonly reconciles: Counter;
  readonly reconcileSeconds: Histogram;
  readonly actions: Counter;
  readonly actionSeconds: Histogram;
  readonly skipped: Counter;
  readonly errors: Counter;
  readonly retries: Counter;
  readonly eventsReceived: Counter;
  readonly eventsProcessed: Counter;
  readonly scanned: Counter;
  readonly matched: Counter;
  readonly queueAdds: Counter;
  readonly queueSeconds: Histogram;
  readonly warnings: Counter;

  constructor(registry: Registry, countByNamespace: boolean, gauges: () => Gauges | undefined) {
    const registers = [registry];
    const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
      new Counter({ name, help, labelNames, registers });
    const gauge = (name: string, help: string, fill: (own: Gauge) => void, ...labelNames: string[]): void => {
      const own: Gauge = new Gauge({ name, help, labelNames, registers, collect: () => fill(own) });
    };
    const histogram = (name: string, help: string, ...labelNames: string[]): Histogram =>
      new Histogram({ name, help, labelNames, buckets: SECONDS, registers });

    this.reloads = counter('reloader_reload_executed_total', 'Restarts begun.', 'success');
    for (const success of ['true', 'false']) this.reloads.inc({ success }, 0);
    this.reloadsByNamespace = countByNamespace
      ? counter('reloader_reload_executed_total_by_namespace', 'Restarts begun.', 'success', 'namespace')
      : undefined;
    this.reconciles = counter('reloader_reconcile_total', 'Passes over a namespace.', 'result');
    this.reconcileSeconds = histogram('reloader_reconcile_duration_seconds', 'Time of a pass.', 'result');
    this.actions = counter('reloader_action_total', 'Restarts begun.', 'workload_kind', 'result');
    this.actionSeconds = histogram('reloader_action_latency_seconds', 'Time to begin a restart.', 'workload_kind');
    this.skipped = counter('reloader_skipped_total', 'Events and restarts that needed no action.', 'reason');
    this.errors = counter('reloader_errors_total', 'Failures.', 'type');
    this.retries = counter('reloader_retries_total', 'Passes that are tried again.');
    const event = ['event_type', 'resource_type'];
    this.eventsReceived = counter('reloader_events_received_total', 'Watch events of sources.', ...event);
    this.eventsProcessed = counter('reloader_events_processed_total', 'Changes recorded.', ...event, 'result');
    this.scanned = counter('reloader_workloads_scanned_total', 'Workloads looked at for a change.', 'kind');
    this.matched = counter('reloader_workloads_matched_total', 'Workloads that a change concerned.', 'kind');
    this.queueAdds = counter('reloader_workqueue_adds_total', 'Namespaces queued.');
    gauge('reloader_workqueue_depth', 'Namespaces in the queue.', (own) => own.set(gauges()?.queueDepth ?? 0));
    this.queueSeconds = histogram('reloader_workqueue_latency_seconds', 'Time in the queue.');
    gauge('lockstep_namespaces_failing', 'Namespaces whose last pass failed.', (own) =>
      own.set(gauges()?.failing ?? 0),
    );
    const fillStates = (own: Gauge): void => {
      const pending = gauges()?.pending;
      for (const state of [...WAITS, 'restarting', 'halted']) own.set({ state }, pending?.get(state) ?? 0);
    };
    gauge('lockstep_restarts_pending', 'Restarts that are owed or unfinished.', fillStates, 'state');
    this.warnings = counter('lockstep_warnings_total', 'Warnings reported.', 'code');
  }
}
