import type { Registry } from 'prom-client';
import type { FindingsReporter } from '../../findings/status.js';
import type { Finding } from '../../findings/types.js';
import type { KubeClient } from '../../kube/client.js';
import type { RegistryClient } from '../../registry/client.js';
import type { Log } from '../../system/log.js';
import type { Renders } from '../targets/renders.js';
import type { Updater } from '../updater.js';
import type { WebhookSettings } from './webhook/server.js';

/** What the job takes from the controller that runs it. */
export interface Surroundings {
  log: Log;
  metrics: Registry;
  namespace: string;
  instance: string;
  dryRun: boolean;
  interval: number;
  isPaused: () => boolean;
  seesPauseSwitch: () => boolean;
  findings: FindingsReporter;
}

/** Which Applications are this controller's. */
export interface Shard {
  argocdNamespace: string;
  /** Unset: all, or Argo CD's if the rights go no further. */
  namespaces?: readonly string[];
  labelSelector?: string;
  names?: readonly string[];
}

export interface Settings {
  shard: Shard;
  /** An Updater that has no answers yet, with the files of the settings as they are now. */
  newUpdater: (parts: {
    cluster: KubeClient;
    /** The same cluster, without the round's shared answers. */
    unshared: KubeClient;
    renders: Renders;
    urgent: boolean;
  }) => Promise<Updater>;
  registry: Pick<RegistryClient, 'counts'>;
  render: boolean;
  /** Passes at a time that need the same servers. */
  concurrency: number;
  /** Milliseconds for which the Applications of a repository wait for a slow one, to share its commit. */
  batchWait: number;
  /** For each interval. */
  maxChanges?: number;
  events: boolean;
  webhook?: WebhookSettings;
  hasStandbys: boolean;
  /** Check nothing unless a webhook names it. */
  onlyHints?: boolean;
  /** With it, everything is checked once, and then it is told all that was found, or why nothing can be. */
  whenDone?: (result: readonly Finding[] | Error) => void;
}
