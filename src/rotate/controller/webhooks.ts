import { WebhookPoster } from '../../net/webhook-poster.js';
import type { Alerts } from './settings.js';

const JSON_TYPE = 'application/json';

/** Reloader's alerts and its `--webhook-url`. */
export class Webhooks extends WebhookPoster {
  /** Words between asterisks are bold, where the sink can show that. */
  alert({ url, sink, proxy, prefix }: Alerts, message: string): Promise<void> {
    const text = prefix ? `${prefix} : ${message}` : message;
    if (!['slack', 'teams', 'gchat'].includes(sink)) {
      return this.post({ url, proxy, body: text.replaceAll('*', '') }, 'text/plain');
    }
    const payload = sink === 'slack' ? { attachments: [{ text, color: 'good', author_name: 'Reloader' }] } : { text };
    return this.post({ url, proxy, body: JSON.stringify(payload) }, JSON_TYPE);
  }

  announceChange(url: string): Promise<void> {
    return this.post({ url, body: JSON.stringify({ webhook: 'update successful' }) }, JSON_TYPE);
  }
}
