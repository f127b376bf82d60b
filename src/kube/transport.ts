import type { Agent, IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { formatDuration } from '../system/duration.js';
import { messageOf } from '../system/errors.js';
import { http, https } from '../system/node-http.js';
import { proxyFor } from '../system/proxy.js';
import { stringAt } from '../system/shape.js';
import { VERSION } from '../system/version.js';
import type { ClusterConfig } from './config.js';
import { KubeError } from './errors.js';

export type Query = Record<string, string | number | boolean | readonly string[] | undefined>;

export interface KubeRequest {
  method?: string;
  path: string;
  query?: Query;
  headers?: Record<string, string>;
  body?: unknown;
  /** Milliseconds of silence after which the request, or the reading of its reply, fails. */
  timeout?: number;
  signal?: AbortSignal;
}

const SILENCE = 30_000;
const MAX_ERROR_CHARACTERS = 64 * 1024;

/** One API server over kept-alive connections. It uses no library, so that a sidecar stays small. */
export class Transport {
  private agent?: Promise<Agent>;

  constructor(readonly config: ClusterConfig) {}

  url(path: string, query: Query = {}): URL {
    const url = new URL(this.config.server.replace(/\/+$/, '') + path);
    for (const [key, value] of Object.entries(query)) {
      for (const item of [value ?? []].flat()) url.searchParams.append(key, String(item));
    }
    return url;
  }

  /** The TLS settings, agent and headers of a request. A WebSocket takes the same. */
  async options(renew = false): Promise<RequestOptions & { headers: Record<string, string | string[]> }> {
    const { ca, insecure, serverName, headers } = this.config;
    const { authorization, cert, key } = await this.config.identity(renew);
    return {
      agent: await (this.agent ??= this.createAgent()),
      ca: ca?.(),
      cert,
      key,
      rejectUnauthorized: !insecure,
      ...(serverName && { servername: serverName }),
      headers: { 'user-agent': `lockstep/${VERSION}`, ...headers, ...(authorization && { authorization }) },
    };
  }

  /**
   * Sends a request, and gives the reply to read once its status is a success.
   * @throws KubeError
   */
  async open(request: KubeRequest): Promise<IncomingMessage> {
    let response = await this.send(request, false);
    if (response.statusCode === 401) {
      response.resume();
      response = await this.send(request, true);
    }
    if ((response.statusCode ?? 0) >= 300) throw await refusalIn(response);
    return response;
  }

  /** A failure of the connection, as a KubeError. */
  broken(error: unknown): KubeError {
    if (error instanceof KubeError) return error;
    return new KubeError(
      0,
      `the API server at ${new URL(this.config.server).host} did not answer: ${messageOf(error)}`,
    );
  }

  close(): void {
    void this.agent?.then((agent) => agent.destroy());
    this.agent = undefined;
  }

  private async send(request: KubeRequest, renew: boolean): Promise<IncomingMessage> {
    const { method = 'GET', timeout = SILENCE, signal } = request;
    const url = this.url(request.path, request.query);
    const options = await this.options(renew);
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const content = body && { 'content-type': 'application/json', 'content-length': String(body.length) };
    const headers = { ...options.headers, accept: 'application/json', ...content, ...request.headers };

    return new Promise((resolve, reject) => {
      let reply: IncomingMessage | undefined;
      const scheme = url.protocol === 'http:' ? http : https;
      const outgoing = scheme.request(url, { ...options, method, headers, timeout, signal }, (response) => {
        resolve((reply = response));
      });
      outgoing.on('timeout', () => (reply ?? outgoing).destroy(new Error(`silent for ${formatDuration(timeout)}`)));
      outgoing.on('error', (error) => reject(this.broken(error)));
      outgoing.end(body);
    });
  }

  private async createAgent(): Promise<Agent> {
    const { server } = this.config;
    const proxy = this.config.proxy ?? proxyFor(new URL(server));
    if (proxy) return new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, { keepAlive: true });
    return new (server.startsWith('http:') ? http : https).Agent({ keepAlive: true, maxFreeSockets: 16 });
  }
}

async function refusalIn(response: IncomingMessage): Promise<KubeError> {
  const status = response.statusCode ?? 0;
  let message: string | undefined;
  try {
    let text = '';
    for await (const chunk of response.setEncoding('utf8')) {
      if ((text += chunk as string).length > MAX_ERROR_CHARACTERS) break;
    }
    message = stringAt(JSON.parse(text), 'message');
  } catch {
    // A proxy's error page, or a reply that was cut off: the status says enough.
  }
  const retryAfter = Number(response.headers['retry-after']) * 1000 || undefined;
  return new KubeError(status, message ?? `the API server answered ${status}`, retryAfter);
}
