import type { Subject } from '../findings/types.js';

/** A Secret, a ConfigMap or a SecretProviderClass. Without a namespace it is in the workload's. */
export interface OptInSource {
  kind: string;
  name: string;
  namespace?: string;
  annotations?: Record<string, string>;
}

export interface Cover {
  /** Whose annotation asked, which decides what a restart writes. */
  tool: 'lockstep' | 'reloader' | 'wave';
  /** An annotation names the source, so every key counts as read. */
  whole: boolean;
}

/** Which changes a workload's annotations ask to be restarted for. */
export interface OptIn {
  /** Annotations that cannot work as written. The rest still counts. */
  faults: string[];
  /** Sources that annotations name outright, whether or not they exist. */
  named: Subject[];
  /** An annotation holds a pattern, so sources beyond `named` may be covered without being read. */
  hasPatterns: boolean;
  /** `isRead`: the pod template refers to the source. Undefined if a change in it restarts nothing. */
  covers(source: OptInSource, isRead: boolean): Cover | undefined;
}

export type CompilePattern = (pattern: string) => { test(text: string): boolean } | { fault: string };
