import { listed } from '../../system/words.js';
import { workloadName } from '../../workloads/workload.js';
import type { Decision } from './plan.js';
import type { Notice } from './reporter.js';
import type { Placed } from './surveyor.js';

export interface Outcome {
  entry: Placed;
  decision: Decision;
}

/** The label of `lockstep_restarts_pending`, and the reason in words. */
export function stateOf({ entry: { progress }, decision }: Outcome): { state: string; detail?: string } {
  if (progress.halted) return { state: 'halted' };
  if (decision.move === 'wait') return { state: decision.reason, detail: decision.detail };
  return progress.unserved ? { state: 'order', detail: progress.unserved.detail } : { state: 'restarting' };
}

/** What a person should know of the restarts that are still pending. */
export function noticesOf(outcomes: readonly Outcome[]): Notice[] {
  return outcomes.flatMap((outcome) => {
    const { entry, decision } = outcome;
    const { workload, progress, hold } = entry;
    const [target, identity] = [workload.object, String(progress.last)];
    const notices: Notice[] = [];
    // A source that is deleted and created again is missing only for a moment.
    if (hold && decision.move === 'wait' && (decision.reason === 'held' || hold.spreads))
      notices.push({ target, code: hold.code, message: hold.message });
    if (progress.failure) notices.push({ target, code: 'restart-failed', message: progress.failure.message });
    if (progress.halted) {
      const waiting = outcomes.filter((other) => other.entry.after.some(({ id }) => id === entry.id));
      const names = waiting.map((other) => workloadName(other.entry.workload));
      const message = names.length > 0 ? `${progress.halted}; this holds back ${listed(names, 5)}` : progress.halted;
      notices.push({ target, code: 'rotation-halted', message, identity });
    }
    const { state, detail } = stateOf(outcome);
    const isStuck =
      state === 'order' && (progress.unserved || entry.after.some((one) => one.hold ?? one.progress.halted));
    if (detail && (state === 'window' || state === 'paused' || isStuck)) {
      notices.push({ target, code: 'restart-pending', message: `its restart waits: ${detail}`, identity: state });
    }
    return notices;
  });
}
