import type { Workload } from '../workload.js';

export interface Need {
  client: Workload;
  server: Workload;
  via: 'annotation' | 'secret' | 'service' | 'network-policy';
  /** A clause that can follow "CLIENT needs SERVER:". It never quotes a value. */
  evidence: string;
}

export interface NeedsGraph {
  workloads: Workload[];
  needs: Need[];
  /** Annotations that cannot work as written. */
  problems: { workload: Workload; message: string }[];
}
