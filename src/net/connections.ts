import type { Dispatcher } from 'undici';
import { InputError } from '../system/errors.js';
import { proxyFor } from '../system/proxy.js';
import { readTextFile } from '../system/text-file.js';

export interface ConnectionOptions {
  /** PEM files of authorities to trust besides the usual ones. They are read again as they change. */
  caFiles?: readonly string[];
  /** Where the proxy and CA variables are read. */
  env?: NodeJS.ProcessEnv;
}

export interface TlsSettings {
  /** More authorities, as PEM text or as PEM files. */
  ca?: string;
  caFiles?: readonly string[];
  insecure?: boolean;
  /** A client certificate and its key, as PEM text. */
  cert?: string;
  key?: string;
}

interface Route {
  tls?: TlsSettings;
  proxy?: string;
  timeout: number;
}

const REREAD_AFTER = 2000;

/** One pool of connections for each combination of proxy and trust. A pool is replaced when its CA files change. */
export class Connections {
  private readonly pools = new Map<string, { authorities: string; dispatcher: Dispatcher }>();
  private readonly files = new Map<string, { text: string; readAt: number }>();

  constructor(private readonly options: ConnectionOptions) {}

  async to(url: URL, { tls = {}, proxy = proxyFor(url, this.options.env), timeout }: Route): Promise<Dispatcher> {
    const [{ Agent, ProxyAgent }, { createSecureContext, rootCertificates }] = await Promise.all([
      import('undici'),
      import('node:tls'),
    ]);
    const authorities = this.authorities(tls);
    const name = JSON.stringify([tls, proxy, timeout]);
    const pool = this.pools.get(name);
    if (pool?.authorities === authorities) return pool.dispatcher;

    if (proxy && !(URL.canParse(proxy) && /^(https?|socks5?):/i.test(proxy))) {
      throw new InputError('the proxy setting is not an http, https or socks5 URL');
    }
    const ca = authorities ? [...rootCertificates, authorities] : undefined;
    // Parsing the roots takes tens of milliseconds, so connections share one context.
    const secureContext = ca || tls.cert ? createSecureContext({ ca, cert: tls.cert, key: tls.key }) : undefined;
    const connect = { secureContext, rejectUnauthorized: !tls.insecure, timeout };
    const limits = { headersTimeout: 0, bodyTimeout: 0 };
    const dispatcher = proxy
      ? new ProxyAgent({ ...limits, uri: proxy, requestTls: connect, proxyTls: { ca, timeout }, proxyTunnel: false })
      : new Agent({ ...limits, connect });
    this.pools.set(name, { authorities, dispatcher });
    // Requests under way finish on the old connections.
    pool?.dispatcher.close().catch(() => undefined);
    return dispatcher;
  }

  async close(): Promise<void> {
    const pools = [...this.pools.values()];
    this.pools.clear();
    await Promise.all(pools.map(({ dispatcher }) => dispatcher.destroy()));
  }

  private authorities({ ca = '', caFiles = [] }: TlsSettings): string {
    const { env = process.env, caFiles: shared = [] } = this.options;
    const named = [...shared, ...caFiles].map((file) => this.read(file, true));
    // Node reads its variable only at start, and drops it as soon as any other authority is named.
    const ambient = [env.NODE_EXTRA_CA_CERTS, env.SSL_CERT_FILE].map((file) => (file ? this.read(file, false) : ''));
    return [ca, ...named, ...ambient].filter((text) => text !== '').join('\n');
  }

  private read(file: string, required: boolean): string {
    const known = this.files.get(file);
    if (known && Date.now() - known.readAt < REREAD_AFTER) return known.text;
    let text = known?.text ?? '';
    try {
      text = readCaFile(file);
    } catch (error) {
      // A file that is being replaced keeps its last good content.
      if (required && !known) throw error;
    }
    this.files.set(file, { text, readAt: Date.now() });
    return text;
  }
}

/** @throws InputError */
export function readCaFile(file: string): string {
  const certificates = certificatesIn(readTextFile(file).text);
  if (certificates.length === 0) throw new InputError('it holds no PEM certificate', { file });
  return certificates.join('\n');
}

/** The PEM certificates of a text, without the indentation and line endings that OpenSSL stumbles on. */
export function certificatesIn(text: string): string[] {
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => (block.match(/[^\r\n]+/g) ?? []).flatMap((line) => line.trim() || []).join('\n'));
}
