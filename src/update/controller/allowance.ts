/** The changes that may still be made in this interval, shared by all passes. */
export class Allowance {
  private left: number;
  private period = 0;

  constructor(private readonly most = Infinity) {
    this.left = most;
  }

  renew(): void {
    this.left = this.most;
    this.period++;
  }

  /** For one pass. It gives back what it did not use, so that a repository that refuses pushes starves no other. */
  open(): { take: (wanted: number) => number; settle: (used: number) => void } {
    let [taken, period] = [0, this.period];
    return {
      take: (wanted) => {
        const granted = Math.min(wanted, this.left);
        this.left -= granted;
        [taken, period] = [taken + granted, this.period];
        return granted;
      },
      settle: (used) => {
        if (period === this.period) this.left += Math.max(taken - used, 0);
      },
    };
  }
}
