import { type FSWatcher, watch } from 'node:fs';
import { basename } from 'node:path';
import { codeOf } from '../system/errors.js';
import type { Snapshot } from './snapshot.js';

export interface Pace {
  /** Milliseconds between polls, which catch what file events miss. */
  interval: number;
  /** Milliseconds of quiet that end a burst of events. */
  debounce: number;
}

const LONGEST_BURST = 20;

/** Calls `look` after each burst of file events, and at each poll. It keeps no process alive. */
export class Triggers {
  private watchers: FSWatcher[] = [];
  private readonly poll: NodeJS.Timeout;
  private burst?: { timer: NodeJS.Timeout; deadline: number };

  constructor(
    private readonly pace: Pace,
    private readonly look: (polling: boolean) => void,
  ) {
    this.poll = setInterval(() => this.burst ?? look(true), pace.interval).unref();
  }

  /** Listens afresh, since a folder may be a new one under an old name. Gives the reasons why some could not be. */
  listen(folders: Snapshot['folders']): string[] {
    const old = this.watchers.splice(0);
    const failures = new Set<string>();
    for (const [folder, entries] of folders) {
      const heard = (_: string, entry: string | null): void => {
        if (entries === 'all' || !entry || entries.has(entry) || entry === basename(folder)) this.soon();
      };
      try {
        this.watchers.push(watch(folder, { persistent: false }, heard).on('error', () => this.soon()));
      } catch (error) {
        if (codeOf(error) !== 'ENOENT') failures.add(`no file events (${codeOf(error)}), so changes wait for the poll`);
      }
    }
    for (const watcher of old) watcher.close();
    return [...failures];
  }

  /** As if a file event had come. */
  soon(): void {
    if (this.burst) {
      // A file that is written without pause must not hide the others for ever.
      if (performance.now() < this.burst.deadline) this.burst.timer.refresh();
      return;
    }
    const timer = setTimeout(() => {
      this.burst = undefined;
      this.look(false);
    }, this.pace.debounce).unref();
    this.burst = { timer, deadline: performance.now() + LONGEST_BURST * this.pace.debounce };
  }

  close(): void {
    clearInterval(this.poll);
    clearTimeout(this.burst?.timer);
    this.listen(new Map());
  }
}
