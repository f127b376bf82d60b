import { pause } from '../system/pause.js';
import { Child, statusFor } from './child.js';
import { within } from './lifetime.js';
import { ownView, Watcher, type WatcherSettings } from './watcher.js';

export interface WrapperSettings extends WatcherSettings {
  files: string[];
  command: string[];
  gracePeriod: number;
  /** Either takes the place of a restart. */
  signal?: NodeJS.Signals;
  reload?: (signal: AbortSignal) => Promise<void>;
  onReady: () => void;
}

const PASSED_ON = ['SIGTERM', 'SIGINT', 'SIGQUIT', 'SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGALRM', 'SIGWINCH'] as const;

/** Runs a command, and again after each change, until it ends by itself or is told to. */
export class Wrapper {
  private readonly watcher: Watcher;
  private readonly leaving = new AbortController();
  private child?: Child;
  private restarting = false;
  private quitAt = -Infinity;

  constructor(private readonly settings: WrapperSettings) {
    this.watcher = new Watcher(ownView(settings.files), settings);
  }

  /** Gives the command's exit status. */
  async run(): Promise<number> {
    const passOn = (signal: NodeJS.Signals): void => this.passOn(signal);
    for (const signal of PASSED_ON) process.on(signal, passOn);
    try {
      this.settings.onReady();
      for (;;) {
        const status = await this.runOnce();
        if (status !== undefined) return status;
      }
    } finally {
      this.watcher.close();
      for (const signal of PASSED_ON) process.off(signal, passOn);
    }
  }

  /** Undefined if the command is to run again. */
  private async runOnce(): Promise<number | undefined> {
    const { command, files, gracePeriod, log } = this.settings;
    const leaving = this.leaving.signal;
    this.watcher.rebase();
    const child = (this.child = new Child(command, log));
    this.restarting = false;
    if (child.pid) log.info('watching', { pid: child.pid, files: files.join() });
    const [status] = await Promise.all([child.status, this.follow(child)]);
    if (leaving.aborted) child.sendToGroup('SIGTERM');
    if (leaving.aborted || !this.restarting) return status;
    // The files may have turned invalid while the command was stopping.
    await within(gracePeriod, () => this.watcher.fit(), leaving);
    return leaving.aborted ? statusFor(leaving.reason as NodeJS.Signals) : undefined;
  }

  private async follow(child: Child): Promise<void> {
    const { signal, reload, gracePeriod } = this.settings;
    while ((await this.watcher.next(child.ended)) && !this.leaving.signal.aborted) {
      if (reload) await reload(child.ended);
      else if (signal) child.send(signal);
      else {
        // SIGQUIT ends nginx slowly, but only makes Java print its threads. Time tells which it was.
        const undecided = this.quitAt + gracePeriod - performance.now();
        if (undecided > 0) await pause(undecided, child.ended);
        if (child.ended.aborted || this.leaving.signal.aborted) return;
        this.restarting = true;
        return child.stop(gracePeriod);
      }
    }
  }

  private passOn(signal: NodeJS.Signals): void {
    if (signal === 'SIGQUIT') this.quitAt = performance.now();
    const ends = ['SIGTERM', 'SIGINT', ...(this.restarting ? ['SIGQUIT', 'SIGHUP'] : [])];
    if (ends.includes(signal)) this.leaving.abort(signal);
    this.child?.send(signal);
  }
}
