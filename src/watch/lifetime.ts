import { pause } from '../system/pause.js';

/** The longest that a timer can wait. */
export const MAX_DELAY = 2 ** 31 - 1;

/** Keeps the process alive during the work, which a watcher alone does not. */
export async function whileAlive<Result>(work: () => Promise<Result>): Promise<Result> {
  const anchor = setInterval(() => undefined, MAX_DELAY);
  try {
    return await work();
  } finally {
    clearInterval(anchor);
  }
}

/** Whether the condition came true before the time was up or the signal aborted. */
export async function within(milliseconds: number, condition: () => boolean, signal?: AbortSignal): Promise<boolean> {
  const deadline = performance.now() + milliseconds;
  for (let step = 10; !condition(); step = Math.min(step * 2, 200)) {
    const left = deadline - performance.now();
    if (left <= 0 || signal?.aborted) return false;
    await pause(Math.min(step, left), signal);
  }
  return true;
}
