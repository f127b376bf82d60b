import { formatDuration } from '../system/duration.js';
import { codeOf, InputError, messageOf, UnavailableError } from '../system/errors.js';
import { isLoopback } from '../system/proxy.js';
import { VERSION } from '../system/version.js';
import { type ConnectionOptions, Connections, type TlsSettings } from './connections.js';

export interface HttpOptions extends ConnectionOptions {
  /** Milliseconds for one request, from connecting to the last byte of the reply. 30 s unless given. */
  timeout?: number;
}

export interface HttpRequest {
  url: string | URL;
  method?: string;
  headers?: Record<string, string>;
  body?: string | Buffer;
  tls?: TlsSettings;
  /** In place of the environment's proxy. */
  proxy?: string;
  timeout?: number;
  /** 16 MiB unless given. */
  maxBytes?: number;
  signal?: AbortSignal;
}

/** Any status is a response. Header names are in lower case, and `url` is where the redirects ended. */
export interface HttpResponse {
  status: number;
  headers: Record<string, string | undefined>;
  body: Buffer;
  url: URL;
}

type Fault = 'unreachable' | 'certificate' | 'not-tls' | 'timeout' | 'cut-off' | 'too-large' | 'redirect' | 'cancelled';

/** No whole reply came. The message names the host only, since a path or query may hold a secret. */
export class HttpError extends UnavailableError {
  constructor(
    readonly fault: Fault,
    readonly url: URL,
    what: string,
  ) {
    super(`${url.host} ${what}`);
  }
}

const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const HEADERS_FOR_ANY_ORIGIN = new Set(['accept', 'content-type']);

/** HTTP over kept-alive connections, with proxies, private CAs, time-outs and size limits. It never retries. */
export class HttpClient {
  private readonly connections: Connections;
  private readonly timeout: number;

  constructor(options: HttpOptions = {}) {
    this.connections = new Connections(options);
    this.timeout = options.timeout ?? 30_000;
  }

  /** @throws HttpError, or InputError for a CA file or proxy setting that cannot be used */
  async request(first: HttpRequest): Promise<HttpResponse> {
    for (let request = first, hops = 0; ; hops++) {
      const response = await this.exchange(request);
      const next = redirected(request, response);
      if (!next) return response;
      if (hops === MAX_REDIRECTS) throw new HttpError('redirect', response.url, 'redirects in a loop');
      request = next;
    }
  }

  /** Ends all connections. The client can still be used afterwards. */
  close(): Promise<void> {
    return this.connections.close();
  }

  private async exchange(request: HttpRequest): Promise<HttpResponse> {
    const { method = 'GET', body, timeout = this.timeout, maxBytes = 16 * 2 ** 20, signal } = request;
    const url = new URL(request.url);
    const dispatcher = await this.connections.to(url, { ...request, timeout });
    const ending = new AbortController();
    const read = async (): Promise<HttpResponse> => {
      const headers = { 'user-agent': `lockstep/${VERSION}`, ...request.headers };
      const path = url.pathname + url.search;
      // Unless told otherwise, undici closes a connection after each HEAD.
      const reply = await dispatcher.request({
        reset: false,
        origin: url.origin,
        path,
        method,
        headers,
        body,
        signal: ending.signal,
      });
      const chunks: Buffer[] = [];
      let size = 0;
      for await (const chunk of reply.body as AsyncIterable<Buffer>) {
        if ((size += chunk.length) > maxBytes) {
          throw new HttpError('too-large', url, `sent more than the limit of ${maxBytes} bytes`);
        }
        chunks.push(chunk);
      }
      const named = Object.entries(reply.headers).map(([name, value]) => [name, [value].flat().join(', ')] as const);
      return { status: reply.statusCode, headers: Object.fromEntries(named), body: Buffer.concat(chunks), url };
    };

    return new Promise((resolve, reject) => {
      const release = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', cancel);
      };
      // undici hears of an abort only once it has connected, so the promise is settled here.
      const fail = (error: unknown): void => {
        release();
        reject(explained(error, url));
        ending.abort();
      };
      const cancel = (): void => fail(new HttpError('cancelled', url, 'was not waited for'));
      const late = (): void => fail(new HttpError('timeout', url, `did not answer within ${formatDuration(timeout)}`));
      const timer = setTimeout(late, Math.min(timeout, 2 ** 31 - 1));
      if (signal?.aborted) return cancel();
      signal?.addEventListener('abort', cancel);
      read().then(resolve, fail).finally(release);
    });
  }
}

