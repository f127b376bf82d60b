import { generateKeyPairSync, verify } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { Clones } from '../../../src/git/clones.js';
import { InputError } from '../../../src/system/errors.js';
import { scratch } from '../../support/files.js';
import { newRemote, serveGit } from '../../support/git.js';
import { sendJson, serve } from '../../support/http.js';

const remote = newRemote({ a: '1' });
const pair = generateKeyPairSync('rsa', { modulusLength: 2048 });
const privateKey = pair.privateKey.export({ type: 'pkcs1', format: 'pem' });
const password = (text, more) => ({ login: { kind: 'password', username: 'robot', password: text, ...more } });
afterEach(() => vi.unstubAllEnvs());

async function headOf(url, access, options) {
  const clones = new Clones({ cache: scratch(), ...options });
  return (await clones.open(url, 'main', access).finally(() => clones.close())).head;
}

function claimsOf(jwt) {
  const [header, claims, signature] = jwt.split('.');
  const isSigned = verify(
    'sha256',
    Buffer.from(`${header}.${claims}`),
    pair.publicKey,
    Buffer.from(signature, 'base64url'),
  );
  return isSigned && JSON.parse(Buffer.from(claims, 'base64url'));
}

test('a password signs in whatever it holds, and reaches neither the cache nor an error', async () => {
  const secret = `s3cret $(id) "'\\n%s`;
  const server = await serveGit(remote, { login: `robot:${secret}` });
  const cache = scratch();
  const inUrl = (text) => server.url.replace('//', `//robot:${encodeURIComponent(text)}@`);
  expect(await headOf(server.url, password(`${secret}\r\n`), { cache })).toBe(remote.head());
  expect(await headOf(inUrl(secret), {}, { cache })).toBe(remote.head());
  const files = readdirSync(cache, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files.map((file) => readFileSync(join(file.parentPath, file.name), 'latin1')).join()).not.toContain('s3cret');

  const error = await headOf(inUrl('s3cret-old')).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain('Authentication failed');
  expect(error.message).not.toContain('s3cret');
  await expect(headOf(server.url, password('a\nhost=b'))).rejects.toThrow('control character');
});

test("nobody reads through another's credentials, or through the user's unless that is allowed", async () => {
  const server = await serveGit(remote, { login: 'robot:secret' });
  vi.stubEnv('HOME', scratch({ '.netrc': 'machine 127.0.0.1 login robot password secret\n' }));
  const clones = new Clones({ cache: scratch() });
  await clones.open(server.url, 'main', password('secret'));
  await expect(clones.open(server.url, 'main')).rejects.toThrow('it asks for credentials');
  await clones.close();
  expect(await headOf(server.url, {}, { userCredentials: true })).toBe(remote.head());
});

test.each([
  ['a password', password('secret'), 1],
  ['a password that is sent unasked', password('secret', { forceBasic: true }), 0],
  ['a bearer token', { login: { kind: 'bearer', token: 'secret' } }, 0],
])('%s does not follow a redirect to another server', async (_name, access, requests) => {
  const other = await serveGit(remote, { login: 'robot:secret' });
  const first = await serve((_request, response) =>
    response.writeHead(302, { location: `${other.url}/info/refs?service=git-upload-pack` }).end(),
  );
  await expect(headOf(`${first.url}/config.git`, access)).rejects.toThrow('cannot read');
  expect(first.requests.filter(({ headers }) => headers.authorization)).toHaveLength(1 - requests);
  expect(other.requests.map(({ headers }) => headers.authorization)).toEqual(Array(requests).fill(undefined));
});

test("a GitHub App's token is reused until it is revoked or about to expire", async () => {
  const server = await serveGit(remote, { login: 'x-access-token:token-1' });
  let [issued, lifetime] = [0, 3600_000];
  const api = await serve((request, response) => {
    const claims = claimsOf(request.headers.authorization.replace('Bearer ', ''));
    if (claims.iss !== '7' || claims.exp - claims.iat > 600) return sendJson(response, { message: 'Bad JWT' }, 401);
    if (request.url === '/api/v3/repos/team/config/installation') return sendJson(response, { id: 42 });
    if (`${request.method} ${request.url}` !== 'POST /api/v3/app/installations/42/access_tokens')
      return sendJson(response, {}, 404);
    sendJson(response, { token: `token-${++issued}`, expires_at: new Date(Date.now() + lifetime) }, 201);
  });
  const login = { kind: 'github-app', appId: '7', privateKey, apiUrl: `${api.url}/api/v3/` };
  expect([await headOf(server.url, { login }), issued]).toEqual([remote.head(), 1]);

  server.login = 'x-access-token:token-2';
  await expect(headOf(server.url, { login })).rejects.toThrow('Authentication failed');
  [server.login, lifetime] = [undefined, 60_000];
  await headOf(server.url, { login });
  expect(issued).toBe(3);

  await expect(headOf(server.url, { login: { ...login, appId: '8' } })).rejects.toThrow('answered 401: Bad JWT');
  await expect(headOf(server.url, { login: { ...login, privateKey: 'text' } })).rejects.toThrow('not an RSA key');
});

test("a Google service account's key is swapped for a token", async () => {
  const server = await serveGit(remote, { login: 'robot@example.test:token' });
  const oauth = await serve((_request, response) => sendJson(response, { access_token: 'token', expires_in: 3599 }));
  const key = { client_email: 'robot@example.test', private_key: privateKey, token_uri: `${oauth.url}/token` };
  expect(await headOf(server.url, { login: { kind: 'google', serviceAccountKey: JSON.stringify(key) } })).toBe(
    remote.head(),
  );
  const [form, ...more] = oauth.requests.map(({ body }) => new URLSearchParams(body.toString()));
  expect([form.get('grant_type'), more]).toEqual(['urn:ietf:params:oauth:grant-type:jwt-bearer', []]);
  expect(claimsOf(form.get('assertion'))).toMatchObject({ iss: key.client_email, aud: key.token_uri });
});

test("a repository's proxy is used, unless the host is exempt", async () => {
  const server = await serveGit(remote);
  const proxy = await serve((_request, response) => response.writeHead(502).end());
  await expect(headOf(server.url, { proxy: proxy.url })).rejects.toThrow('502');
  expect(await headOf(server.url, { proxy: proxy.url, noProxy: '127.0.0.1' })).toBe(remote.head());
  expect(proxy.requests).toHaveLength(1);
});
