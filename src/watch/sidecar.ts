import { codeOf, messageOf } from '../system/errors.js';
import { pause } from '../system/pause.js';
import type { Recorder } from './events.js';
import { within } from './lifetime.js';
import { isRunning, type Process, startedAt } from './processes.js';
import { exists, findTarget, processInFile, type TargetChoice, viewOf } from './target.js';
import { type Change, ownView, type View, Watcher, type WatcherSettings } from './watcher.js';

export interface SidecarSettings extends WatcherSettings, TargetChoice {
  files: string[];
  gracePeriod: number;
  /** Sent in place of a restart. */
  signal?: NodeJS.Signals;
  record: Recorder;
  onReady: () => void;
}

const SLOWEST_SEARCH = 1000;
const CLOCK_ERROR = 20;
const TO_READ = "give both containers the same runAsUser and runAsGroup, or add SYS_PTRACE to this one's capabilities";
const TO_SIGNAL = "give both containers the same runAsUser, or add KILL to this one's capabilities";

/** Follows a process that something else starts, from one instance to the next. */
export class Sidecar {
  private watcher?: Watcher;

  constructor(
    private readonly settings: SidecarSettings,
    private readonly stop: AbortSignal,
  ) {}

  async run(): Promise<void> {
    try {
      for (let found; (found = await this.search());) {
        const watcher = this.attach(found.target, found.since);
        if (watcher) await this.follow(found.target, watcher);
      }
    } finally {
      this.watcher?.close();
    }
  }

  /** `since` is the earliest that the process can have read the files. */
  private async search(): Promise<{ target: Process; since: number } | undefined> {
    const { log, pidFile } = this.settings;
    let [missedAt, told] = [0, ''];
    for (let step = 25; !this.stop.aborted; step = Math.min(step * 1.5, SLOWEST_SEARCH)) {
      const now = Date.now();
      const target = findTarget(this.settings);
      if (typeof target === 'object') return { target, since: Math.max(startedAt(target) - CLOCK_ERROR, missedAt) };
      // What an entry script writes before it becomes the named program is no change to that program.
      if (!pidFile) missedAt = now;
      // A gap between two instances is usual, and no cause for advice.
      if (target !== told && (!this.watcher || step === SLOWEST_SEARCH)) {
        log.warn('waiting for the process', { reason: (told = target) });
      }
      await pause(step, this.stop);
    }
    return undefined;
  }

  /** Undefined if the process ended meanwhile. */
  private attach(target: Process, since: number): Watcher | undefined {
    const { log, record, files, onReady } = this.settings;
    const view = viewOf(target, files) ?? this.fallbackView(target);
    if (this.watcher) {
      this.watcher.rebase(since, view);
    } else {
      const watcher = new Watcher(view, this.settings);
      if (!isRunning(target) || view.visible?.() === false) return void watcher.close();
      if (watcher.touchedAt > since)
        log.info('the files were written after the process started; it may have older ones');
      this.watcher = watcher;
    }
    this.send(target, 0);
    onReady();
    log.info('watching', { pid: target.pid, files: files.join() });
    record('Normal', 'FileChangeWatchdogStarted', `Started watching files for process ${this.label(target)}`);
    return this.watcher;
  }

  private fallbackView(target: Process): View {
    const { log, record, files } = this.settings;
    if (!isRunning(target)) return { ...ownView(files), visible: () => false };
    const unseen = files.filter((path) => !exists('', path));
    log[unseen.length > 0 ? 'error' : 'warn']("cannot see the process's files, so this container's are watched", {
      missing: unseen.join() || undefined,
      fix: TO_READ,
    });
    if (unseen.length > 0) {
      record(
        'Warning',
        'FileChangeWatchdogFailed',
        `Cannot read ${unseen.join()} of ${this.label(target)}: ${TO_READ}`,
      );
    }
    return ownView(files);
  }

  private async follow(target: Process, watcher: Watcher): Promise<void> {
    const over = new AbortController();
    const end = (): void => over.abort();
    const check = setInterval(() => isRunning(target) || end(), Math.min(this.settings.interval, SLOWEST_SEARCH));
    this.stop.addEventListener('abort', end);
    try {
      // A change that finds the process gone is left to `attach`, which knows whether its successor needs it.
      for (let change; (change = await watcher.next(over.signal)) && this.isTarget(target);) {
        if (await this.act(target, change)) return;
      }
    } finally {
      clearInterval(check);
      this.stop.removeEventListener('abort', end);
    }
  }

  private isTarget(target: Process): boolean {
    const named = this.settings.pidFile && processInFile(this.settings.pidFile);
    return isRunning(target) && (typeof named !== 'object' || named.pid === target.pid);
  }

  /** Whether the process has ended. */
  private async act(target: Process, { files }: Change): Promise<boolean> {
    const { log, record, signal, gracePeriod } = this.settings;
    const sent = this.send(target, signal ?? 'SIGTERM');
    const action = signal ? `sending ${signal} to` : 'gracefully terminating';
    const observed = `Observed change in file ${JSON.stringify(files[0])}, ${action} process ${this.label(target)}`;
    record('Normal', 'FileChangeObserved', observed);
    if (signal || !sent) return false;
    const ended = (): boolean => !isRunning(target);
    if (!(await within(gracePeriod, ended, this.stop)) && !this.stop.aborted && this.send(target, 'SIGKILL')) {
      await within(Infinity, ended, this.stop);
    }
    if (ended()) log.info('the process has ended', { pid: target.pid });
    return ended() || this.stop.aborted;
  }

  /** Signal 0 only tries the permission. */
  private send(target: Process, signal: NodeJS.Signals | 0): boolean {
    const { log, record } = this.settings;
    try {
      if (!isRunning(target)) return false;
      process.kill(target.pid, signal);
      if (signal) log.info('signal sent', { signal, pid: target.pid });
      return true;
    } catch (error) {
      if (codeOf(error) === 'ESRCH') return false;
      log.error('cannot signal the process', { pid: target.pid, error: messageOf(error), fix: TO_SIGNAL });
      record('Warning', 'SignalFailed', `Cannot signal process ${this.label(target)}: ${TO_SIGNAL}`);
      return false;
    }
  }

  private label({ pid }: Process): string {
    return `${this.settings.processName ?? ''}[${pid}]`;
  }
}
