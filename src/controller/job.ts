import type { Registry } from 'prom-client';
import type { FindingsReporter, JobStatus } from '../findings/status.js';
import type { KubeClient } from '../kube/client.js';
import type { Log } from '../system/log.js';

/** What every job is given, once for the life of the process. */
export interface JobContext {
  log: Log;
  metrics: Registry;
  /** Where the controller keeps its state. */
  namespace: string;
  /** The name of the Lease, which also tells apart the state of several controllers in one namespace. */
  instance: string;
  dryRun: boolean;
  /** Milliseconds between looks at everything, even if no event came. */
  interval: number;
  /** Asked before each write to something that is not the controller's own. */
  isPaused: () => boolean;
  /** False while `isPaused` says yes only because the switch cannot be seen. */
  seesPauseSwitch: () => boolean;
  /** `pod` is undefined while no leader is known. */
  leader: () => { isSelf: boolean; pod?: string };
  findings: FindingsReporter;
}

/** In both `run` and `serve`, an InputError ends the controller; after any other failure it is called again. */
export interface Job {
  /** Works for one term as the leader, and ends soon after the signal. From then on `client` refuses every request. */
  run?(client: KubeClient, signal: AbortSignal): Promise<void>;
  /** Why `run` would not notice a change now. Undefined if it would. */
  whyNotReady?(): string | undefined;
  /** Works on every replica, until the process stops. */
  serve?(client: KubeClient, signal: AbortSignal): Promise<void>;
  whyNotServing?(): string | undefined;
  /** For the status page, which asks every second while it is open. From memory, without I/O. */
  status?(): JobStatus;
}

export type JobFactory = (context: JobContext) => Job;
