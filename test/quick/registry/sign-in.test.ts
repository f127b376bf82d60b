import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { parseChallenge } from '../../../src/registry/challenge.js';
import { pullSecretCredentials } from '../../../src/registry/credentials/pull-secret.js';
import { basicAuth, fakeRegistry, sendError } from '../../support/fake-registry.js';
import { scratch, writeFiles } from '../../support/files.js';
import { sendJson, serve } from '../../support/http.js';
import { imageAt, registryClient, requestLines } from '../../support/registry-client.js';

const LOGIN = 'robot:pass:wörd';
const auth = (login) => ({ auth: Buffer.from(login).toString('base64') });
const pullSecret = (auths) => pullSecretCredentials({ stringData: { '.dockerconfigjson': JSON.stringify({ auths }) } });

async function setUp(options = { login: LOGIN }) {
  const registry = await fakeRegistry(options);
  for (const name of ['app:1', 'app:2', 'other:1']) registry.push(name);
  const folder = scratch();
  const configure = (config) => writeFiles(folder, { 'config.json': config.trim ? config : JSON.stringify(config) });
  return {
    registry,
    folder,
    configure,
    image: imageAt(registry, 'app:1'),
    client: registryClient({ env: { DOCKER_CONFIG: folder, PATH: `${folder}:${process.env.PATH}` } }),
    as: (...logins) => ({ credentials: logins.map((login) => pullSecret({ [registry.host]: auth(login) })) }),
  };
}

