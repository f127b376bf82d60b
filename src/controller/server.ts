import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { InputError, messageOf } from '../system/errors.js';

export interface Reply {
  status?: number;
  type?: string;
  body: string;
}

export type Routes = Record<string, () => Reply | Promise<Reply>>;

export interface Listener {
  address: string;
  close: () => void;
}

/** Answers GET and HEAD on fixed paths. Without a host it listens on every address. */
export async function serveRoutes(where: { host?: string; port: number }, routes: Routes): Promise<Listener> {
  // No connection is kept, so a caller never sends on one that is just being closed.
  const headers = { 'x-content-type-options': 'nosniff', connection: 'close' };
  const server = http.createServer((request, response) => {
    void answer(request, routes).then(({ status = 200, type = 'text/plain; charset=utf-8', body }) =>
      response.writeHead(status, { 'content-type': type, ...headers }).end(body),
    );
  });
  try {
    await once(server.listen(where), 'listening');
  } catch (error) {
    throw new InputError(`cannot listen on ${where.host ?? ''}:${where.port}: ${messageOf(error)}; change --listen`);
  }
  const { address, family, port } = server.address() as AddressInfo;
  return {
    address: `${family === 'IPv6' ? `[${address}]` : address}:${port}`,
    close: () => server.close().closeAllConnections(),
  };
}

async function answer({ method, url = '' }: http.IncomingMessage, routes: Routes): Promise<Reply> {
  const [path = ''] = url.split('?');
  const route = Object.hasOwn(routes, path) ? routes[path] : undefined;
  if (!route) return { status: 404, body: 'not found\n' };
  if (method !== 'GET' && method !== 'HEAD') return { status: 405, body: 'only GET\n' };
  try {
    return await route();
  } catch (error) {
    return { status: 500, body: `${messageOf(error)}\n` };
  }
}
