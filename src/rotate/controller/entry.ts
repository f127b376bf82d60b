import type { WorkloadProgress } from '../../findings/status.js';
import { InputError } from '../../system/errors.js';
import { annotationOf, type Workload } from '../../workloads/workload.js';
import type { Cause, Pending } from '../record/pending.js';
import type { Context } from './context.js';
import { methodFor } from './marks.js';
import { overlappedCauses } from './overlaps.js';
import type { Candidate } from './plan.js';
import type { Notice } from './reporter.js';
import type { Tracked } from './tracked.js';
import { parseWindows, type Window } from './window.js';

/** What this leader has learned of a restart since its last change. All of it can be learned again. */
export interface Progress {
  /** The change that it is about: `Pending.last`. */
  last: number;
  /** The workload's version at the last look, and when the next is due even if that stays. */
  version?: string;
  lookAt: number;
  /** From when the time-out runs, if that is not from the last write. */
  since?: number;
  /** The last time that it waited for others. Its failures until then were theirs. */
  servedSince?: number;
  relieved?: boolean;
  resting?: boolean;
  halted?: string;
  /** A server that it needs, and that has no restart pending, is not ready. */
  unserved?: { detail: string; until: number };
  failure?: { message: string; count: number; retryAt: number };
  /** What the log last said that it waits for. */
  logged?: string;
  /** For the status page: what the last look saw. */
  detail?: string;
  pods?: WorkloadProgress['pods'];
  finished?: boolean;
}

export interface Hold extends Pick<Notice, 'code' | 'message'> {
  /** It holds back all the readers of these too. */
  spreads?: readonly Cause[];
  /** When it may end by itself. */
  until?: number;
}

/** A pending restart, with what one pass knows of it. */
export interface Entry {
  id: string;
  workload: Tracked;
  pending: Pending;
  progress: Progress;
  causes: readonly Cause[];
  overlapped: readonly Cause[];
  windows?: Window[];
  hold?: Hold;
}

const WINDOW = 'lockstep/restart-window';

export function entryOf(context: Context, id: string, workload: Tracked, pending: Pending, progress: Progress): Entry {
  const entry: Entry = { id, workload, pending, progress, causes: pending.causes, overlapped: [] };
  try {
    entry.windows = windowsOf(workload) ?? context.settings.windows;
    // A server with no stale pod has nothing to accept, and comes before its clients like any other.
    if (!progress.relieved) entry.overlapped = overlappedCauses(context.view, workload, pending.causes);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    entry.hold = { code: 'invalid-config', message: error.message };
  }
  return entry;
}

/** @throws InputError */
export function windowsOf(workload: Workload): Window[] | undefined {
  const text = annotationOf(workload, WINDOW);
  const windows = text === undefined ? undefined : parseWindows(text);
  if (windows && 'fault' in windows) throw new InputError(`${WINDOW}: ${windows.fault}`);
  return windows;
}

export function isUnderWay({ workload, pending, progress }: Entry): boolean {
  return progress.relieved === true || (pending.patched === true && methodFor(workload.object, pending) !== 'evict');
}

export function isOverdue({ pending, progress }: Entry, timeout: number, now: number): boolean {
  return now - Math.max(pending.startedAt ?? 0, progress.since ?? 0, progress.servedSince ?? 0) > timeout;
}

export function holdsSlot({ pending, progress }: Entry, timeout: number, now: number): boolean {
  const recent = now - Math.max(pending.startedAt ?? 0, progress.since ?? 0) <= timeout;
  return pending.startedAt !== undefined && !progress.halted && !progress.resting && recent;
}

export function setbackOf({ failure, unserved }: Progress): Candidate['setback'] {
  if (failure) return { reason: 'held', detail: 'the last try failed', until: failure.retryAt };
  return unserved && { reason: 'order', ...unserved };
}
