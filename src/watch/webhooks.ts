import { messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { http, https } from '../system/node-http.js';
import { pause } from '../system/pause.js';
import type { ReloadMetrics } from './metrics.js';

export interface WebhookSettings {
  urls: URL[];
  method: string;
  status: number;
  /** The number of tries in all. */
  tries: number;
  retryDelay: number;
  log: Log;
  metrics: ReloadMetrics;
}

const TIMEOUT = 30_000;

/** Calls every reload URL. One that fails does not delay the others. */
export async function callWebhooks(settings: WebhookSettings, signal: AbortSignal): Promise<void> {
  await Promise.all(settings.urls.map((url) => callWithRetries(url, settings, signal)));
}

async function callWithRetries(url: URL, settings: WebhookSettings, signal: AbortSignal): Promise<void> {
  const { method, tries, retryDelay, log, metrics } = settings;
  // The user, password and query may be secret.
  const webhook = url.origin + url.pathname;
  for (let attempt = 1; attempt <= tries; attempt++) {
    if (attempt > 1) await pause(retryDelay, signal);
    const started = performance.now();
    const answer = await statusOf(url, method, signal).catch(messageOf);
    if (signal.aborted) return;
    if (typeof answer === 'number') metrics.answered(webhook, answer);
    if (answer === settings.status) {
      metrics.succeeded(webhook, (performance.now() - started) / 1000);
      return log.info('reloaded', { webhook });
    }
    const error = typeof answer === 'number' ? `it answered ${answer}, not ${settings.status}` : answer;
    metrics.failed(webhook, typeof answer === 'number' ? 'client_response' : 'client_request_do');
    log.warn('the reload call failed', { webhook, attempt, error });
  }
  metrics.failed(webhook, 'retries_exhausted');
  log.error('not reloaded; the process may still have the old files', { webhook });
}

// Node's own client: undici would take much of a sidecar's memory.
function statusOf(url: URL, method: string, signal: AbortSignal): Promise<number> {
  const { request } = url.protocol === 'https:' ? https : http;
  return new Promise((resolve, reject) => {
    const outgoing = request(url, { method, signal, timeout: TIMEOUT, agent: false }, (response) => {
      resolve(response.statusCode ?? 0);
      response.on('error', reject).resume();
    });
    outgoing.on('timeout', () => outgoing.destroy(new Error('it gave no answer in time')));
    outgoing.on('error', reject).end();
  });
}
