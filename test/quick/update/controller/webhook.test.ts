import { createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { Command } from 'commander';
import { expect, onTestFinished, test } from 'vitest';
import { webhookSettings, withWebhookFlags } from '../../../../src/cli/updater-flags-webhook.js';
import { parseReference } from '../../../../src/image/reference.js';
import { SILENT } from '../../../../src/system/log.js';
import { concerns } from '../../../../src/update/controller/webhook/hint.js';
import { WebhookServer } from '../../../../src/update/controller/webhook/server.js';
import { scratch, writeFiles } from '../../../support/files.js';
import { newAuthority } from '../../../support/tls.js';
import { until } from '../../../support/wait.js';

function settingsOf(...args) {
  const command = withWebhookFlags(new Command().exitOverride().configureOutput({ writeErr() {} }));
  const usual = ['--enable-webhook', '--webhook-host=127.0.0.1', '--webhook-port=0'];
  return webhookSettings(command.parse([...usual, ...args], { from: 'user' }).opts());
}

async function started(...args) {
  const [stop, made] = [new AbortController(), { hints: [] }];
  made.take = async (hint) => void made.hints.push(hint);
  const log = { ...SILENT, info: (_, fields) => (made.address ??= fields.listen) };
  const server = new WebhookServer(settingsOf(...args), {
    log,
    take: (hint) => made.take(hint),
    requests: { inc() {} },
  });
  const running = server.run(stop.signal);
  onTestFinished(() => (stop.abort(), running));
  await until('it listens', () => made.address);
  made.post = async (query, body, headers) =>
    (await fetch(`http://${made.address}/webhook?${query}`, { method: 'POST', body, headers })).status;
  return made;
}

const inQuery = (secret) => ({ query: `&secret=${secret}` });
const inAuthorization = (authorization) => ({ headers: { authorization } });
const signed = (secret, body, event = 'package') => ({
  headers: {
    'x-github-event': event,
    'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`,
  },
});
const ghcr = { name: 'API', package_type: 'CONTAINER', owner: { login: 'Team' } };
const harbor = {
  resources: [{ resource_url: 'h.example:8443/team/api:1' }],
  repository: { repo_full_name: 'team/api' },
};
const ecr = {
  specversion: '1.0',
  type: 'com.amazon.ecr.image.push',
  source: 'arn:aws:ecr:eu-west-1:123456789012:repository/x',
};
const DOCKER = JSON.stringify({ repository: { repo_name: 'team/api' }, push_data: { tag: '1' } });

test.each([
  ['docker.io', 'docker', inQuery, { repository: { namespace: 'team', name: 'api' } }, 'docker.io'],
  ['ghcr.io', 'ghcr', signed, { action: 'published', package: ghcr }, 'ghcr.io'],
  ['quay.io', 'quay', inQuery, { repository: 'team/api', docker_url: 'q.example/team/api' }, 'q.example'],
  ['harbor', 'harbor', inAuthorization, { type: 'PUSH_ARTIFACT', event_data: harbor }, 'h.example:8443'],
  [
    'acr',
    'acr',
    inAuthorization,
    { action: 'push', target: { repository: 'team/api' }, request: { host: 'A.azurecr.io' } },
    'a.azurecr.io',
  ],
  [
    'aliyun-acr',
    'aliyun-acr',
    inQuery,
    { repository: { repo_full_name: 'team/api', region: 'cn-x' } },
    'registry.cn-x.aliyuncs.com',
  ],
  [
    'cloudevents',
    'cloudevents',
    inQuery,
    { ...ecr, data: { repositoryName: 'team/api' } },
    '123456789012.dkr.ecr.eu-west-1.amazonaws.com',
  ],
  [
    'cloudevents',
    'cloudevents',
    (secret) => ({ headers: { 'x-webhook-secret': secret } }),
    { specversion: '1.0', type: 'example.image.pushed', source: 'https://r.example/events', subject: 'team/api:1' },
    'r.example',
  ],
])('%s is taken only with its own secret', async (type, name, sign, payload, registry) => {
  const { post, hints } = await started('--disable-tls', `--${name}-webhook-secret=right`);
  const body = JSON.stringify(payload);
  const send = ({ query = '', headers }) => post(`type=${type}${query}`, body, headers);
  expect(await Promise.all([{}, sign('', body), sign('righ', body), sign('right2', body)].map(send))).toEqual([
    401, 401, 401, 401,
  ]);
  expect(hints).toEqual([]);
  expect(await send(sign('right', body))).toBe(200);
  expect(hints).toEqual([{ registry, path: 'team/api' }]);
});

test('a type without a secret is off, unless secrets are not required', async () => {
  const strict = await started('--disable-tls', '--quay-webhook-secret=other');
  expect(await strict.post('type=docker.io&secret=other', DOCKER)).toBe(401);
  const open = await started('--disable-tls', '--webhook-require-secret=false');
  expect(await open.post('', DOCKER, { 'x-registry-type': 'Docker.io' })).toBe(200);
  expect(() => settingsOf()).toThrow('the webhook has no secret');
});

test('what is no push is ignored, what is malformed is refused, and a hint that is not taken is not confirmed', async () => {
  const server = await started('--disable-tls', '--webhook-require-secret=false');
  const { post } = server;
  expect(await post('type=ghcr.io', '{"zen":"x"}', { 'x-github-event': 'ping' })).toBe(200);
  expect(await post('type=harbor', JSON.stringify({ type: 'DELETE_ARTIFACT', event_data: harbor }))).toBe(200);
  for (const body of ['', '{', 'null', '[]', '{"repository":{"repo_name":"a b"}}', '{"repository":7}']) {
    expect(await post('type=docker.io', body)).toBe(400);
  }
  expect([await post('type=constructor', DOCKER), await post('', DOCKER)]).toEqual([400, 400]);
  expect(server.hints).toEqual([]);
  server.take = () => Promise.reject(new Error('down'));
  expect(await post('type=docker.io', DOCKER)).toBe(503);
});

test('a body of 1 MiB is taken, and a larger one is refused before it is sent', async () => {
  const { post, address } = await started('--disable-tls', '--webhook-require-secret=false');
  expect(await post('type=docker.io', DOCKER.padEnd(1024 * 1024))).toBe(200);
  const { request } = await import('node:http');
  const options = { method: 'POST', headers: { 'content-length': 1024 * 1024 + 1 } };
  const reply = await new Promise((resolve, reject) =>
    request(`http://${address}/webhook?type=docker.io`, options, resolve).on('error', reject).flushHeaders(),
  );
  expect(reply.resume().statusCode).toBe(413);
});

test("strangers do not use up the hour's allowance", async () => {
  const { post } = await started('--disable-tls', '--docker-webhook-secret=s', '--webhook-ratelimit-allowed=2');
  const statuses = [];
  for (const secret of 'xxxsss') statuses.push(await post(`type=docker.io&secret=${secret}`, DOCKER));
  expect(statuses).toEqual([401, 401, 401, 200, 200, 429]);
});

test('a secret in a file is read for each request, however the file was saved', async () => {
  const folder = scratch();
  const { post } = await started('--disable-tls', `--webhook-secrets-dir=${folder}`);
  const saved = ['one', '\uFEFFtwo\r\n', Buffer.from('\uFEFFthree\n', 'utf16le')];
  for (const [index, secret] of ['one', 'two', 'three'].entries()) {
    expect(await post(`type=docker.io&secret=${secret}`, DOCKER)).toBe(401);
    writeFileSync(join(folder, 'webhook.docker-secret'), saved[index]);
    expect(await post(`type=docker.io&secret=${secret}`, DOCKER)).toBe(200);
  }
  writeFileSync(join(folder, 'webhook.docker-secret'), '\n');
  expect(await post('type=docker.io&secret=', DOCKER)).toBe(401);
});

test("TLS takes Go's cipher names and a renewed certificate", async () => {
  const [first, second] = await Promise.all([newAuthority(), newAuthority()]);
  const folder = scratch(await first.issue('127.0.0.1'));
  const files = [`--webhook-cert-file=${folder}/cert`, `--webhook-key-file=${folder}/key`, '--acr-webhook-secret=s'];
  const old = ['--tlsminversion=1.2', '--tlsmaxversion=1.2', '--tlsciphers=TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384'];
  const { address } = await started(...files, ...old);
  const cipherWith = ({ pem }) =>
    new Promise((resolve, reject) => {
      const socket = connect({ host: '127.0.0.1', port: Number(address.split(':')[1]), ca: pem }, () => {
        resolve(socket.getCipher().name);
        socket.destroy();
      }).on('error', reject);
    });
  expect(await cipherWith(first)).toBe('ECDHE-ECDSA-AES256-GCM-SHA384');
  await expect(cipherWith(second)).rejects.toThrow();
  writeFiles(folder, await second.issue('127.0.0.1'));
  await until('the new certificate is served', () => cipherWith(second));
  expect(() => settingsOf(...files, '--tlsmaxversion=1.2')).toThrow('--tlsminversion is above');
  expect(() => settingsOf(...files, '--tlsciphers=RC4')).toThrow('RC4 is not');
});

test('with no certificate it serves its own, unless a file was named', async () => {
  const { address } = await started('--acr-webhook-secret=s');
  await expect(fetch(`https://${address}/healthz`)).rejects.toMatchObject({
    cause: { code: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE' },
  });
  const named = settingsOf('--acr-webhook-secret=s', `--webhook-cert-file=${scratch()}/absent`);
  await expect(new WebhookServer(named, { log: SILENT }).run(AbortSignal.abort())).rejects.toThrow('absent');
});

test.each([
  ['docker.io', 'library/redis', 'redis', true],
  ['docker.io', 'redis', 'docker.io/redis', true],
  ['own.example', 'team/api', 'team/api', true],
  [undefined, 'team/api', 'r.example/team/api', true],
  ['r.example', 'team/api', 'r.example:443/team/api', true],
  ['r.example', 'team/api', 'r.example:5000/team/api', false],
  ['r.example', 'team/api', 'other.example/team/api', false],
  ['r.example', 'team/api', 'r.example/team/api-2', false],
])('a hint for %s/%s concerns %s: %s', (registry, path, image, expected) => {
  expect(concerns({ registry, path }, parseReference(image))).toBe(expected);
});
