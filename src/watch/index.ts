import { resolve } from 'node:path';
import { InputError } from '../system/errors.js';
import { type Log, SILENT } from '../system/log.js';
import { MAX_DELAY, whileAlive } from './lifetime.js';
import { type Change, DEFAULT_PACE, ownView, Watcher } from './watcher.js';

export type { Change, Log };

export interface WatchOptions {
  /** Files and folders. They need not exist yet. */
  files: readonly string[];
  /** Ends the watching. */
  signal?: AbortSignal;
  /** False lets an invalid PEM file count as a change. */
  validate?: boolean;
  /** Hears why a change is held back. */
  onInvalid?: (faults: string[]) => void;
  /** Milliseconds between the polls behind the file events. The default is 5000. */
  interval?: number;
  /** Milliseconds of quiet that end a burst. The default is 100. */
  debounce?: number;
  /** `console` will do. The default is silence. */
  log?: Log;
}

/**
 * Calls `onChange` for each valid change after this call, one call at a time. It keeps the process alive, resolves
 * when `signal` is aborted, and rejects if a callback throws.
 */
export async function watchFiles(options: WatchOptions & { onChange: (change: Change) => unknown }): Promise<void> {
  const { onChange, signal = new AbortController().signal } = options;
  if (typeof onChange !== 'function') throw new InputError('onChange must be a function');
  const watcher = watcherFor(options);
  try {
    await whileAlive(async () => {
      for (let change; (change = await watcher.next(signal));) await onChange(change);
    });
  } finally {
    watcher.close();
  }
}

/** A signal that is aborted at the first valid change, with the change as its reason. It keeps no process alive. */
export function abortOnChange(options: WatchOptions): AbortSignal {
  const watcher = watcherFor(options);
  const changed = new AbortController();
  void watcher
    .next(options.signal ?? changed.signal)
    .then((change) => change && changed.abort(change))
    .finally(() => watcher.close());
  return changed.signal;
}

function watcherFor(options: WatchOptions): Watcher {
  const { files, validate = true, log = SILENT, onInvalid } = options;
  const { interval = DEFAULT_PACE.interval, debounce = DEFAULT_PACE.debounce } = options;
  if (!Array.isArray(files) || files.length === 0 || !files.every((file) => typeof file === 'string' && file !== '')) {
    throw new InputError('files must be a list of one or more paths');
  }
  if (!(interval >= 1 && debounce >= 0 && Math.max(interval, debounce) <= MAX_DELAY)) {
    throw new InputError(`interval must be from 1, and debounce from 0, to ${MAX_DELAY} milliseconds`);
  }
  const view = ownView(options.files.map((file) => resolve(file)));
  return new Watcher(view, { interval, debounce, validate, log, onInvalid });
}
