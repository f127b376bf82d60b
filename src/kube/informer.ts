// The official client's informer keeps whole objects, lists without paging, and stops at the first 500.
import { pause } from '../system/pause.js';
import type { KubeClient, ListOptions } from './client.js';
import { hasStatus } from './errors.js';
import type { KubeObject } from './objects.js';
import type { Resource } from './resources.js';
import { trickle } from './trickle.js';
import { watch } from './watch.js';

export interface InformerOptions<Kept> extends Omit<ListOptions, 'signal'> {
  /** What to hold of an object; the rest is dropped at once. Undefined holds nothing. */
  keep: (object: KubeObject) => Kept | undefined;
  /** Called for the first list too, while `synced` is still false. A deleted object has no `next`. */
  onChange?: (next: Kept | undefined, previous: Kept | undefined) => void;
  /** Each failure; the informer tries again by itself. */
  onError?: (error: unknown) => void;
  /** A kind that the cluster does not serve counts as empty, and is looked for again from time to time. */
  optional?: boolean;
  /** The objects may be large, so a list is parsed one of them at a time. Not with `metadataOnly`. */
  large?: boolean;
  watchSeconds?: number;
}

const LONGEST_BACKOFF = 5000;
const LOOK_AGAIN_AFTER = 30_000;

export function keyOf({ namespace, name }: { namespace?: string; name: string }): string {
  return `${namespace ?? ''}/${name}`;
}

/** An up-to-date view of one kind of object. */
export class Informer<Kept> {
  /** The first list is complete. */
  synced = false;
  /** It has synced and its watch works, so it would notice a change. */
  current = false;
  private readonly entries = new Map<string, { version: string; kept: Kept }>();
  private resourceVersion?: string;
  private markSynced!: () => void;
  readonly whenSynced = new Promise<void>((resolve) => (this.markSynced = resolve));

  constructor(
    private readonly client: KubeClient,
    readonly kind: Resource,
    private readonly options: InformerOptions<Kept>,
  ) {}

  get(address: { namespace?: string; name: string }): Kept | undefined {
    return this.entries.get(keyOf(address))?.kept;
  }

  *values(): Generator<Kept> {
    for (const { kept } of this.entries.values()) yield kept;
  }

  /** Runs until the signal, and never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted;) {
      const started = Date.now();
      try {
        this.resourceVersion ??= await this.list(signal);
        await this.follow(this.resourceVersion, signal);
        failures = 0;
        // A proxy that ends every stream at once must not cause a busy loop.
        if (Date.now() - started < 1000) await pause(200, signal);
      } catch (error) {
        if (Date.now() - started > 2 * LONGEST_BACKOFF) failures = 0;
        if (!signal.aborted) await pause(this.recover(error, failures++), signal);
      }
    }
    this.current = false;
  }

  /** How long to wait before the next try. */
  private recover(error: unknown, failures: number): number {
    this.current = false;
    // 410: the server has forgotten this version. 504: it has not reached it, as after a restore from a backup.
    if (hasStatus(error, 404, 410, 504)) this.resourceVersion = undefined;
    if (hasStatus(error, 404) && this.options.optional) {
      this.finishList(new Set());
      this.current = true;
      return LOOK_AGAIN_AFTER;
    }
    if (!hasStatus(error, 410)) this.options.onError?.(error);
    return Math.min(100 * 2 ** failures, LONGEST_BACKOFF) * (0.5 + Math.random() / 2);
  }

  private async list(signal: AbortSignal): Promise<string> {
    const seen = new Set<string>();
    let version = '';
    const options = { ...this.options, signal };
    const pages = options.large ? trickle(this.client, this.kind, options) : this.client.pages(this.kind, options);
    for await (const page of pages) {
      version = page.resourceVersion;
      for (const object of page.items) {
        seen.add(keyOf(object.metadata));
        this.store(object);
      }
    }
    this.finishList(seen);
    return version;
  }

  private finishList(seen: ReadonlySet<string>): void {
    for (const key of this.entries.keys()) if (!seen.has(key)) this.forget(key);
    this.synced = true;
    this.markSynced();
  }

  private async follow(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const seconds = this.options.watchSeconds ?? 20 + Math.floor(Math.random() * 10);
    const onOpen = (): void => void (this.current = true);
    const events = watch(this.client, this.kind, { ...this.options, resourceVersion, seconds, signal, onOpen });
    for await (const { type, object } of events) {
      if (type === 'DELETED') this.forget(keyOf(object.metadata));
      else if (type !== 'BOOKMARK') this.store(object);
      this.resourceVersion = object.metadata.resourceVersion;
    }
  }

  private store(object: KubeObject): void {
    const key = keyOf(object.metadata);
    const version = object.metadata.resourceVersion ?? '';
    const previous = this.entries.get(key);
    if (previous?.version === version) return;
    this.guarded(() => {
      const kept = this.options.keep(object);
      if (kept === undefined) return this.forget(key);
      this.entries.set(key, { version, kept });
      this.options.onChange?.(kept, previous?.kept);
    });
  }

  private forget(key: string): void {
    const previous = this.entries.get(key);
    if (!previous) return;
    this.entries.delete(key);
    this.guarded(() => this.options.onChange?.(undefined, previous.kept));
  }

  /** One object that a caller cannot handle must not hide all that follow it. */
  private guarded(callback: () => void): void {
    try {
      callback();
    } catch (error) {
      this.options.onError?.(error);
    }
  }
}
