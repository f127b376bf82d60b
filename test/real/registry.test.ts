import { randomUUID, sign } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parseReference } from '../../src/image/reference.js';
import { formatPlatform } from '../../src/registry/platform.js';
import { start, tool } from '../support/cli.js';
import { basicAuth } from '../support/fake-registry.js';
import { scratch } from '../support/files.js';
import { sendJson, serve } from '../support/http.js';
import { pushImage } from '../support/images.js';
import { registryClient } from '../support/registry-client.js';
import { newAuthority } from '../support/tls.js';
import { until } from '../support/wait.js';

const path = `registry-${randomUUID()}/app`;
const digest = await pushImage(`localhost:5000/${path}:1`, { platforms: ['linux/amd64', 'linux/arm/v7'] });
const authority = await newAuthority();
const started = [];
afterAll(() => Promise.all(started.map(({ child, ended }) => (child.kill('SIGKILL'), ended))));

/** Another real registry on the lab's storage, over HTTPS with a private authority. */
async function privateRegistry(auth) {
  const { cert, key } = await authority.issue('127.0.0.1');
  const cwd = scratch({
    cert,
    key,
    ca: authority.pem,
    // The bcrypt hash of "secret".
    htpasswd: 'robot:$2b$04$NVrLICgihgEGii8Huz/bLOpOwQpE1lbXcPIKPbDQOcIBx48KaV3qi\n',
    'config.yml': JSON.stringify({
      version: '0.1',
      http: { addr: '127.0.0.1:0', tls: { certificate: 'cert', key: 'key' } },
      storage: {
        filesystem: { rootdirectory: join(process.env.LOCKSTEP_LAB, 'registry') },
        maintenance: { readonly: { enabled: true } },
      },
      auth,
    }),
  });
  const running = start('docker-registry', ['serve', 'config.yml'], { cwd });
  started.push(running);
  const [, host] = await until('it listens', () => /listening on ([\d.:]+)/.exec(running.stderr));
  return { host, caFiles: [join(cwd, 'ca')], running };
}

/** Issues the JSON web tokens of the distribution specification. */
async function tokenService() {
  const { cert, key } = await authority.issue('tokens.test');
  const encoded = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const service = await serve(({ url, headers }, response) => {
    const allowed = headers.authorization === basicAuth('robot:secret');
    if (headers.authorization && !allowed) return sendJson(response, {}, 401);
    const query = new URL(url, service.url).searchParams;
    const [type, name, action] = query.get('scope').split(':');
    const access = allowed ? [{ type, name, actions: [action] }] : [];
    const claims = { iss: 'tests', aud: query.get('service'), exp: 2 ** 32, access };
    const signed = `${encoded({ alg: 'ES256', x5c: [cert.replace(/-----[^-]+-----|\s/g, '')] })}.${encoded(claims)}`;
    const signature = sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' });
    sendJson(response, { token: `${signed}.${signature.toString('base64url')}` });
  });
  return { token: { realm: service.url, service: 'lab', issuer: 'tests', rootcertbundle: 'ca' } };
}

describe.concurrent('a real registry', () => {
  test('gives the digests, platforms and tags that crane sees', async () => {
    const client = registryClient();
    const busybox = await client.platforms(parseReference('localhost:5000/busybox:1'));
    expect(busybox.digest).toBe((await tool('crane', ['digest', 'localhost:5000/busybox:1'])).trim());
    expect(busybox.platforms).toMatchObject([{ os: 'linux' }]);

    const image = (suffix) => parseReference(`localhost:5000/${path}${suffix}`);
    const index = await client.platforms(image(':1'));
    expect([index.digest, ...index.platforms.map(formatPlatform)]).toEqual([digest, 'linux/amd64', 'linux/arm/v7']);
    expect((await client.tags(image(''))).tags).toEqual(['1']);
    expect((await client.resolve(image(`@${digest}`))).status).toBe('found');
    for (const suffix of [':2', '-other:1', `@${busybox.digest}`]) {
      expect((await client.resolve(image(suffix))).status).toBe('missing');
    }
    expect((await client.tags(image('-other'))).status).toBe('missing');
  });

  test("gives each tag's date, read once across runs", async () => {
    const [repository, cacheDir] = [`localhost:5000/registry-${randomUUID()}`, scratch()];
    const dates = { a: Date.UTC(2024, 5), b: Date.UTC(2023, 5) };
    for (const [tag, created] of Object.entries(dates)) await pushImage(`${repository}:${tag}`, { created });
    for (const requests of [7, 3]) {
      const client = registryClient({ cacheDir });
      const answers = await client.builds(parseReference(repository), ['a', 'b']);
      expect(Object.fromEntries([...answers].map(([tag, { builds }]) => [tag, builds[0].created]))).toEqual(dates);
      expect(client.counts().map((host) => host.requests - host.failures)).toEqual([requests]);
    }
  });

  test.each([
    ['a password file', async () => ({ htpasswd: { realm: 'lab', path: 'htpasswd' } })],
    ['a token service', tokenService],
  ])("behind %s takes the login that crane stores in Docker's config", async (_, auth) => {
    const { host, caFiles, running } = await privateRegistry(await auth());
    const statusAs = async (password, options = { caFiles }) => {
      const env = { DOCKER_CONFIG: scratch() };
      const login = ['auth', 'login', host, '-u', 'robot', '--password-stdin'];
      if (password) await tool('crane', login, { env, input: password });
      return (await registryClient({ env, ...options }).build(parseReference(`${host}/${path}:1`))).status;
    };
    expect(await statusAs('secret')).toBe('found');
    expect(await statusAs('wrong')).toBe('denied');
    expect(await statusAs(undefined)).toBe('denied');
    expect(await statusAs('secret', {})).toBe('unknown');

    running.child.kill('SIGKILL');
    await running.ended;
    expect(await statusAs('secret')).toBe('unknown');
  });
});
