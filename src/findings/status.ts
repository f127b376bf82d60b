// What the controller's jobs say of their state. It is the form of the status page's JSON, so it holds no secret.
// Times are ISO 8601.
import type { Finding, Location, Subject } from './types.js';

export interface JobStatus {
  applications?: ApplicationStatus[];
  rotations?: RotationStatus[];
  splits?: SplitStatus[];
}

export interface ApplicationStatus {
  subject: Subject;
  project?: string;
  /** When its images were last judged. */
  checkedAt?: string;
  images: ImageStatus[];
}

/** A version is a tag, a digest, or `tag@digest`. One that is not known is left out. */
export interface ImageStatus {
  repository: string;
  alias?: string;
  state: 'up-to-date' | 'update' | 'held' | 'failed' | 'unknown';
  /** Several during a rollout. */
  running?: string[];
  /** What the Application's sources and overrides give. */
  inGit?: string;
  newest?: string;
  /** Better tags that were passed over, best first. */
  held?: { tag: string; reason: string }[];
  /** The pull request that proposes the update. */
  pullRequest?: string;
  /** Where the value comes from, weakest first. */
  layers?: ValueLayer[];
}

/** One place that sets a value. The kinds and states are those of `lockstep explain`. */
export interface ValueLayer {
  kind: string;
  /** What it sets, unless that is the whole reference. */
  key?: string;
  value: string;
  location?: Location;
  state: 'wins' | 'applies' | 'overridden' | 'discarded';
}

/** The restarts that one change calls for, or several changes that share readers. */
export interface RotationStatus {
  id: string;
  namespace: string;
  /** With the names of the keys that changed. */
  sources: (Subject & { keys: string[] })[];
  /** `ended`: nothing is owed any more, but not every restart was seen to finish. */
  state: 'waiting' | 'running' | 'halted' | 'done' | 'ended';
  startedAt: string;
  endedAt?: string;
  steps: RotationStep[];
}

export interface RotationStep {
  /** In an `overlap`, servers are told to accept both values. */
  action: 'overlap' | 'restart';
  workloads: WorkloadProgress[];
}

export interface WorkloadProgress {
  subject: Subject;
  /** `dropped`: it is no longer owed a restart, though none was seen to finish. */
  state: 'waiting' | 'running' | 'halted' | 'done' | 'dropped';
  detail?: string;
  /** Pods that are ready on the new value, and all that there are. */
  pods?: { fresh: number; total: number };
  /** The workloads of the rotation that it needs, and how that is known. */
  needs?: { server: Subject; evidence: string }[];
}

/** A value whose readers disagree. */
export interface SplitStatus {
  source: Subject;
  keys: string[];
  /** When the value changed. */
  since: string;
  /** The readers that hold the old value, and that nothing will restart. */
  stale: Subject[];
  /** The readers that are restarted for a change. */
  following: Subject[];
  fix: string;
}

/** A finding that holds now. */
export interface StandingFinding extends Omit<Finding, 'code'> {
  code: string;
  /** The object that gets the Event. It is also the subject, unless the finding has one. */
  on?: { apiVersion: string; kind: string; metadata: { name: string; namespace?: string; uid?: string } };
  /** In place of the message, where its words change while the matter stays the same. */
  identity?: string;
}

/** Shows findings on the page and in a metric, and tells each new one once, unless it is only `info`. */
export interface FindingsReporter {
  /**
   * Takes ALL that holds now within a scope, such as one object; an empty list says that all is well there. A finding
   * that is left out and later returns is told again. It only counts while the job leads, and never waits or throws.
   */
  state(scope: string, findings: readonly StandingFinding[]): void;
  /** Forgets every other scope of this job, also those that an earlier leader stated. */
  keepOnly(scopes: Iterable<string>): void;
  /** Whether each outlet has taken all that is new, or has failed. A single run waits for that before it ends. */
  isSettled(): boolean;
}

export interface ShownFinding extends Omit<StandingFinding, 'on' | 'identity'> {
  job: string;
  since: string;
}

/** `/status.json`. */
export interface Status extends JobStatus {
  version: 1;
  time: string;
  controller: {
    version: string;
    pod: string;
    namespace: string;
    jobs: string[];
    role: 'leader' | 'standby' | 'server';
    /** The leading pod, if one is known. */
    leader?: string;
    paused: boolean;
    dryRun: boolean;
    intervalSeconds: number;
    /** Why what is shown may be behind the cluster. */
    notReady: string[];
    /** Why findings are not delivered. */
    undelivered: string[];
  };
  findings?: ShownFinding[];
  /** Of `applications` and `findings`. With `?known=DIGEST`, both are left out while they are the same. */
  digest?: string;
}
