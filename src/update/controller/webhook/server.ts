import { once } from 'node:events';
import { existsSync } from 'node:fs';
import http, { type IncomingMessage, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { readBody } from '../../../net/body.js';
import {
  followKeyPair,
  type KeyPair,
  type KeyPairFiles,
  readKeyPair,
  TlsServer,
  type TlsServerOptions,
} from '../../../net/tls-server.js';
import { InputError, messageOf } from '../../../system/errors.js';
import type { Log } from '../../../system/log.js';
import type { Hint } from './hint.js';
import { type Delivery, type Sender, SENDERS } from './senders.js';

export interface WebhookSettings {
  listen: { host?: string; port: number };
  /** Without it, plain HTTP. */
  tls?: TlsServerOptions &
    KeyPairFiles & {
      /** Serves until the files are there. */
      standIn?: () => Promise<KeyPair>;
    };
  /**
   * A sender's secret as it is now.
   * @throws InputError if it cannot be read
   */
  secretOf: (name: string) => string | undefined;
  /** False: a sender with no secret is open to all, and not off. */
  requireSecret: boolean;
  /** Accepted hints in an hour; 0 for the built-in limit alone. */
  perHour: number;
}

interface Parts {
  /** It ends once the hint cannot be lost. */
  take: (hint: Hint) => Promise<void>;
  log: Log;
  requests: { inc(labels: Record<string, string>): void };
}

const REPLIES = {
  accepted: [200, 'accepted'],
  ignored: [200, 'ignored: it is not the push of an image'],
  invalid: [400, 'the body is not JSON that names a repository'],
  'unknown-type': [400, `?type= must be one of ${Object.keys(SENDERS).join(', ')}`],
  unauthorized: [401, 'the secret is wrong, or none is set for this type'],
  'too-large': [413, 'the body is over 1 MiB'],
  limited: [429, 'too many requests'],
  unavailable: [503, 'the hint could not be taken; send it again'],
} as const;
type Result = keyof typeof REPLIES;

const MAX_BODY = 1024 * 1024;
const MAX_CONNECTIONS = 512;
// Longer than an Ingress keeps an idle connection, or it would lose a hint on one that is just being closed.
const KEEP_ALIVE = 100_000;
const RECEIVE_WITHIN = 30_000;
const HOUR = 3_600_000;
const BUILT_IN_RATE = { count: 1000, within: 10_000 };

export class WebhookServer {
  listening = false;
  private readonly rate: typeof BUILT_IN_RATE;
  private tokens: number;
  private filledAt = performance.now();

  constructor(
    private readonly settings: WebhookSettings,
    private readonly parts: Parts,
  ) {
    this.rate = settings.perHour > 0 ? { count: settings.perHour, within: HOUR } : BUILT_IN_RATE;
    this.tokens = this.rate.count;
  }

  /** @throws InputError if it cannot listen */
  async run(signal: AbortSignal): Promise<void> {
    const { listen, tls } = this.settings;
    const { log } = this.parts;
    const handle: RequestListener = (request, response) => {
      void this.answer(request).then(([status, text]) => {
        const headers = { 'content-type': 'text/plain', ...(!request.complete && { connection: 'close' }) };
        response.writeHead(status, headers).end(`${text}\n`);
      });
    };
    const secure = tls && new TlsServer(handle, tls);
    const standIn = tls && !existsSync(tls.certFile) ? tls.standIn : undefined;
    if (standIn) log.warn('the webhook has no certificate, and serves one that nobody trusts', { file: tls?.certFile });
    if (tls) secure?.use((await standIn?.()) ?? readKeyPair(tls));
    const server = secure ?? plainServer(handle);
    log.info('taking webhooks', { listen: await server.listen(listen), tls: tls !== undefined });
    this.listening = true;
    const onError = (error: unknown): void => {
      if (tls?.standIn && !existsSync(tls.certFile)) return;
      log.error("cannot use the webhook's certificate", { error: messageOf(error) });
    };
    if (tls)
      await followKeyPair(tls, (pair) => secure?.use(pair) && log.info('serving a new certificate'), onError, signal);
    else if (!signal.aborted) await once(signal, 'abort');
    this.listening = false;
    await server.close();
  }

  private async answer(request: IncomingMessage): Promise<readonly [number, string]> {
    const [, path, search] = /^([^?]*)\??(.*)$/s.exec(request.url ?? '') ?? [];
    if (path === '/healthz') return [200, 'ok'];
    if (path !== '/webhook') return [404, 'not found'];
    if (request.method !== 'POST') return [405, 'only POST'];
    const query = new URLSearchParams(search);
    const type = (query.get('type') || String(request.headers['x-registry-type'])).toLowerCase();
    const sender = Object.hasOwn(SENDERS, type) ? SENDERS[type] : undefined;
    let result: Result = 'unknown-type';
    try {
      const body = await readBody(request, MAX_BODY);
      if (sender) result = body ? await this.receive(sender, { headers: request.headers, query, body }) : 'too-large';
    } catch (error) {
      result = 'unavailable';
      if (request.complete) this.parts.log.error('cannot take a hint', { type, error: messageOf(error) });
    }
    this.parts.requests.inc({ type: sender ? type : 'unknown', result });
    return REPLIES[result];
  }

  private async receive(sender: Sender, delivery: Delivery): Promise<Result> {
    const secret = this.settings.secretOf(sender.name);
    if (secret ? !sender.isSignedBy(secret, delivery) : this.settings.requireSecret) return 'unauthorized';
    const payload = jsonIn(delivery.body);
    const hint = payload === undefined ? undefined : sender.read(payload, delivery);
    if (hint === undefined || hint === 'ignored') return hint ?? 'invalid';
    // Only now, so that strangers cannot use up the registry's allowance.
    if (!this.takeToken()) return 'limited';
    await this.parts.take(hint);
    return 'accepted';
  }

  private takeToken(): boolean {
    const [{ count, within }, now] = [this.rate, performance.now()];
    this.tokens = Math.min(this.tokens + ((now - this.filledAt) * count) / within, count);
    this.filledAt = now;
    if (this.tokens < 1) return false;
    this.tokens--;
    return true;
  }
}

function jsonIn(body: Buffer): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    return undefined;
  }
}

function plainServer(handle: RequestListener): Pick<TlsServer, 'listen' | 'close'> {
  const limits = { headersTimeout: RECEIVE_WITHIN, requestTimeout: RECEIVE_WITHIN, keepAliveTimeout: KEEP_ALIVE };
  const server = http.createServer(limits, handle);
  server.maxConnections = MAX_CONNECTIONS;
  return {
    async listen(where) {
      await once(server.listen(where), 'listening').catch((error: unknown) => {
        throw new InputError(`cannot listen on ${where.host ?? ''}:${where.port}: ${messageOf(error)}`);
      });
      const { address, family, port } = server.address() as AddressInfo;
      return `${family === 'IPv6' ? `[${address}]` : address}:${port}`;
    },
    close: () => Promise.resolve(server.close().closeAllConnections()),
  };
}
