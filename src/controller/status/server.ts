import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import type { Status } from '../../findings/status.js';
import { InputError, messageOf } from '../../system/errors.js';
import { http } from '../../system/node-http.js';
import { isLoopback } from '../../system/proxy.js';
import type { Listener } from '../server.js';

export interface PageOptions {
  /** A loopback address. */
  host: string;
  port: number;
  /** The folder of the built page. Its files are read for each request, and not kept. */
  files: URL;
}

const FILES = new Map([
  ['/', { name: 'index.html', type: 'text/html' }],
  ['/main.js', { name: 'main.js', type: 'text/javascript' }],
  ['/style.css', { name: 'style.css', type: 'text/css' }],
  ['/icon.svg', { name: 'icon.svg', type: 'image/svg+xml' }],
]);

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

/** @throws InputError if the port cannot be had */
export async function serveStatus({ host, port, files }: PageOptions, status: () => Status): Promise<Listener> {
  const server = http.createServer((request, response) => {
    answer(request, response, files, status).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else begin(response, 500).end(`${messageOf(error)}\n`);
    });
  });
  try {
    await once(server.listen({ host, port }), 'listening');
  } catch (error) {
    throw new InputError(`cannot serve the status page: ${messageOf(error)}; change --status-listen`);
  }
  return {
    address: `${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function answer(
  { method, url = '', headers }: IncomingMessage,
  response: ServerResponse,
  files: URL,
  status: () => Status,
): Promise<unknown> {
  // Another site can point its own name at 127.0.0.1, but the browser then sends that name. A forward has any port.
  if (!isLoopback((headers.host ?? '').replace(/:\d+$/, '')))
    return begin(response, 403).end('open this page as localhost or 127.0.0.1\n');
  if (method !== 'GET') return begin(response.setHeader('allow', 'GET'), 405).end('only GET\n');
  const [path = '', query] = url.split('?');
  if (path === '/status.json') {
    const current = withDigest(status(), new URLSearchParams(query).get('known'));
    return pipeline(jsonParts(current), begin(response, 200, 'application/json'));
  }
  const file = FILES.get(path);
  if (!file) return begin(response, 404).end('not found\n');
  const content = await readFile(new URL(file.name, files));
  return begin(response, 200, file.type).end(content);
}

function begin(response: ServerResponse, status: number, type = 'text/plain'): ServerResponse {
  return response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` });
}

/** The long lists are left out for a reader that has them already. */
function withDigest({ applications, findings, ...rest }: Status, known: string | null): Status {
  const hash = createHash('sha256');
  for (const part of jsonParts({ applications, findings })) hash.update(part);
  const digest = hash.digest('base64url').slice(0, 16);
  return digest === known ? { ...rest, digest } : { ...rest, digest, applications, findings };
}

/** An item at a time, so that the whole text is never in memory. */
function* jsonParts(fields: object): Generator<string> {
  const present = Object.entries(fields).filter(([, value]) => value !== undefined);
  yield '{';
  for (const [index, [name, value]] of present.entries()) {
    yield `${index > 0 ? ',' : ''}"${name}":`;
    if (Array.isArray(value)) {
      yield '[';
      for (const [place, item] of value.entries()) yield `${place > 0 ? ',' : ''}${JSON.stringify(item)}`;
      yield ']';
    } else yield JSON.stringify(value);
  }
  yield '}\n';
}
