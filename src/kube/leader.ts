import { pause } from '../system/pause.js';
import { fieldsAt, numberAt, stringAt } from '../system/shape.js';
import type { KubeClient } from './client.js';
import { hasStatus } from './errors.js';
import type { KubeObject } from './objects.js';
import { LEASES } from './resources.js';

export interface ElectionOptions {
  namespace: string;
  name: string;
  /** Unique among the candidates that run at one time. */
  identity: string;
  /** The leader's work. It must stop writing when the signal fires; the Lease is released only after it returns. */
  lead: (signal: AbortSignal) => Promise<void>;
  onError?: (error: unknown) => void;
  /** How long others wait for a silent leader. It gives up after two thirds of that, and renews after a seventh. */
  leaseSeconds?: number;
}

/** Leader election on a Lease, compatible with client-go's. Clocks need not agree: only elapsed time is used. */
export class Election {
  leading = false;
  /** The Lease could be read at the last try, so this candidate could take over. */
  reachable = false;
  /** Who held the Lease when it was last read. */
  holder?: string;
  private readonly duration: number;
  private lease?: KubeObject;
  private unchangedSince = 0;

  constructor(
    private readonly client: KubeClient,
    private readonly options: ElectionOptions,
  ) {
    this.duration = (options.leaseSeconds ?? 15) * 1000;
  }

  /** Stands until the signal. A deposed leader stands again. Rejects only if `lead` does. */
  async run(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      const asked = performance.now();
      if ((await this.claim()) === 'held') await this.serveTerm(asked, stop);
      await pause(this.duration / 7, stop);
    }
  }

  private async serveTerm(since: number, stop: AbortSignal): Promise<void> {
    const [work, term] = [new AbortController(), new AbortController()];
    const endWork = (): void => {
      this.leading = false;
      work.abort();
    };
    this.leading = true;
    stop.addEventListener('abort', endWork);
    // The Lease is renewed until the work has really ended, even during a shutdown.
    const renewing = this.renew(since, term.signal, endWork);
    try {
      if (!stop.aborted) await this.options.lead(work.signal);
    } finally {
      endWork();
      stop.removeEventListener('abort', endWork);
      term.abort();
      await renewing;
      await this.release();
    }
  }

  private async renew(since: number, term: AbortSignal, depose: () => void): Promise<void> {
    // A timer of its own, so that a request that hangs cannot prolong the term.
    const deadlineAfter = (asked: number): NodeJS.Timeout =>
      setTimeout(depose, Math.max(0, asked + (this.duration * 2) / 3 - performance.now()));
    let deadline = deadlineAfter(since);
    for (;;) {
      await pause(this.duration / 7, term);
      if (term.aborted) break;
      const asked = performance.now();
      const outcome = await this.claim();
      if (outcome === 'taken') depose();
      if (outcome !== 'held') continue;
      clearTimeout(deadline);
      deadline = deadlineAfter(asked);
    }
    clearTimeout(deadline);
  }

  private async claim(): Promise<'held' | 'taken' | 'unknown'> {
    const { namespace, name, identity } = this.options;
    try {
      const lease = await this.limited((signal) => this.client.get(LEASES, { namespace, name, signal }));
      this.observe(lease);
      const patience = (numberAt(lease, 'spec', 'leaseDurationSeconds') ?? 0) * 1000;
      const free = !this.holder || this.holder === identity || performance.now() - this.unchangedSince > patience;
      if (!free) return 'taken';
      await this.write(this.claimed(lease));
      return 'held';
    } catch (error) {
      // A conflict is another candidate's write; the next read shows whose.
      if (hasStatus(error, 409)) return 'unknown';
      this.reachable = false;
      this.options.onError?.(error);
      return 'unknown';
    }
  }

  private observe(lease: KubeObject | undefined): void {
    if (JSON.stringify(lease?.spec) !== JSON.stringify(this.lease?.spec)) this.unchangedSince = performance.now();
    this.lease = lease;
    this.holder = stringAt(lease, 'spec', 'holderIdentity') || undefined;
    this.reachable = true;
  }

  private claimed(lease: KubeObject | undefined): KubeObject {
    const { namespace, name, identity } = this.options;
    const now = new Date().toISOString().replace('Z', '000Z');
    const leaseTransitions = (numberAt(lease, 'spec', 'leaseTransitions') ?? -1) + 1;
    const spec = {
      ...fieldsAt(lease, 'spec'),
      ...(this.holder !== identity && { holderIdentity: identity, acquireTime: now, leaseTransitions }),
      leaseDurationSeconds: Math.ceil(this.duration / 1000),
      renewTime: now,
    };
    return { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata: lease?.metadata ?? { namespace, name }, spec };
  }

  /** Lets a standby take over at once. */
  private async release(): Promise<void> {
    if (!this.lease || this.holder !== this.options.identity) return;
    try {
      await this.write({ ...this.lease, spec: { ...fieldsAt(this.lease, 'spec'), holderIdentity: '' } });
    } catch (error) {
      if (!hasStatus(error, 409)) this.options.onError?.(error);
    }
  }

  private async write(lease: KubeObject): Promise<void> {
    const { namespace, resourceVersion } = lease.metadata;
    const written = await this.limited((signal) =>
      resourceVersion
        ? this.client.replace(LEASES, lease, undefined, signal)
        : this.client.create(LEASES, { namespace, signal }, lease),
    );
    this.observe(written);
  }

  /** Short enough that a dead connection leaves time for another try within the term. */
  private limited<Result>(request: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    return request(AbortSignal.timeout(Math.ceil(this.duration / 3)));
  }
}
