import { setMaxListeners } from 'node:events';
import type { JobStatus } from '../../findings/status.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { Metrics } from './metrics.js';
import { statusOfApplication } from './page.js';
import { RelayClient } from './round.js';
import type { Settings, Surroundings } from './settings.js';
import { Term } from './term.js';
import type { Hint } from './webhook/hint.js';
import { Mailbox } from './webhook/mailbox.js';
import { WebhookServer } from './webhook/server.js';

/** The controller's `update` job. The leader checks and writes; every replica takes webhooks. */
export class UpdateJob {
  readonly serve?: (client: KubeClient, signal: AbortSignal) => Promise<void>;
  private readonly metrics: Metrics;
  private readonly mailbox?: Mailbox;
  private server?: WebhookServer;
  private term?: Term;

  constructor(
    private readonly context: Surroundings,
    private readonly settings: Settings,
  ) {
    this.metrics = new Metrics(context.metrics, () => this.term?.fleet.managed.values() ?? [], settings.registry);
    const { webhook, hasStandbys } = settings;
    if (!webhook) return;
    const mailbox = hasStandbys ? new Mailbox(context) : undefined;
    this.mailbox = mailbox;
    this.serve = (client, signal) => {
      const take = async (hint: Hint): Promise<void> => {
        if (this.term) this.term.hint(hint);
        else if (mailbox) await mailbox.post(client, hint);
        else throw new Error('the job is not running yet');
      };
      this.server = new WebhookServer(webhook, { take, log: context.log, requests: this.metrics.hints });
      return this.server.run(signal);
    };
  }

  async run(client: KubeClient, signal: AbortSignal): Promise<void> {
    const { context, settings, metrics } = this;
    const failed = new AbortController();
    const ending = AbortSignal.any([signal, failed.signal]);
    setMaxListeners(0, ending);
    const term = new Term({ watching: client, asking: this.counting(client) }, ending, { context, settings, metrics });
    this.term = term;
    try {
      await Promise.all([term.run(), this.mailbox?.collect(client, (hint) => term.hint(hint), ending)]);
    } catch (error) {
      settings.whenDone?.(error as Error);
      throw error;
    } finally {
      this.term = undefined;
      failed.abort();
    }
  }

  whyNotReady(): string | undefined {
    return this.term ? this.term.fleet.whyBehind : 'it has not begun';
  }

  whyNotServing(): string | undefined {
    return this.server?.listening ? undefined : 'the webhook is not listening yet';
  }

  status(): JobStatus {
    return { applications: [...(this.term?.fleet.managed.values() ?? [])].map(statusOfApplication) };
  }

  private counting(client: KubeClient): KubeClient {
    return new RelayClient(client, (request) => {
      this.metrics.kubeRequests.inc();
      return client.json(request).catch((error: unknown) => {
        if (!hasStatus(error, 404)) this.metrics.kubeErrors.inc();
        throw error;
      });
    });
  }
}
