// A cycle over some of a cluster's Applications, beside other such cycles.
import pLimit from 'p-limit';
import type { KubeObject } from '../../kube/objects.js';
import type { Manifest } from '../../manifests/manifest.js';
import type { Job, Slot } from '../observe/job.js';
import type { WriteOptions } from '../write/options.js';

export interface Part {
  applications: readonly KubeObject[];
  imageUpdaters: readonly Manifest[];
  /** Whether to ask for a newer version. Any other slot only keeps others from writing over its value. */
  checks(slot: Slot): boolean;
  /** Whether this cycle writes the slot's update. A later cycle may take a slot over at any time. */
  writes(slot: Slot): boolean;
  /** False for a job that is only there so that conflicts with it are seen. */
  answersFor(job: Job): boolean;
  /** How many of so many changes may be made. */
  allow(wanted: number): number;
  /** Milliseconds without progress after which the jobs that are ready go on alone. */
  patience: number;
  /** A job was left behind, and what the report says of it is incomplete. `settled` never rejects. */
  leftBehind(job: Job, settled: Promise<void>): void;
  write: Partial<WriteOptions>;
}

interface Step<Item, Result> {
  atATime: number;
  jobOf: (item: Item) => Job;
  work: (item: Item) => Promise<Result>;
  /** Whether going on with this result alone would be worth it. */
  isUseful?: (result: Result) => boolean;
}

/** A server that trickles must not hold the others for ever either. */
const MOST_PATIENCE = 20;
const LOOKS_PER_PATIENCE = 5;

/** The jobs of one cycle that wait for something slow. They run on, so that the next cycle finds their answers. */
export class Stragglers {
  private readonly running: Promise<void>[] = [];

  constructor(private readonly part: Pick<Part, 'patience' | 'answersFor' | 'leftBehind'>) {}

  get any(): boolean {
    return this.running.length > 0;
  }

  async settled(): Promise<void> {
    await Promise.all(this.running);
  }

  /** The results of all items but those left behind, in the items' order. */
  async gather<Item, Result>(items: readonly Item[], step: Step<Item, Result>): Promise<Result[]> {
    const { patience } = this.part;
    const limit = pLimit(step.atATime);
    const results = new Map<Item, Result>();
    // Counted in looks, so that time in which this process was busy does not pass for another's silence.
    let [quiet, waited, useful] = [0, 0, false];
    const tasks = items.map(async (item) => {
      const result = await limit(step.work, item);
      results.set(item, result);
      quiet = 0;
      useful ||= this.part.answersFor(step.jobOf(item)) && (step.isUseful?.(result) ?? true);
    });
    let timer: NodeJS.Timeout | undefined;
    const tired = new Promise<void>((resolve) => {
      timer = setInterval(() => {
        // Every place may be taken by a job that waits for the same dead server.
        if (quiet++ > 0 && limit.pendingCount > 0) {
          limit.concurrency *= 2;
          quiet = 1;
        }
        if (useful && (quiet > LOOKS_PER_PATIENCE || ++waited > LOOKS_PER_PATIENCE * MOST_PATIENCE)) resolve();
      }, patience / LOOKS_PER_PATIENCE);
    });
    await Promise.race([Promise.all(tasks), tired]).finally(() => clearInterval(timer));

    return items.flatMap((item, index) => {
      if (results.has(item)) return [results.get(item) as Result];
      const settled = Promise.allSettled([tasks[index]]).then(() => undefined);
      this.running.push(settled);
      this.part.leftBehind(step.jobOf(item), settled);
      return [];
    });
  }
}