describe.each(['basic', 'bearer'])('%s', (scheme) => {
  test("Docker's config signs in, and is read again after a change", async () => {
    const { registry, configure, image, client } = await setUp({ login: LOGIN, auth: scheme });
    expect(await client.resolve(image)).toEqual({
      status: 'denied',
      reason: expect.stringContaining('no credentials'),
    });
    configure({ auths: { [registry.host]: auth('robot:old') } });
    client.forget();
    expect(await client.resolve(image)).toEqual({ status: 'denied', reason: expect.stringContaining('were refused') });
    configure(`\uFEFF${JSON.stringify({ auths: { [`https://${registry.host}/v2/`]: auth(LOGIN) } })}\r\n`);
    client.forget();
    expect((await client.resolve(image)).status).toBe('found');
  });

  test('what one caller may see is not shown to another', async () => {
    const { image, client, as } = await setUp({ login: LOGIN, auth: scheme });
    for (const ask of ['resolve', 'tags', 'platforms', 'build', 'manifest']) {
      const answers = await Promise.all(
        [as(LOGIN), as('robot:guess'), undefined].map((who) => client[ask](image, who)),
      );
      expect(answers.map(({ status }) => status)).toEqual(['found', 'denied', 'denied']);
    }
    expect((await client.builds(image, ['1'], as(LOGIN))).get('1').status).toBe('found');
    expect((await client.builds(image, ['1'])).get('1').status).toBe('denied');
  });

  test('each pull secret is tried, and a wrong one only once', async () => {
    const { registry, image, client, as } = await setUp({ login: LOGIN, auth: scheme });
    expect((await client.platforms(image, as('robot:old', LOGIN))).status).toBe('found');
    expect(registry.requests.filter(({ headers }) => headers.authorization === basicAuth('robot:old'))).toHaveLength(1);
  });
});

describe('tokens', () => {
  const tokensIssued = (registry) => requestLines(registry).filter((line) => line.includes('/token')).length;

  test('one serves a repository across cycles, and only the first repository meets a 401', async () => {
    const { registry, client } = await setUp({ auth: 'bearer' });
    const cycle = () =>
      Promise.all(['app:1', 'app:2', 'other:1'].map((name) => client.resolve(imageAt(registry, name))));
    await cycle();
    expect([registry.requests.length, tokensIssued(registry)]).toEqual([6, 2]);
    client.forget();
    await cycle();
    expect([registry.requests.length, tokensIssued(registry)]).toEqual([9, 2]);
  });

  test('one that has expired or is revoked is replaced', async () => {
    const { registry, image, client } = await setUp({ auth: 'bearer' });
    await client.resolve(image);
    registry.tokens.clear();
    expect((await client.tags(image)).status).toBe('found');
    vi.setSystemTime(Date.now() + 3_600_000);
    await client.resolve(imageAt(registry, 'app:2')).finally(() => vi.useRealTimers());
    expect(tokensIssued(registry)).toBe(3);
  });

  test('a 401 after a token means missing or private, and ends', async () => {
    const { registry, client } = await setUp();
    const { status, reason } = await client.resolve(imageAt(registry, 'nothing:1'));
    expect([status, reason]).toEqual(['denied', expect.stringContaining('missing or private')]);
    expect(registry.requests.length).toBeLessThanOrEqual(5);
  });

  test('an identity token is exchanged, and a registry token is sent as it is', async () => {
    const { registry, configure, image, client } = await setUp();
    configure({ auths: { [registry.host]: { ...auth('00000000:'), identitytoken: LOGIN } } });
    expect((await client.resolve(image)).status).toBe('found');
    expect(requestLines(registry)).toContain('POST /token');
    registry.tokens.set('ready', 'repository:other:pull');
    configure({ auths: { [registry.host]: { registrytoken: 'ready' } } });
    expect((await client.resolve(imageAt(registry, 'other:1'))).status).toBe('found');
  });

  test.each([
    [403, 'denied'],
    [404, 'unknown'],
    [500, 'unknown'],
    [200, 'unknown'],
  ])('a token service that gives %i and no token means %s', async (code, status) => {
    const { registry, image, client } = await setUp({ auth: 'bearer' });
    registry.intercept = ({ url }, response) => url.startsWith('/token') && !sendJson(response, {}, code);
    expect((await client.resolve(image)).status).toBe(status);
  });

  test('a stale login hides neither a public image nor its absence', async () => {
    const { registry, image, client, as } = await setUp({ auth: 'bearer' });
    registry.intercept = ({ headers }, response) =>
      /^Basic/.test(headers.authorization) && response.writeHead(401).end();
    expect((await client.resolve(imageAt(registry, 'other:9'), as('robot:old'))).status).toBe('missing');
    expect((await client.resolve(image, as('robot:old'))).status).toBe('found');
  });

  test('a challenge from where a redirect ends gets no credentials', async () => {
    const { registry, image, client, as } = await setUp({});
    const elsewhere = await fakeRegistry({ login: 'x:y' });
    registry.intercept = ({ url }, response) => response.writeHead(307, { location: elsewhere.url + url }).end();
    expect((await client.resolve(image, as(LOGIN))).reason).toContain(`redirects to ${elsewhere.host}`);
    expect(elsewhere.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });

  test('a repository may have a token service of its own', async () => {
    const { registry, image, client } = await setUp({ auth: 'bearer' });
    await client.resolve(image);
    const own = await serve((_, response) => sendJson(response, { token: 'own' }));
    registry.tokens.set('own', 'repository:other:pull');
    registry.intercept = ({ url, headers }, response) =>
      url.includes('/other/') &&
      headers.authorization !== 'Bearer own' &&
      response.writeHead(401, { 'www-authenticate': `Bearer realm="${own.url}"` }).end();
    expect((await client.platforms(imageAt(registry, 'other:1'))).status).toBe('found');
    expect(own.requests).toHaveLength(1);
  });
});

test('a registry that hides a private repository behind 404 is signed in to before anything is called missing', async () => {
  const { registry, image, client, as } = await setUp({ login: LOGIN, auth: 'basic' });
  registry.intercept = ({ url, headers }, response) =>
    url !== '/v2/' && !headers.authorization && !sendError(response, 404, 'NAME_UNKNOWN');
  expect((await client.resolve(image, as(LOGIN))).status).toBe('found');
  expect((await client.resolve(imageAt(registry, 'app:3'), as(LOGIN))).status).toBe('missing');
  expect((await client.resolve(image, as('robot:old'))).status).toBe('denied');
  expect((await client.resolve(image, { credentials: [pullSecretCredentials({})] })).status).toBe('unknown');
});

describe('credential helpers', () => {
  async function withHelper(script, config) {
    const all = await setUp();
    writeFiles(all.folder, { 'docker-credential-test': `#!/bin/sh\necho "$1 $(cat)" >>"$0.log"\n${script}\n` });
    chmodSync(join(all.folder, 'docker-credential-test'), 0o755);
    all.configure(config?.(all.registry.host) ?? { credsStore: 'test' });
    return all;
  }

  test.each([
    { Username: 'robot', Secret: 'pass:wörd' },
    { Username: '<token>', Secret: LOGIN },
  ])('are asked once for a host: $Username', async (reply) => {
    const config = (host) => ({ credsStore: 'absent', credHelpers: { [host]: 'test' } });
    const { registry, folder, client } = await withHelper(`echo '${JSON.stringify(reply)}'`, config);
    for (const name of ['app:1', 'other:1'])
      expect((await client.resolve(imageAt(registry, name))).status).toBe('found');
    expect(readFileSync(join(folder, 'docker-credential-test.log'), 'utf8')).toBe(`get ${registry.host}\n`);
  });

  test('one that knows no login is denied; one that fails is unknown, and its output is not repeated', async () => {
    const empty = await withHelper('echo credentials not found in native keychain; exit 1');
    expect((await empty.client.resolve(empty.image)).status).toBe('denied');
    const broken = await withHelper('echo hunter2; exit 7');
    const { status, reason } = await broken.client.resolve(broken.image);
    expect([status, reason]).toEqual(['unknown', expect.stringMatching(/docker-credential-test ended with status 7$/)]);
  });

  test.each([
    ['{"credsStore": "absent"}', 'docker-credential-absent is not installed'],
    ['{"auths": hunter2', 'config.json is not a JSON object'],
  ])('the config %s matters only to private images', async (config, cause) => {
    const { registry, configure, image, client } = await setUp({ auth: 'bearer' });
    configure(config);
    expect((await client.resolve(image)).status).toBe('found');
    registry.login = LOGIN;
    const { status, reason } = await client.resolve(imageAt(registry, 'other:1'));
    expect([status, reason]).toEqual(['unknown', expect.stringContaining(cause)]);
    expect(reason).not.toContain('hunter2');
  });
});

describe('pull secrets', () => {
  const matches = async (key, apiHost, path = 'team/app') =>
    (await pullSecret({ [key]: auth('u:p') }).load({ registry: apiHost, apiHost, path })).length === 1;

  test.each([
    ['https://index.docker.io/v1/', 'registry-1.docker.io', true],
    ['docker.io', 'registry-1.docker.io', true],
    ['*.corp.test', 'images.corp.test', true],
    ['im*.*.test:5000', 'images.corp.test:5000', true],
    ['corp.test/team', 'corp.test', true],
    ['corp.test/other', 'corp.test', false],
    ['*.test', 'images.corp.test', false],
    ['corp.test', 'corp.test:5000', false],
    ['corp.test', 'corp.test.example', false],
    ['corp.test.example', 'corp.test', false],
  ])('the key %s and the host %s: %s', async (key, host, expected) => {
    expect(await matches(key, host)).toBe(expected);
  });

  test('the most specific login comes first, and the old format is read', async () => {
    const entries = {
      '*.test': auth('any:p'),
      'a.test': { username: 'host', password: 'p' },
      'a.test/x': auth('path:p'),
    };
    const source = pullSecretCredentials({ data: { '.dockercfg': btoa(JSON.stringify(entries)) } });
    const logins = await source.load({ registry: 'a.test', apiHost: 'a.test', path: 'x/y' });
    expect(logins.map(({ username }) => username)).toEqual(['path', 'host', 'any']);
  });
});

test('a challenge may hold commas, and come after another', () => {
  expect(
    parseChallenge('Basic realm="a, b", BEARER scope="repository:a:pull,push", realm="https://t",service=s'),
  ).toEqual({
    scheme: 'bearer',
    realm: 'https://t',
    service: 's',
    scope: 'repository:a:pull,push',
  });
  expect(parseChallenge('Negotiate')).toBeUndefined();
});
