import type { JobStatus } from '../../findings/status.js';
import type { KubeClient } from '../../kube/client.js';
import { RotationRecord } from '../record/record.js';
import { keepHeapSmall } from '../../system/heap.js';
import { Metrics } from './metrics.js';
import type { Host, Settings } from './settings.js';
import { Term } from './term.js';

/** The controller's `rotate` job: restarts the readers of a Secret or a ConfigMap when it changes. */
export class RotationJob {
  private readonly metrics: Metrics;
  private term?: Term;

  constructor(
    private readonly host: Host,
    private readonly settings: Settings,
  ) {
    keepHeapSmall();
    this.metrics = new Metrics(host.metrics, settings.countByNamespace, () => this.term?.gauges());
  }

  whyNotReady(): string | undefined {
    return this.term ? this.term.whyNotReady() : 'reading the record';
  }

  status(): JobStatus {
    return this.term?.status() ?? {};
  }

  async run(client: KubeClient, stop: AbortSignal): Promise<void> {
    const { host, settings, metrics } = this;
    const record = await RotationRecord.open(client, host, { readOnly: host.dryRun });
    try {
      this.term = new Term({ client, host, settings, metrics, record }, stop);
      await this.term.run();
    } finally {
      this.term = undefined;
    }
  }
}
