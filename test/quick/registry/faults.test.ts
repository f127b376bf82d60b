import { expect, test } from 'vitest';
import { parseReference } from '../../../src/image/reference.js';
import { fakeRegistry, sendError } from '../../support/fake-registry.js';
import { serve } from '../../support/http.js';
import { imageAt, registryClient, requestLines } from '../../support/registry-client.js';
import { newAuthority, proxyTo } from '../../support/tls.js';

async function failingFirst(times, fail) {
  const registry = await fakeRegistry();
  registry.push('app:1');
  registry.intercept = (_, response) => registry.requests.length <= times && (fail(response), true);
  return { registry, image: imageAt(registry, 'app:1') };
}

const statusesOf = async (client, server, count) => {
  const answers = Array.from({ length: count }, (_, index) => client.tags(imageAt(server, `app${index}`)));
  return [...new Set((await Promise.all(answers)).map(({ status }) => status))];
};

test.each([
  ['429', (response) => sendError(response, 429, 'TOOMANYREQUESTS')],
  ['503', (response) => response.writeHead(503).end()],
  ['a reset', (response) => response.destroy()],
  ['half a reply', (response) => response.writeHead(200).write('{"tags":["0"]}', () => response.destroy())],
])('%s is retried, and is unknown if it persists', async (_, fail) => {
  expect(await registryClient().tags((await failingFirst(2, fail)).image)).toEqual({ status: 'found', tags: ['1'] });
  expect((await registryClient().tags((await failingFirst(Infinity, fail)).image)).status).toBe('unknown');
});

test('a request is not sent again before the time that Retry-After names', async () => {
  const opens = Math.ceil(Date.now() / 1000) * 1000 + 1000;
  const registry = await fakeRegistry();
  registry.push('app:1');
  registry.intercept = (_, response) =>
    Date.now() < opens - 100 && response.writeHead(429, { 'retry-after': new Date(opens).toUTCString() }).end();
  expect((await registryClient().tags(imageAt(registry, 'app'))).status).toBe('found');
  expect(registry.requests.length).toBeLessThanOrEqual(2);
});

test('a Retry-After of an hour is unknown at once', async () => {
  const { registry, image } = await failingFirst(Infinity, (response) =>
    response.writeHead(429, { 'retry-after': 3600 }).end(),
  );
  expect(await registryClient().resolve(image)).toEqual({ status: 'unknown', reason: expect.stringContaining('429') });
  expect(requestLines(registry)).toEqual(['HEAD /v2/app/manifests/1', 'GET /v2/']);
});

test('a host that is down is tried for one image, not for each, and again in the next cycle', async () => {
  const { registry, image } = await failingFirst(5, (response) => response.writeHead(502).end());
  const client = registryClient();
  expect(await statusesOf(client, registry, 100)).toEqual(['unknown']);
  expect(client.counts()).toMatchObject([{ requests: 5, failures: 5 }]);
  client.forget();
  expect((await client.resolve(image)).status).toBe('found');
});

test('a host that hangs costs two time-outs for all its images', async () => {
  const silent = await serve(() => undefined);
  const client = registryClient({ timeout: 100 });
  expect(await statusesOf(client, silent, 100)).toEqual(['unknown']);
  expect(client.counts()).toMatchObject([{ requests: 2 }]);
});

test('one broken repository does not condemn the others', async () => {
  const { registry, image } = await failingFirst(0);
  registry.intercept = ({ url }, response) => url.includes('/broken/') && response.writeHead(500).end();
  const client = registryClient();
  const answers = await Promise.all([client.resolve(imageAt(registry, 'broken:1')), client.resolve(image)]);
  expect(answers.map(({ status }) => status)).toEqual(['unknown', 'found']);
});

test('no more requests are under way than the limit allows', async () => {
  const registry = await fakeRegistry();
  const held = [];
  let most = 0;
  registry.intercept = async () => {
    if (registry.requests.length === 1) return false;
    await new Promise((release) => {
      most = Math.max(most, held.push(release));
      if (held.length === 3) setTimeout(() => held.splice(0).forEach((one) => one()), 10);
    });
  };
  expect(await statusesOf(registryClient({ concurrency: 3 }), registry, 13)).toEqual(['missing']);
  expect(most).toBe(3);
});

test("an endpoint's rate limit spaces its requests", async () => {
  const registry = await fakeRegistry();
  const client = registryClient({ endpoints: [{ prefix: registry.host, api: registry.url, requestsPerSecond: 20 }] });
  // Like a registry with a quota of one request for each 40 ms since the start. A slow machine only stays further below it.
  const start = Date.now();
  registry.intercept = (_, response) =>
    registry.requests.length > 1 + (Date.now() - start) / 40 && response.writeHead(400).end();
  expect(await statusesOf(client, registry, 8)).toEqual(['missing']);
  expect(registry.requests).toHaveLength(8);
});

test('a loopback registry is probed for TLS once', async () => {
  const registry = await fakeRegistry();
  let probes = 0;
  registry.server.on('connection', (socket) => socket.once('data', ([first]) => (probes += first === 0x16)));
  const client = registryClient();
  await statusesOf(client, registry, 20);
  client.forget();
  expect(await statusesOf(client, registry, 20)).toEqual(['missing']);
  expect(probes).toBe(1);
});

test('a bad certificate, or a host that is not loopback, never leads to plain HTTP', async () => {
  const untrusted = await fakeRegistry({ tls: await (await newAuthority()).issue('127.0.0.1') });
  expect((await registryClient().tags(imageAt(untrusted, 'app'))).reason).toContain('certificate');

  const plain = await fakeRegistry();
  const proxy = await proxyTo(plain);
  const client = registryClient({ env: { HTTPS_PROXY: proxy.url, HTTP_PROXY: proxy.url } });
  expect((await client.tags(parseReference('registry.test/app'))).reason).toBe('registry.test does not speak HTTPS');
  expect([...plain.requests, ...proxy.requests]).toEqual([]);
});

test('a port that cannot exist is unknown', async () => {
  expect((await registryClient().resolve(parseReference('localhost:99999/app:1'))).reason).toContain('not a valid');
});
