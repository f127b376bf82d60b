import { UnavailableError } from '../system/errors.js';
import type { HttpClient, HttpRequest } from './http.js';

/** Posts to URLs that are secrets: a failure names only the host. The HTTP client is loaded on first use. */
export class WebhookPoster {
  private http?: Promise<HttpClient>;

  constructor(private readonly signal: AbortSignal) {}

  async post(request: HttpRequest, type: string): Promise<void> {
    this.http ??= import('./http.js').then(({ HttpClient }) => new HttpClient({ timeout: 10_000 }));
    const target = new URL(request.url);
    const user = Buffer.from(decodeURIComponent(`${target.username}:${target.password}`)).toString('base64');
    const headers = { 'content-type': type, ...(target.username && { authorization: `Basic ${user}` }) };
    const { status } = await (await this.http).request({ ...request, method: 'POST', headers, signal: this.signal });
    // Slack answers a wrong token with a redirect.
    if (status >= 300) throw new UnavailableError(`${target.host} answered ${status}`);
  }

  async close(): Promise<void> {
    await (await this.http)?.close();
  }
}
