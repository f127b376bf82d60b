import type { Repositories } from '../argocd/repositories.js';
import { normalizeRepositoryUrl } from '../git/url.js';
import { remember } from '../system/collections.js';
import { UnavailableError } from '../system/errors.js';

export interface Store extends Repositories {
  close(): Promise<void>;
}

interface Share {
  key: string;
  store: Promise<Store>;
  users: number;
  /** When its first fetch ended. */
  fetched?: number;
}

const FRESH_FOR = 1000;

/** Lets requests that overlap share a fetch, so that a long first clone is made once. Any later request fetches anew. */
export class SharedRepositories {
  private readonly shares = new Map<string, Share>();
  private readonly closing = new Map<string, Promise<void>>();

  constructor(private readonly newStore: () => Promise<Store>) {}

  async use(work: (repositories: Repositories) => Promise<void>): Promise<void> {
    const joined = new Map<string, Share>();
    let ended = false;
    const open: Repositories['open'] = async (address, asker) => {
      // One source may fail while another still loads. A share that it joined now would never be left.
      if (ended) throw new UnavailableError('the request has ended');
      const key = JSON.stringify([normalizeRepositoryUrl(address.repoURL), address.chart, address.targetRevision]);
      const share = remember(joined, key, () => this.join(key));
      try {
        return await (await share.store).open(address, asker);
      } finally {
        share.fetched ??= Date.now();
      }
    };
    try {
      await work({ open });
    } finally {
      ended = true;
      for (const share of joined.values()) this.leave(share);
    }
  }

  async idle(): Promise<void> {
    await Promise.all(this.closing.values());
  }

  private join(key: string): Share {
    let share = this.shares.get(key);
    if (!share || Date.now() - (share.fetched ?? Infinity) > FRESH_FOR) {
      // A clone that is still held would be made a second time beside it.
      share = { key, store: Promise.resolve(this.closing.get(key)).then(this.newStore), users: 0 };
      this.shares.set(key, share);
    }
    share.users++;
    return share;
  }

  private leave(share: Share): void {
    if (--share.users > 0) return;
    const { key } = share;
    if (this.shares.get(key) === share) this.shares.delete(key);
    const closed = Promise.allSettled([this.closing.get(key), share.store.then((store) => store.close())]).then(() => {
      if (this.closing.get(key) === closed) this.closing.delete(key);
    });
    this.closing.set(key, closed);
  }
}
