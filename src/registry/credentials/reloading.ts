import type { Credential } from '../types.js';

export interface Loaded {
  credentials: readonly Credential[];
  /** Milliseconds. For ever unless given. */
  lifetime?: number;
}

/** So that a broken script or a missing Secret is not tried again for each image. */
const FAILURE_LIFETIME = 5000;

/** Reads credentials once for each key, and again when they expire or are refused. Callers at one time share a read. */
export class Reloading {
  private readonly entries = new Map<string, { reading: Promise<Loaded>; expires: number; value?: Loaded }>();

  async get(
    key: string,
    refused: readonly Credential[] | undefined,
    read: () => Promise<Loaded>,
  ): Promise<readonly Credential[]> {
    const known = this.entries.get(key);
    // If someone else has reloaded since this caller read, that result is the one to try.
    const outdated = !known || known.expires <= Date.now() || (refused && known.value?.credentials === refused);
    if (!outdated) return (await known.reading).credentials;

    for (const [other, { expires }] of this.entries) if (expires <= Date.now()) this.entries.delete(other);
    const entry: NonNullable<typeof known> = { reading: read(), expires: Infinity };
    this.entries.set(key, entry);
    try {
      entry.value = await entry.reading;
      return entry.value.credentials;
    } finally {
      entry.expires = Date.now() + (entry.value ? (entry.value.lifetime ?? Infinity) : FAILURE_LIFETIME);
    }
  }
}
