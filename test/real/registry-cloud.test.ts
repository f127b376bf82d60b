// The real SDKs against stand-ins on loopback. A proxy joins the cloud's registry name to a local registry.
// It runs in the lab, which no packet can leave.
import net from 'node:net';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { parseReference } from '../../src/image/reference.js';
import { cloudCredentials } from '../../src/registry/credentials/cloud.js';
import { fakeRegistry } from '../support/fake-registry.js';
import { scratch } from '../support/files.js';
import { sendJson, serve } from '../support/http.js';
import { registryClient } from '../support/registry-client.js';
import { newAuthority, proxyTo } from '../support/tls.js';

const authority = await newAuthority();
const home = scratch({ token: 'service-account-token' });
const formOf = ({ body }) => Object.fromEntries(new URLSearchParams(body.toString()));
const strayed = [];

beforeEach(() => {
  for (const name of Object.keys(process.env)) {
    if (/^(AWS|AZURE|GOOGLE|GCE|GCLOUD|CLOUDSDK|METADATA)_|_PROXY$/i.test(name)) vi.stubEnv(name, undefined);
  }
  setEnv({ HOME: home, AWS_EC2_METADATA_DISABLED: 'true' });
  // Whatever an SDK may try, no connection leaves loopback.
  const { connect } = net.Socket.prototype;
  vi.spyOn(net.Socket.prototype, 'connect').mockImplementation(function (...args) {
    const { host } = [args[0]].flat()[0];
    if (host === '127.0.0.1') return connect.apply(this, args);
    strayed.push(host);
    throw new Error(`${host} is not loopback`);
  });
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  expect(strayed).toEqual([]);
});

function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

async function cloudRegistry(host, options) {
  const registry = await fakeRegistry({ tls: await authority.issue(host, '127.0.0.1'), ...options });
  registry.url = `https://${host}`;
  for (const name of ['a:1', 'b:1']) registry.push(name);
  const env = { ...process.env, HTTPS_PROXY: (await proxyTo(registry)).url };
  const client = registryClient({ env, caFiles: [join(scratch({ ca: authority.pem }), 'ca')] });
  return { registry, resolve: (name) => client.resolve(parseReference(`${host}/${name}`)) };
}

async function standInForAws(answer) {
  const aws = await serve((request, response) => {
    if (request.headers['x-amz-target']) return answer(response);
    const keys = '<AccessKeyId>ROLEKEY</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>';
    const result = `<Credentials>${keys}<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>`;
    const name = 'AssumeRoleWithWebIdentity';
    response.end(`<${name}Response><${name}Result>${result}</${name}Result></${name}Response>`);
  });
  const role = {
    AWS_ROLE_ARN: 'arn:aws:iam::123456789012:role/pull',
    AWS_WEB_IDENTITY_TOKEN_FILE: join(home, 'token'),
  };
  setEnv({ AWS_ENDPOINT_URL: aws.url, ...role });
  return aws;
}

const ECR = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';

