export interface QueueOptions {
  /** Gives the time at which the key wants another turn, if it does. */
  work: (key: string, waited: number) => Promise<number | undefined>;
  /** The key is tried again, later each time. */
  onError: (key: string, error: unknown) => void;
  onAdd?: () => void;
  concurrency: number;
}

const LONGEST_BACKOFF = 10_000;
const LONGEST_TIMER = 2 ** 31 - 1;

/** Keys that need work. A key is in it at most once, and is never worked on twice at a time. */
export class WorkQueue {
  private readonly waiting = new Map<string, number>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly failures = new Map<string, number>();
  private state: 'new' | 'started' | 'stopped' = 'new';

  constructor(private readonly options: QueueOptions) {}

  get depth(): number {
    return this.waiting.size;
  }

  add(key: string): void {
    if (this.state === 'stopped' || this.waiting.has(key)) return;
    this.waiting.set(key, Date.now());
    this.options.onAdd?.();
    // Events that came together are taken together.
    setImmediate(() => this.dispatch());
  }

  start(): void {
    if (this.state === 'new') this.state = 'started';
    this.dispatch();
  }

  async stop(): Promise<void> {
    this.state = 'stopped';
    for (const timer of this.timers.values()) clearTimeout(timer);
    await Promise.all(this.running.values());
  }

  private dispatch(): void {
    for (const [key, since] of this.waiting) {
      if (this.state !== 'started' || this.running.size >= this.options.concurrency) return;
      if (this.running.has(key)) continue;
      this.waiting.delete(key);
      const turn = this.takeTurn(key, Date.now() - since).finally(() => {
        this.running.delete(key);
        this.dispatch();
      });
      this.running.set(key, turn);
    }
  }

  private async takeTurn(key: string, waited: number): Promise<void> {
    clearTimeout(this.timers.get(key));
    this.timers.delete(key);
    let next: number | undefined;
    try {
      next = await this.options.work(key, waited);
      this.failures.delete(key);
    } catch (error) {
      const failures = this.failures.get(key) ?? 0;
      this.failures.set(key, failures + 1);
      next = Date.now() + Math.min(100 * 2 ** failures, LONGEST_BACKOFF);
      this.options.onError(key, error);
    }
    if (next === undefined || this.state === 'stopped') return;
    const delay = Math.min(Math.max(next - Date.now(), 0), LONGEST_TIMER);
    this.timers.set(
      key,
      setTimeout(() => this.add(key), delay),
    );
  }
}
