import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { recordEvent } from '../../kube/events.js';
import type { WebhookPoster } from '../../net/webhook-poster.js';
import type { Entry } from './book.js';
import { FORMATS } from './messages.js';

export interface Outlet {
  name: string;
  /** The least milliseconds between two rounds. */
  gap: number;
  takes(entry: Entry): boolean;
  /** Calls `told` for what has arrived, and throws if anything has not. */
  send(entries: readonly Entry[], told: (entries: readonly Entry[]) => void): Promise<void>;
}

export interface Webhook {
  kind: keyof typeof FORMATS;
  /** Asked for each message, since its file may change. */
  url: () => string;
}

const EVENTS_AT_ONCE = 4;

/** One namespace that refuses Events holds up no other's. */
export function eventOutlet(client: KubeClient): Outlet {
  return {
    name: 'event',
    gap: 0,
    takes: ({ on }) => on !== undefined,
    async send(entries, told) {
      const failures: unknown[] = [];
      await pLimit(EVENTS_AT_ONCE).map(entries, async (entry) => {
        const { code, message, fix } = entry.finding;
        const reason = code.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase());
        const text = `${code}: ${message}${fix ? ` Fix: ${fix}` : ''}`;
        try {
          if (entry.on) await recordEvent(client, entry.on, { type: 'Warning', reason, message: text });
          told([entry]);
        } catch (error) {
          failures.push(error);
        }
      });
      if (failures.length > 0) throw failures[0];
    },
  };
}

export function webhookOutlet({ kind, url }: Webhook, poster: WebhookPoster, sender: string, gap: number): Outlet {
  const { most, body } = FORMATS[kind];
  return {
    name: kind,
    gap,
    takes: () => true,
    async send(entries, told) {
      for (let start = 0; start < entries.length; start += most) {
        const batch = entries.slice(start, start + most);
        const findings = batch.map(({ finding }) => finding);
        await poster.post({ url: url(), body: JSON.stringify(body(findings, sender)) }, 'application/json');
        told(batch);
      }
    },
  };
}
