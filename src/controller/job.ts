import type { Registry } from 'prom-client';
import type { KubeClient } from '../kube/client.js';
import type { Log } from '../system/log.js';

/** What every job is given, once for the life of the process. */
export interface JobContext {
  log: Log;
  metrics: Registry;
  /** Where the controller keeps its state. */
  namespace: string;
  dryRun: boolean;
  /** Milliseconds between looks at everything, even if no event came. */
  interval: number;
  /** Asked before each write to something that is not the controller's own. */
  isPaused: () => boolean;
}

export interface Job {
  /**
   * Works for one term as the leader, and ends soon after the signal. From then on `client` refuses every request.
   * An InputError ends the controller; after any other failure the job is run again.
   */
  run(client: KubeClient, signal: AbortSignal): Promise<void>;
  /** Why the running job would not notice a change now. Undefined if it would. */
  whyNotReady(): string | undefined;
}

export type JobFactory = (context: JobContext) => Job;
