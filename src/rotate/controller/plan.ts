// Which of a namespace's pending restarts may move now. No I/O.
import { listed } from '../../system/words.js';
import type { Pending } from '../record/pending.js';
import type { Settings } from './settings.js';
import { isOpen, type Window } from './window.js';

export interface Candidate {
  pending: Pending;
  /** Names of the workloads that must finish first. */
  after: string[];
  /** Why it must not restart as things are. */
  hold?: string;
  windows?: Window[];
  /** Nothing is left to write for it. */
  underWay: boolean;
  /** It has begun, and is neither halted nor in a pause period. */
  holdsSlot: boolean;
  /** What the last try ran into, and when to try again. */
  setback?: { reason: 'held' | 'order'; detail: string; until: number };
}

export interface Conditions {
  now: number;
  /** Why nothing may be written now. */
  paused?: string;
  /** The restarts that this namespace may have in progress, and those that may begin now. */
  slots: number;
  starts: number;
}

export const WAITS = ['quiet', 'paused', 'held', 'window', 'order', 'capped'] as const;

export type Decision =
  | { move: 'begin' | 'continue' | 'watch' }
  /** Without `until`, an event ends the wait. */
  | { move: 'wait'; reason: (typeof WAITS)[number]; detail: string; until?: number };

type Timing = Pick<Settings, 'quietPeriod' | 'maxWait'>;

const FREELY_OVERTAKEN = 2;
const LONGEST_BACKOFF = 5 * 60_000;
const MINUTE = 60_000;

/** One decision for each candidate, in their order. The oldest change gets a free slot first. */
export function planRestarts(candidates: readonly Candidate[], conditions: Conditions, timing: Timing): Decision[] {
  const decisions = new Map(candidates.map((one) => [one, obstacleTo(one, conditions, timing)]));
  let slots = conditions.slots - candidates.filter(({ holdsSlot }) => holdsSlot).length;
  let { starts } = conditions;
  const free = candidates.filter((one) => !decisions.get(one)).sort((a, b) => a.pending.first - b.pending.first);
  for (const one of free) {
    const { startedAt = 0, last } = one.pending;
    if (startedAt >= last) decisions.set(one, { move: 'continue' });
    else if (!one.holdsSlot && slots <= 0) decisions.set(one, wait('capped', 'too many restarts are in progress'));
    else if (starts <= 0) decisions.set(one, wait('capped', 'the update rate is used up', conditions.now + 100));
    else [slots, starts] = [slots - Number(!one.holdsSlot), starts - 1];
  }
  return candidates.map((one) => decisions.get(one) ?? { move: 'begin' });
}

function obstacleTo(candidate: Candidate, { now, paused }: Conditions, timing: Timing): Decision | undefined {
  const { pending, after, hold, windows, underWay, setback } = candidate;
  if (underWay) return { move: 'watch' };
  const due = dueAt(pending, timing);
  if (now < due) return wait('quiet', 'more changes may follow', due);
  if (paused) return wait('paused', paused, now + 500);
  if (hold) return wait('held', hold);
  if (windows && !isOpen(windows, now))
    return wait('window', 'its restart window is closed', now - (now % MINUTE) + MINUTE);
  if (after.length > 0) return wait('order', `${listed(after, 5)} must finish first`);
  return setback && now < setback.until ? { move: 'wait', ...setback } : undefined;
}

/** A writer that keeps overtaking restarts gets ever fewer of them. */
function dueAt({ first, last, startedAt = 0, overtaken }: Pending, { quietPeriod, maxWait }: Timing): number {
  if (startedAt >= last) return 0;
  const excess = overtaken - FREELY_OVERTAKEN;
  const backoff = excess > 0 ? Math.min(Math.max(maxWait, 1000) * 2 ** (excess - 1), LONGEST_BACKOFF) : 0;
  return Math.max(Math.min(last + quietPeriod, first + maxWait), startedAt + backoff);
}

function wait(reason: (typeof WAITS)[number], detail: string, until?: number): Decision {
  return { move: 'wait', reason, detail, until };
}
