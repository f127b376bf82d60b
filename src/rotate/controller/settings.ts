import type { Registry } from 'prom-client';
import type { FindingsReporter } from '../../findings/status.js';
import type { Log } from '../../system/log.js';
import type { ReloaderOptions } from '../../workloads/opt-in-reloader.js';
import type { Window } from './window.js';

/** Durations are milliseconds. */
export interface Settings {
  scope: Scope;
  quietPeriod: number;
  maxWait: number;
  maxRestarts: number;
  restartTimeout: number;
  /** For workloads that name none of their own. */
  windows?: Window[];
  rate?: { perSecond: number; burst: number };
  reloader: ReloaderOptions & { onCreate: boolean; onDelete: boolean; strategy: 'env-vars' | 'annotations' };
  alerts?: Alerts;
  /** Changes are posted here in place of restarts. */
  webhookUrl?: string;
  countByNamespace: boolean;
}

export interface Scope {
  /** All unless given. */
  namespaces?: string[];
  ignoredNamespaces: string[];
  namespaceSelector?: string;
  sourceSelector?: string;
  /** Plurals, such as `cronjobs`. */
  ignoredKinds: string[];
  csi: boolean;
}

export interface Alerts {
  url: string;
  sink: string;
  proxy?: string;
  prefix?: string;
}

/** What the process that runs the job gives it. */
export interface Host {
  log: Log;
  metrics: Registry;
  namespace: string;
  instance: string;
  dryRun: boolean;
  interval: number;
  isPaused: () => boolean;
  findings: FindingsReporter;
}
