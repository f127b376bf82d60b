// When a pass may begin. Passes wait only for others that need the same servers.
import pLimit, { type LimitFunction } from 'p-limit';
import { remember } from '../../system/collections.js';
import type { Pass } from './schedule.js';

/** Work that comes this soon after a lane's last pass began waits for its end, and shares the next commit. */
const GATHER_FOR = 600;
/** A pass that hangs gives up its place. */
const PLACE_HELD_FOR = 10_000;

export class Lanes {
  private readonly youngest = new Map<string, { began: number }>();
  private readonly queues = new Map<string, { limit: LimitFunction; passes: number }>();

  constructor(private readonly concurrency: number) {}

  isOpen(lane: string, urgent: boolean): boolean {
    const running = this.youngest.get(`${urgent} ${lane}`);
    return !running || performance.now() - running.began > GATHER_FOR;
  }

  async run({ lane, urgent, claims }: Pass<unknown>, work: () => Promise<void>): Promise<void> {
    const name = `${urgent} ${lane}`;
    const servers = [...new Set(claims.flatMap(({ application }) => application.servers))].sort();
    const key = JSON.stringify([urgent, servers]);
    const queue = remember(this.queues, key, () => ({ limit: pLimit(this.concurrency), passes: 0 }));
    const mine = { began: performance.now() };
    this.youngest.set(name, mine);
    queue.passes++;
    const leave = await new Promise<() => void>((enter) => void queue.limit(() => new Promise<void>(enter)));
    const timer = setTimeout(leave, PLACE_HELD_FOR);
    try {
      await work();
    } finally {
      clearTimeout(timer);
      leave();
      if (this.youngest.get(name) === mine) this.youngest.delete(name);
      if (--queue.passes === 0) this.queues.delete(key);
    }
  }
}
