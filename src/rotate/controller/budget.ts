import type { Settings } from './settings.js';

/** How many restarts may begin, across all namespaces. */
export class Budget {
  private readonly inProgress = new Map<string, number>();
  private readonly waiting = new Set<string>();
  private tokens: number;
  private filledAt = Date.now();

  constructor(
    private readonly settings: Pick<Settings, 'maxRestarts' | 'rate'>,
    private readonly wake: (namespace: string) => void,
  ) {
    this.tokens = settings.rate?.burst ?? Infinity;
  }

  /** The restarts that a namespace may have in progress, given the others'. */
  slotsFor(namespace: string): number {
    const others = [...this.inProgress].filter(([name]) => name !== namespace);
    return others.reduce((free, [, count]) => free - count, this.settings.maxRestarts);
  }

  /** The restarts that the rate lets begin now. */
  starts(now: number): number {
    const { rate } = this.settings;
    if (rate)
      this.tokens = Math.min(rate.burst, this.tokens + (Math.max(0, now - this.filledAt) / 1000) * rate.perSecond);
    this.filledAt = now;
    return Math.floor(this.tokens);
  }

  /** Called with no `await` since the plan was made, so that two namespaces cannot take one slot. */
  settle(namespace: string, use: { inProgress: number; begun: number; wantsMore: boolean }): void {
    const freed = use.inProgress < (this.inProgress.get(namespace) ?? 0);
    this.tokens -= use.begun;
    if (use.inProgress > 0) this.inProgress.set(namespace, use.inProgress);
    else this.inProgress.delete(namespace);
    this.waiting.delete(namespace);
    if (freed) this.waiting.forEach(this.wake);
    if (use.wantsMore) this.waiting.add(namespace);
  }
}
