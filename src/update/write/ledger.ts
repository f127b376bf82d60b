// What a run has done so far. A change is entered only once it is written as far as was asked.
import type { Finding } from '../../findings/types.js';
import { formatReference } from '../../image/reference.js';
import { InputError, messageOf } from '../../system/errors.js';
import { about, type Job, type Update } from '../observe/job.js';
import type { View } from '../observe/origins.js';
import type { Planner } from '../plan/planner.js';
import { type Replay, replay } from '../plan/replay.js';
import { changeOf, type UpdateChange, type Write } from '../report.js';

/** How often a write that lost a race is planned again. */
export const MAX_ATTEMPTS = 5;

export class Ledger {
  readonly changes: UpdateChange[] = [];
  readonly writes: Write[] = [];
  readonly findings: Finding[] = [];

  constructor(private readonly planner: Planner) {}

  enter(write: Write, updates: readonly Update[], { locations }: Pick<Replay, 'locations'>): void {
    this.writes.push(write);
    this.changes.push(...updates.map((update) => changeOf(update, write.status, locations.get(update)?.())));
  }

  /** An `InputError` is a clear refusal. After anything else, the write may yet have landed. */
  fail(updates: readonly Update[], error: unknown, fix = 'Mend the cause, and run again.'): void {
    const refused = error instanceof InputError;
    const message = `The update ${refused ? 'was not written' : 'is not known to be written'}: ${messageOf(error)}`;
    for (const { slot, next } of updates) {
      const severity = refused ? 'error' : 'unknown';
      this.findings.push({
        code: 'write-failed',
        severity,
        message,
        fix,
        image: formatReference(next),
        ...about(slot.rule),
      });
    }
  }

  /** Plans the same jobs again on what is there now. It changes no more places than the first plan did. */
  async planAgain(
    updates: readonly Update[],
    view: View,
    only: (update: Update) => boolean,
    isCapped: boolean,
  ): Promise<Update[]> {
    const jobs: Job[] = [...new Set(updates.map(({ slot }) => slot.job))];
    const maxChanges = isCapped ? updates.length - replay(updates).riders.size : undefined;
    const plan = await this.planner.plan(jobs, view, { maxChanges, only });
    this.findings.push(...plan.findings);
    return plan.updates;
  }
}
