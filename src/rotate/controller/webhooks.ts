import type { HttpClient, HttpRequest } from '../../net/http.js';
import { UnavailableError } from '../../system/errors.js';
import type { Alerts } from './settings.js';

const JSON_TYPE = 'application/json';

/** Reloader's alerts and its `--webhook-url`. The HTTP client is loaded on first use. */
export class Webhooks {
  private http?: Promise<HttpClient>;

  constructor(private readonly signal: AbortSignal) {}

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

  async close(): Promise<void> {
    await (await this.http)?.close();
  }

  private async post(request: HttpRequest, type: string): Promise<void> {
    this.http ??= import('../../net/http.js').then(({ HttpClient }) => new HttpClient({ timeout: 10_000 }));
    const target = new URL(request.url);
    const user = Buffer.from(decodeURIComponent(`${target.username}:${target.password}`)).toString('base64');
    const headers = { 'content-type': type, ...(target.username && { authorization: `Basic ${user}` }) };
    const { status } = await (await this.http).request({ ...request, method: 'POST', headers, signal: this.signal });
    // Slack answers a wrong token with a redirect.
    if (status >= 300) throw new UnavailableError(`${target.host} answered ${status}`);
  }
}