function redirected(request: HttpRequest, { status, headers, url: from }: HttpResponse): HttpRequest | undefined {
  if (!REDIRECTS.has(status) || !headers.location) return undefined;
  // After these a write would turn into a read, whose success the caller would take for the write's.
  if (status < 307 && !['GET', 'HEAD'].includes(request.method ?? 'GET')) return undefined;
  const url = URL.canParse(headers.location, from.href) ? new URL(headers.location, from) : undefined;
  if (!url || !mayLeadTo(from, url)) throw new HttpError('redirect', from, 'redirects to an address that is not safe');
  if (url.origin === from.origin) return { ...request, url };
  if (request.body !== undefined) throw new HttpError('redirect', from, 'redirects a request body to another host');
  const kept = Object.entries(request.headers ?? {}).filter(([name]) => HEADERS_FOR_ANY_ORIGIN.has(name.toLowerCase()));
  return { ...request, url, headers: Object.fromEntries(kept) };
}

/** Whether to go where a server points: not from HTTPS to plain HTTP, and not from outside to this machine. */
export function mayLeadTo(from: URL, to: URL): boolean {
  if (to.protocol !== 'https:' && to.protocol !== 'http:') return false;
  if (isLoopback(to.hostname)) return isLoopback(from.hostname);
  return to.protocol === 'https:' || from.protocol === 'http:';
}

function explained(error: unknown, url: URL): Error {
  if (error instanceof HttpError || error instanceof InputError) return error;
  const [code, message] = [codeOf(error) ?? '', messageOf(error).trim()];
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG|^EPROTO$/.test(code)) {
    return new HttpError('not-tls', url, 'does not speak HTTPS');
  }
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY|INVALID_CA|INVALID_PURPOSE/.test(code)) {
    return new HttpError('certificate', url, `failed the TLS certificate check: ${message}`);
  }
  if (/^(ECONNRESET|EPIPE|UND_ERR_SOCKET|UND_ERR_RES_CONTENT_LENGTH_MISMATCH|HPE_.*)$/.test(code)) {
    return new HttpError('cut-off', url, 'closed the connection before its reply was complete');
  }
  if (code === 'UND_ERR_CONNECT_TIMEOUT') return new HttpError('timeout', url, 'did not accept a connection in time');
  return new HttpError('unreachable', url, `cannot be reached: ${message}`);
}

/** The body as JSON, or undefined if it is not JSON. */
export function jsonOf({ body }: { body: Buffer }): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

/** The milliseconds that `Retry-After` asks for, given in seconds or as a date. */
export function retryAfter({ headers }: HttpResponse): number | undefined {
  const value = headers['retry-after'] ?? '';
  const delay = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(delay) ? undefined : Math.max(delay, 0);
}

/** The `Link` with `rel="next"`, as given, resolved against the request. */
export function nextPage({ headers, url }: HttpResponse): URL | undefined {
  for (const [, target = '', parameters = ''] of (headers.link ?? '').matchAll(/<([^<>]*)>([^<]*)/g)) {
    const [, quoted, bare] = /;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))/i.exec(parameters) ?? [];
    if (!(quoted ?? bare ?? '').toLowerCase().split(' ').includes('next')) continue;
    if (!URL.canParse(target, url.href)) throw new HttpError('redirect', url, 'names a next page that is not a URL');
    return new URL(target, url);
  }
  return undefined;
}
