import { createPrivateKey, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { RequestListener } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { InputError, messageOf } from '../system/errors.js';
import { pause } from '../system/pause.js';
import { readTextFile } from '../system/text-file.js';
import { certificatesIn, readCaFile } from './connections.js';

/** PEM texts. `ca` is for the clients' certificates. */
export interface KeyPair {
  cert: string;
  key: string;
  ca?: string;
}

export interface KeyPairFiles {
  certFile: string;
  keyFile: string;
  clientCaFile?: string;
}

export interface TlsServerOptions extends Pick<SecureContextOptions, 'minVersion' | 'maxVersion' | 'ciphers'> {
  /** Refuses a client without a certificate from the key pair's `ca`. */
  verifyClients?: boolean;
}

const MAX_CONNECTIONS = 512;
const RECEIVE_WITHIN = 30_000;
// Longer than Go's clients keep an idle connection, so that they never send on one that is just being closed.
const KEEP_ALIVE = 100_000;
const DRAIN_FOR = 2000;
const REREAD_AFTER = 1000;

/** An HTTPS server whose certificate can be replaced while it runs. No handshake succeeds before the first `use`. */
export class TlsServer {
  /** When the certificate in use expires, in epoch milliseconds. */
  expires?: number;
  private readonly server: https.Server;
  private pair?: KeyPair;

  constructor(
    handle: RequestListener,
    private readonly options: TlsServerOptions = {},
  ) {
    const limits = { handshakeTimeout: RECEIVE_WITHIN, headersTimeout: RECEIVE_WITHIN, requestTimeout: RECEIVE_WITHIN };
    const requestCert = options.verifyClients;
    this.server = https.createServer({ ...limits, requestCert, keepAliveTimeout: KEEP_ALIVE }, handle);
    this.server.maxConnections = MAX_CONNECTIONS;
  }

  /**
   * Gives the address, as `host:port`.
   * @throws InputError
   */
  async listen(where: { host?: string; port: number }): Promise<string> {
    try {
      await once(this.server.listen(where), 'listening');
    } catch (error) {
      throw new InputError(`cannot listen on ${where.host ?? ''}:${where.port}: ${messageOf(error)}`);
    }
    const { address, family, port } = this.server.address() as AddressInfo;
    return `${family === 'IPv6' ? `[${address}]` : address}:${port}`;
  }

  /** Serves new connections with this pair. False if it is in use already. */
  use(pair: KeyPair): boolean {
    if (pair.cert === this.pair?.cert && pair.key === this.pair.key && pair.ca === this.pair.ca) return false;
    const { minVersion, maxVersion, ciphers } = this.options;
    this.server.setSecureContext({ cert: pair.cert, key: pair.key, ca: pair.ca, minVersion, maxVersion, ciphers });
    this.pair = pair;
    this.expires = Date.parse(new X509Certificate(pair.cert).validTo);
    return true;
  }

  /** Takes no more connections, and gives the requests under way a moment to end. */
  async close(): Promise<void> {
    const timer = setTimeout(() => this.server.closeAllConnections(), DRAIN_FOR);
    const closed = new Promise((resolve) => this.server.close(resolve));
    await Promise.race([closed, once(AbortSignal.timeout(DRAIN_FOR + 100), 'abort')]);
    clearTimeout(timer);
  }
}

/** @throws InputError unless the files hold a certificate and its key */
export function readKeyPair({ certFile, keyFile, clientCaFile }: KeyPairFiles): KeyPair {
  const cert = certificatesIn(readTextFile(certFile).text).join('\n');
  if (!cert) throw new InputError('it holds no PEM certificate', { file: certFile });
  const { text: key } = readTextFile(keyFile);
  const pair = { cert, key, ca: clientCaFile && readCaFile(clientCaFile) };
  try {
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) throw new Error('they do not match');
    createSecureContext(pair);
  } catch (error) {
    throw new InputError(`it is not the key of ${certFile}: ${messageOf(error)}`, { file: keyFile });
  }
  return pair;
}

/** Hands over the files' pair now, and every second until the signal. A fault is told once; the last good pair stays. */
export async function followKeyPair(
  files: KeyPairFiles,
  use: (pair: KeyPair) => void,
  onError: (error: unknown) => void,
  signal: AbortSignal,
): Promise<void> {
  for (let told: string | undefined; !signal.aborted; await pause(REREAD_AFTER, signal)) {
    try {
      use(readKeyPair(files));
      told = undefined;
    } catch (error) {
      if (messageOf(error) !== told) onError(error);
      told = messageOf(error);
    }
  }
}