test("ECR: a web identity is exchanged once, in the registry's region, and again when refused", async () => {
  const aws = await standInForAws((response) => {
    const authorizationData = [{ authorizationToken: btoa(registry.login), expiresAt: Date.now() / 1000 + 43_200 }];
    sendJson(response, { authorizationData });
  });
  const { registry, resolve } = await cloudRegistry(ECR, { auth: 'basic', login: 'AWS:first' });
  expect([(await resolve('a:1')).status, (await resolve('b:1')).status]).toEqual(['found', 'found']);
  expect(aws.requests).toHaveLength(2);
  expect(formOf(aws.requests[0]).WebIdentityToken).toBe('service-account-token');
  expect(aws.requests[1].headers.authorization).toMatch(/Credential=ROLEKEY\/\d+\/eu-west-1\/ecr\//);

  registry.login = 'AWS:second';
  expect((await resolve('a:2')).status).toBe('missing');
});

test('ECR: a role without the right is unknown, with the cause', async () => {
  const refusal = { __type: 'AccessDeniedException', message: 'not authorized: ecr:GetAuthorizationToken' };
  await standInForAws((response) => sendJson(response, refusal, 400));
  const { resolve } = await cloudRegistry(ECR, { auth: 'basic', login: 'AWS:first' });
  expect(await resolve('a:1')).toEqual({ status: 'unknown', reason: expect.stringContaining(refusal.message) });
});

test('Artifact Registry: the token of the metadata server signs in, but is not fetched for a public image', async () => {
  const metadata = await serve(({ url }, response) => {
    const token = { access_token: 'ya29.token', expires_in: 3600, token_type: 'Bearer' };
    sendJson(response, url.includes('/token') ? token : {}, 200, { 'metadata-flavor': 'Google' });
  });
  setEnv({ GCE_METADATA_HOST: metadata.host });
  const { registry, resolve } = await cloudRegistry('europe-west1-docker.pkg.dev', { auth: 'bearer' });
  expect([(await resolve('a:1')).status, metadata.requests.length]).toEqual(['found', 0]);
  registry.login = 'oauth2accesstoken:ya29.token';
  expect((await resolve('b:1')).status).toBe('found');
});

test('ACR: a federated token becomes a token for registries only, then a refresh token', async () => {
  const entra = await serve(
    ({ method }, response) => {
      if (method === 'POST')
        return sendJson(response, { access_token: 'entra', expires_in: 3600, token_type: 'Bearer' });
      const at = (path) => `${entra.url}/tenant/${path}`;
      const endpoints = {
        authorization_endpoint: at('oauth2/v2.0/authorize'),
        token_endpoint: at('oauth2/v2.0/token'),
      };
      sendJson(response, { ...endpoints, issuer: at('v2.0'), jwks_uri: at('keys') });
    },
    await authority.issue('127.0.0.1'),
  );
  // The SDK takes only an https authority, and Node 20 cannot be given another CA once it runs.
  setEnv({ AZURE_AUTHORITY_HOST: entra.url, NODE_TLS_REJECT_UNAUTHORIZED: '0' });
  setEnv({ AZURE_TENANT_ID: 'tenant', AZURE_CLIENT_ID: 'client', AZURE_FEDERATED_TOKEN_FILE: join(home, 'token') });
  const { registry, resolve } = await cloudRegistry('shop.azurecr.io', { login: 'refresh' });
  registry.intercept = ({ url }, response) =>
    url === '/oauth2/exchange' && !sendJson(response, { refresh_token: 'refresh' });

  expect(await resolve('a:1')).toMatchObject({ status: 'found' });
  expect(formOf(entra.requests.at(-1))).toMatchObject({
    client_assertion: 'service-account-token',
    scope: expect.stringContaining('https://containerregistry.azure.net/.default'),
  });
  expect(formOf(registry.requests.find(({ url }) => url === '/oauth2/exchange'))).toEqual({
    grant_type: 'access_token',
    service: 'shop.azurecr.io',
    access_token: 'entra',
  });
});

test.each([
  `${ECR}.example.test`,
  `${ECR}:8443`,
  '123456789012.dkr.ecr.s3.amazonaws.com',
  '123456789012.dkr.ecr.s3-us-west-2.amazonaws.com',
  'notgcr.io',
  'gcr.io.example.test',
  'shop.azurecr.io.example.test',
  'notazurecr.io',
])("%s is no cloud's registry, and gets no identity", async (apiHost) => {
  const env = { AWS_REGION: 'x', GCE_METADATA_HOST: 'x', AZURE_CLIENT_ID: 'x' };
  expect(await cloudCredentials(undefined, env).load({ registry: ECR, apiHost, path: 'a' })).toEqual([]);
});

test.each([ECR, 'gcr.io', 'shop.azurecr.io'])('with no sign of an identity, none is sought for %s', async (apiHost) => {
  expect(await cloudCredentials(undefined, {}).load({ registry: apiHost, apiHost, path: 'a' })).toEqual([]);
});
