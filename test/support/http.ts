import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { afterAll } from 'vitest';

const servers = [];
afterAll(() => Promise.all(servers.splice(0).map((server) => server.close())));

/**
 * A server on a free loopback port, until the test file ends. `handle(request, response)` finds the body in
 * `request.body`; `requests` lists all that came. With `tls` (key and cert) it speaks HTTPS.
 */
export async function serve(handle, tls, address = '127.0.0.1') {
  const requests = [];
  const listener = async (request, response) => {
    request.body = await buffer(request).catch(() => Buffer.alloc(0));
    requests.push(request);
    await handle(request, response);
  };
  const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
  // Only clients end idle connections. After a stall, the server's timer would reset one that holds an unread request.
  server.keepAliveTimeout = 0;
  await new Promise((resolve) => server.listen(0, address, resolve));
  const host = `${address}:${server.address().port}`;
  const close = () =>
    new Promise((resolve) => {
      server.close(resolve);
      server.closeAllConnections();
    });
  const served = { server, host, url: `${tls ? 'https' : 'http'}://${host}`, requests, close };
  servers.push(served);
  return served;
}

export function sendJson(response, value, status = 200, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(value));
}
