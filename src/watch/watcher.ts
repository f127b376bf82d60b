import type { NamedCertificate, PemVerdict } from '../pem/judge.js';
import { messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { frozenMounts } from './mounts.js';
import { differences, type Place, type Snapshot, takeSnapshot } from './snapshot.js';
import { type Pace, Triggers } from './triggers.js';
import { logCertificates, verdictOn } from './validate.js';

export interface Change {
  /** The absolute paths of the files that were added, changed or removed. */
  files: string[];
  added: NamedCertificate[];
  removed: NamedCertificate[];
}

export interface WatcherSettings extends Pace {
  validate: boolean;
  log: Log;
  /** Hears once of each content that is held back. */
  onInvalid?: (faults: string[]) => void;
  /** Called after work that leaves much garbage. */
  tidy?: () => void;
}

/** Where the files are. While `visible` is false, what is read there means nothing. */
export interface View {
  places: Place[];
  visible?: () => boolean;
}

export const DEFAULT_PACE: Pace = { interval: 5000, debounce: 100 };
const NOTHING: PemVerdict = { faults: [], added: [], removed: [], expiring: [] };
const DAY = 86_400_000;

export function ownView(paths: readonly string[]): View {
  return { places: paths.map((path) => ({ path, root: '' })) };
}

/** Compares the files with the baseline, which is the content that the process is known to have. */
export class Watcher {
  private readonly triggers: Triggers;
  private baseline: Snapshot;
  private current: Snapshot;
  private lastChange = { at: -Infinity, files: [] as string[] };
  /** The files changed while the process may have been reading them, so even the baseline's content is news. */
  private doubtful = false;
  /** The current content is invalid, and need not be judged again before this time. */
  private heldUntil?: number;
  private problems: string[] = [];
  private remindedAt = -Infinity;
  private wake?: () => void;

  /** Reads the baseline before it returns. */
  constructor(
    private view: View,
    private readonly settings: WatcherSettings,
  ) {
    this.baseline = this.current = takeSnapshot(view.places);
    this.triggers = new Triggers(settings, (polling) => this.look(polling));
    this.triggers.listen(this.current.folders);
    this.triggers.soon();
    this.report(this.current.problems);
    for (const mount of new Set(view.places.flatMap(frozenMounts))) {
      settings.log.warn('a subPath mount never changes; mount the whole volume', { mount });
    }
    for (const { message } of this.remind()) settings.log.warn('invalid from the start', { fault: message });
  }

  /** When the files were last written. */
  get touchedAt(): number {
    return this.current.touchedAt;
  }

  /** Waits for a valid change, which becomes the baseline. Undefined once the signal is aborted. */
  async next(signal: AbortSignal): Promise<Change | undefined> {
    const wake = (): void => this.wake?.();
    signal.addEventListener('abort', wake);
    try {
      while (!signal.aborted) {
        const change = this.accept();
        if (change) return change;
        await new Promise<void>((resolve) => (this.wake = resolve));
      }
      return undefined;
    } finally {
      this.wake = undefined;
      signal.removeEventListener('abort', wake);
    }
  }

  /** Whether the files are fit to start a process on. */
  fit(): boolean {
    this.look();
    this.accept();
    return !this.heldUntil;
  }

  /** A new process reads the files, from the time `since` on. If they have changed since, it is owed a change. */
  rebase(since = Infinity, view = this.view): void {
    this.view = view;
    this.look();
    this.doubtful = this.lastChange.at > since;
    if (!this.doubtful) [this.baseline, this.heldUntil] = [this.current, undefined];
  }

  close(): void {
    this.triggers.close();
  }

  private look(polling = false): void {
    const snapshot = this.read(polling);
    if (!snapshot) return;
    const files = differences(this.current, snapshot);
    this.current = snapshot;
    if (files.length > 0) {
      this.lastChange = { at: snapshot.touchedAt, files };
      this.heldUntil = undefined;
      // Nobody waits, so the last change is still being acted on.
      if (!this.wake) this.doubtful = true;
    }
    if (Date.now() - this.remindedAt > DAY) this.remind();
    this.wake?.();
  }

  /** Reads twice, with the listening in between: then no write is missed, and no half of a swap is seen. */
  private read(polling: boolean): Snapshot | undefined {
    const { places, visible = () => true } = this.view;
    try {
      if (!visible()) return undefined;
      const first = takeSnapshot(places, this.current);
      const untouched = first.touchedAt === this.current.touchedAt && first.problems.length === 0;
      if (polling && untouched && differences(this.current, first).length === 0) return first;
      const deaf = this.triggers.listen(first.folders);
      const second = takeSnapshot(places, first);
      if (!visible()) return undefined;
      this.report([...second.problems, ...deaf]);
      if (differences(first, second).length === 0) return second;
      this.triggers.soon();
    } catch (error) {
      this.report([messageOf(error)]);
    }
    return undefined;
  }

  private accept(): Change | undefined {
    const { validate, log, onInvalid } = this.settings;
    const changed = differences(this.baseline, this.current);
    if ((changed.length === 0 && !this.doubtful) || Date.now() < (this.heldUntil ?? 0)) return undefined;
    const verdict = validate ? verdictOn(this.view.places, this.current, this.baseline) : NOTHING;
    this.settings.tidy?.();
    if (verdict.faults.length > 0) {
      const faults = verdict.faults.map(({ message }) => message);
      this.heldUntil = Math.min(...verdict.faults.map(({ until }) => until?.getTime() ?? Infinity));
      for (const fault of faults) log.error('the change is held back', { code: 'bundle-invalid', fault });
      onInvalid?.(faults);
      return undefined;
    }
    const files = changed.length > 0 ? changed : this.lastChange.files;
    [this.baseline, this.doubtful, this.heldUntil] = [this.current, false, undefined];
    log.info('files changed', { files: files.join() });
    logCertificates(log, verdict);
    return { files, added: verdict.added, removed: verdict.removed };
  }

  private remind(): PemVerdict['faults'] {
    this.remindedAt = Date.now();
    const verdict = this.settings.validate ? verdictOn(this.view.places, this.baseline) : NOTHING;
    logCertificates(this.settings.log, verdict);
    this.settings.tidy?.();
    return verdict.faults;
  }

  private report(problems: string[]): void {
    for (const problem of problems) {
      if (!this.problems.includes(problem)) this.settings.log.warn('cannot watch everything', { problem });
    }
    this.problems = problems;
  }
}
