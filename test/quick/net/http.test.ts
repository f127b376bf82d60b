import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { HttpClient, mayLeadTo, retryAfter } from '../../../src/net/http.js';
import { scratch } from '../../support/files.js';
import { serve } from '../../support/http.js';
import { newAuthority, proxyTo } from '../../support/tls.js';
import { until } from '../../support/wait.js';

const clients = [];
afterAll(() => Promise.all(clients.map((one) => one.close())));
const client = (options) => clients[clients.push(new HttpClient({ env: {}, timeout: 100_000, ...options })) - 1];
const faultOf = (reply) =>
  reply.then(
    () => 'none',
    ({ fault }) => fault,
  );
const hello = (_, response) => response.end('hello');

const authority = await newAuthority();
const secure = await serve(hello, await authority.issue('127.0.0.1', 'registry.test'));
const caFile = (content = authority.pem) => join(scratch({ 'ca.pem': content }), 'ca.pem');

describe('faults', () => {
  test.each([
    ['never answers', () => undefined],
    ['stalls in the body', (_, response) => response.write('the start')],
  ])('a server that %s times out', async (_, handle) => {
    const { url } = await serve(handle);
    expect(await faultOf(client({ timeout: 100 }).request({ url }))).toBe('timeout');
  });

  test.each([{}, { 'content-length': 100 }])('a reply that is cut off is no reply: %o', async (headers) => {
    const { url } = await serve((_, response) =>
      response.writeHead(200, headers).write('half', () => response.destroy()),
    );
    expect(await faultOf(client().request({ url }))).toBe('cut-off');
  });

  test('a reply past the limit is refused, and the error has no path or query', async () => {
    const { url, host } = await serve((_, response) => response.write(Buffer.alloc(2000)));
    await expect(client().request({ url: `${url}/hook?key=secret`, maxBytes: 1000 })).rejects.toMatchObject({
      message: `${host} sent more than the limit of 1000 bytes`,
    });
  });

  test('a signal ends the wait', async () => {
    const ending = new AbortController();
    const { url } = await serve(() => ending.abort());
    expect(await faultOf(client().request({ url, signal: ending.signal }))).toBe('cancelled');
  });
});

describe('redirects', () => {
  const redirecting = (status, location) =>
    serve(({ url }, response) => (url === '/' ? response.writeHead(status, { location }) : response).end());

  test('keep credentials within an origin, and drop them on leaving it', async () => {
    const other = await serve(hello);
    const [near, far] = [await redirecting(302, '/here'), await redirecting(302, other.url)];
    const headers = { Authorization: 'a', 'PRIVATE-TOKEN': 'b', Accept: 'c' };
    for (const { url } of [near, far]) await client().request({ url, headers });
    expect(near.requests[1].headers).toMatchObject({ authorization: 'a', 'private-token': 'b' });
    expect(Object.keys(other.requests[0].headers).sort()).toEqual(['accept', 'connection', 'host', 'user-agent']);
  });

  test('never turn a write into a read, or carry its body elsewhere', async () => {
    const other = await serve(hello);
    const post = async (...how) =>
      client().request({ url: (await redirecting(...how)).url, method: 'POST', body: 'x' });
    expect((await post(302, '/here')).status).toBe(302);
    expect((await post(307, '/here')).status).toBe(200);
    expect(await faultOf(post(307, other.url))).toBe('redirect');
    expect(other.requests).toEqual([]);
  });

  test('end in a loop', async () => {
    expect(await faultOf(client().request({ url: (await redirecting(302, '/')).url }))).toBe('redirect');
  });

  test.each([
    ['https://a.test', 'https://b.test', true],
    ['http://a.test', 'http://b.test', true],
    ['https://localhost', 'http://127.0.0.1', true],
    ['https://a.test', 'http://a.test', false],
    ['https://a.test', 'https://localhost', false],
    ['http://localhost', 'file:///x', false],
  ])('from %s to %s: %s', (from, to, allowed) => {
    expect(mayLeadTo(new URL(from), new URL(to))).toBe(allowed);
  });
});

describe('private authorities', () => {
  const { url } = secure;

  test('are trusted only when named, in any of the ways', async () => {
    expect(await faultOf(client().request({ url }))).toBe('certificate');
    expect(await faultOf(client().request({ url, tls: { ca: authority.pem } }))).toBe('none');
    expect(await faultOf(client().request({ url, tls: { insecure: true } }))).toBe('none');
    expect(await faultOf(client({ caFiles: [caFile()] }).request({ url }))).toBe('none');
    expect(await faultOf(client({ env: { SSL_CERT_FILE: caFile() } }).request({ url }))).toBe('none');
  });

  test('are read from a file as Windows saves it', async () => {
    const file = caFile(Buffer.from(`\uFEFF${authority.pem.trim().replaceAll('\n', '\r\n')}`, 'utf16le'));
    expect(await faultOf(client({ caFiles: [file] }).request({ url }))).toBe('none');
  });

  test('follow their file when it changes', async () => {
    const file = caFile((await newAuthority()).pem);
    const http = client({ caFiles: [file] });
    expect(await faultOf(http.request({ url }))).toBe('certificate');
    writeFileSync(file, authority.pem);
    expect((await until('the new authority is trusted', () => http.request({ url }))).status).toBe(200);
  });

  test('a file with no certificate is named', async () => {
    await expect(client({ caFiles: [caFile('oops')] }).request({ url })).rejects.toThrow(/ca\.pem: .*no PEM/);
  });
});

describe('proxies', () => {
  test('HTTPS_PROXY tunnels with its login and a private authority, and loopback goes direct', async () => {
    const proxy = await proxyTo(secure);
    const http = client({ caFiles: [caFile()], env: { HTTPS_PROXY: `http://me:p%40ss@${proxy.host}` } });
    expect((await http.request({ url: 'https://registry.test/v2/' })).body.toString()).toBe('hello');
    await http.request({ url: secure.url });
    expect(proxy.tunnels.map(({ url, headers }) => [url, headers['proxy-authorization']])).toEqual([
      ['registry.test:443', `Basic ${btoa('me:p@ss')}`],
    ]);
    expect(await faultOf(http.request({ url: 'https://other.test/' }))).toBe('certificate');
  });

  test('a malformed setting is refused without repeating it', async () => {
    const reply = client().request({ url: secure.url, proxy: 'ftp://me:secret@proxy.test' });
    await expect(reply).rejects.toMatchObject({ name: 'InputError', message: expect.not.stringContaining('secret') });
  });
});

test('HEAD requests share connections', async () => {
  const { url, requests } = await serve((_, response) => response.writeHead(200, { 'content-length': 9 }).end());
  const http = client();
  for (let count = 0; count < 20; count++) await http.request({ url, method: 'HEAD' });
  expect(new Set(requests.map(({ socket }) => socket)).size).toBeLessThan(10);
});

test('Retry-After is seconds or a date', () => {
  const wait = (value) => retryAfter({ headers: { 'retry-after': value } });
  expect([wait('3'), wait('Wed, 21 Oct 2015 07:28:00 GMT'), wait('soon'), wait(undefined)]).toEqual([
    3000,
    0,
    undefined,
    undefined,
  ]);
  expect(wait('Wed, 21 Oct 2999 07:28:00 GMT')).toBeGreaterThan(1e12);
});
