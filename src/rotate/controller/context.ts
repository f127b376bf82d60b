import type { KubeClient } from '../../kube/client.js';
import type { RotationRecord } from '../record/record.js';
import type { Budget } from './budget.js';
import type { JobRuns } from './job-runs.js';
import type { Metrics } from './metrics.js';
import type { Overview } from './overview.js';
import type { Reporter } from './reporter.js';
import type { Host, Settings } from './settings.js';
import type { ClusterView } from './view.js';
import type { Webhooks } from './webhooks.js';

/** What the parts of the job share during one term as the leader. */
export interface Context {
  client: KubeClient;
  signal: AbortSignal;
  host: Host;
  settings: Settings;
  view: ClusterView;
  record: RotationRecord;
  budget: Budget;
  jobRuns: JobRuns;
  reporter: Reporter;
  overview: Overview;
  metrics: Metrics;
  webhooks: Webhooks;
}
