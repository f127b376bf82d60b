import { Counter, Gauge } from 'prom-client';
import type { FindingsReporter } from '../../findings/status.js';
import type { KubeClient } from '../../kube/client.js';
import { WebhookPoster } from '../../net/webhook-poster.js';
import { messageOf } from '../../system/errors.js';
import { pause } from '../../system/pause.js';
import type { JobContext } from '../job.js';
import { type Entry, FindingBook } from './book.js';
import { FORMATS } from './messages.js';
import { eventOutlet, type Outlet, type Webhook, webhookOutlet } from './outlets.js';
import { ToldRecord } from './record.js';

export interface NotifyOptions {
  webhooks: Webhook[];
  /** The least milliseconds between two messages to one webhook. */
  gap: number;
}

type Host = Pick<JobContext, 'log' | 'metrics' | 'namespace' | 'instance' | 'dryRun'>;

const LOOK_EVERY = 250;
/** Findings come in bursts, so a message waits this long for the rest. */
const GATHER_FOR = 2000;
const LONGEST_BACKOFF = 5 * 60_000;
/** For the record and for Events: new findings wait as long as one namespace's refused Event does. */
const LONGEST_CLUSTER_BACKOFF = 30_000;
const LAST_SAVE_LIMIT = 3000;
const RECORD = 'record';

/** Tells each outlet of each finding once. Every outlet has its own loop, so that a broken one delays no other. */
export class Notifier {
  readonly book = new FindingBook();
  /** The last failure of each outlet, and of the record, while it lasts. */
  private readonly failures = new Map<string, string>();
  private readonly deliveries: Counter;
  private outlets: Outlet[] = [];

  /** `client` outlives a term, for the last save. */
  constructor(
    private readonly client: KubeClient,
    private readonly host: Host,
    private readonly options: NotifyOptions,
  ) {
    const registers = [host.metrics];
    const gauge = (name: string, help: string, labelNames: string[], fill: (own: Gauge) => void): void => {
      const own: Gauge = new Gauge({ name, help, labelNames, registers, collect: () => (own.reset(), fill(own)) });
    };
    gauge('lockstep_findings', 'Findings that hold now.', ['code', 'severity', 'namespace'], (own) => {
      for (const { finding } of this.book.entries())
        own.inc({ code: finding.code, severity: finding.severity, namespace: finding.subject?.namespace ?? '' });
    });
    gauge('lockstep_findings_undelivered', 'Findings that an outlet has not taken yet.', ['outlet'], (own) => {
      for (const outlet of this.outlets) own.set({ outlet: outlet.name }, this.owed(outlet).length);
    });
    const [name, help] = ['lockstep_findings_delivered_total', 'Findings that an outlet has taken.'];
    this.deliveries = new Counter({ name, help, labelNames: ['outlet'], registers });
  }

  reporterFor(job: string): FindingsReporter {
    const isDone = (outlet: Outlet): boolean => this.failures.has(outlet.name) || this.owed(outlet).length === 0;
    return { ...this.book.reporterFor(job), isSettled: () => this.failures.has(RECORD) || this.outlets.every(isDone) };
  }

  problems(): string[] {
    return [...this.failures].map(([what, error]) =>
      what === RECORD
        ? `The record of told findings cannot be used: ${error}`
        : `Findings do not reach the ${what} outlet: ${error}`,
    );
  }

  /** One term as the leader. Nothing is told until the record is read, or all would be told again. */
  async run(fenced: KubeClient, signal: AbortSignal): Promise<void> {
    const { namespace, instance, dryRun } = this.host;
    if (dryRun) {
      while (!signal.aborted) await pause(LONGEST_BACKOFF, signal);
      return;
    }
    const { webhooks, gap } = this.options;
    const [record, poster] = [new ToldRecord(this.client, this.host), new WebhookPoster(signal)];
    const sender = `${namespace}/${instance}`;
    this.outlets = [eventOutlet(fenced), ...webhooks.map((webhook) => webhookOutlet(webhook, poster, sender, gap))];
    try {
      await this.persist(RECORD, signal, async () => this.book.inherit(await record.load(signal)));
      if (signal.aborted) return;
      await Promise.all([this.keepSaved(record, signal), ...this.outlets.map((one) => this.deliver(one, signal))]);
      await record
        .save(this.book.told(), AbortSignal.timeout(LAST_SAVE_LIMIT))
        .catch((error) => this.fail(RECORD, error));
    } finally {
      await poster.close();
    }
  }

  /** After a term, when the jobs have stopped. */
  forget(): void {
    this.book.clear();
    this.failures.clear();
    this.outlets = [];
  }

  private owed(outlet: Outlet): Entry[] {
    const isOwed = (entry: Entry): boolean =>
      entry.finding.severity !== 'info' && !entry.told.includes(outlet.name) && outlet.takes(entry);
    return this.book.entries().filter(isOwed);
  }

  private async deliver(outlet: Outlet, signal: AbortSignal): Promise<void> {
    const told = (entries: readonly Entry[]): void => {
      this.book.markTold(entries, outlet.name);
      this.deliveries.inc({ outlet: outlet.name }, entries.length);
    };
    while (!signal.aborted) {
      if (this.owed(outlet).length > 0) {
        await pause(Math.min(GATHER_FOR, outlet.gap), signal);
        await this.persist(outlet.name, signal, () => outlet.send(this.owed(outlet), told), outlet.gap);
        await pause(outlet.gap, signal);
      }
      await pause(LOOK_EVERY, signal);
    }
  }

  private async keepSaved(record: ToldRecord, signal: AbortSignal): Promise<void> {
    for (let saved: number | undefined; !signal.aborted; await pause(LOOK_EVERY, signal)) {
      if (saved === this.book.revision) continue;
      await this.persist(RECORD, signal, () => {
        saved = this.book.revision;
        // A write that is cut off may have been made, and the last save would then conflict with it.
        return record.save(this.book.told(), AbortSignal.timeout(LAST_SAVE_LIMIT * 3));
      });
    }
  }

  /** Tries until it works or the term ends. */
  private async persist(what: string, signal: AbortSignal, work: () => Promise<void>, gap = 0): Promise<void> {
    const longest = what in FORMATS ? LONGEST_BACKOFF : LONGEST_CLUSTER_BACKOFF;
    for (let delay = LOOK_EVERY; !signal.aborted; delay = Math.min(2 * delay, longest)) {
      try {
        await work();
        this.failures.delete(what);
        return;
      } catch (error) {
        if (!signal.aborted) this.fail(what, error);
      }
      await pause(Math.max(delay, gap), signal);
    }
  }

  private fail(what: string, error: unknown): void {
    if (this.failures.get(what) === messageOf(error)) return;
    this.failures.set(what, messageOf(error));
    if (what === RECORD) this.host.log.error('cannot use the record of told findings', { error: messageOf(error) });
    else this.host.log.error('cannot deliver findings, and will try again', { outlet: what, error: messageOf(error) });
  }
}
