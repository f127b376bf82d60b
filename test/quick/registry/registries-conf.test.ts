import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { parseReference } from '../../../src/image/reference.js';
import { CredentialForms } from '../../../src/registry/credentials/forms.js';
import { locate } from '../../../src/registry/endpoints.js';
import { readRegistriesConf } from '../../../src/registry/registries-conf.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch, writeFiles } from '../../support/files.js';
import { imageAt, registryClient } from '../../support/registry-client.js';
import { newAuthority } from '../../support/tls.js';

const tlsFolder = scratch();
const read = (content, options = { env: {} }) =>
  readRegistriesConf(join(scratch({ conf: content }), 'conf'), new CredentialForms(options), tlsFolder);
const clientFor = ({ host, url }, fields, options) =>
  registryClient({ endpoints: read({ registries: [{ name: 'r', prefix: host, api_url: url, ...fields }] }, options) });

const CONF = `registries:
- name: Hub mirror
  prefix: docker.io
  api_url: https://mirror.test/hub/
  ping: yes
- name: Company
  prefix: corp.test
  api_url: http://registry.internal:5000
  defaultns: base
  default: yes
  limit: 5
  tagsortmode: Latest-Last
- { name: Team, prefix: shared.test/team, api_url: 'https://team.test' }
- { name: Subteam, prefix: shared.test/team/sub, api_url: 'https://sub.test' }
`;

describe('the file', () => {
  test.each([
    ['docker.io/redis', 'https://mirror.test/hub', 'library/redis'],
    ['index.docker.io/a/b', 'https://mirror.test/hub', 'a/b'],
    ['redis', 'http://registry.internal:5000', 'base/redis'],
    ['corp.test/a/b', 'http://registry.internal:5000', 'a/b'],
    ['corp.test.example/a', 'https://corp.test.example', 'a'],
    ['shared.test/team/app', 'https://team.test', 'team/app'],
    ['shared.test/team/sub/app', 'https://sub.test', 'team/sub/app'],
    ['shared.test/other', 'https://shared.test', 'other'],
  ])('%s is asked at %s as %s', (name, api, path) => {
    expect(locate(parseReference(name), read(CONF))).toMatchObject({ endpoint: { api }, target: { path } });
  });

  test('without one, and with an empty one, a short name is on Docker Hub', () => {
    for (const endpoints of [[], read(''), read('registries:\n')]) {
      expect(locate(parseReference('redis'), endpoints).target).toEqual({
        registry: 'docker.io',
        apiHost: 'registry-1.docker.io',
        path: 'library/redis',
      });
    }
  });

  test('an entry without a prefix is the default', () => {
    const endpoints = read({ registries: [{ name: 'old', api_url: 'https://old.test' }] });
    expect(locate(parseReference('a/b'), endpoints).endpoint.api).toBe('https://old.test');
    expect(locate(parseReference('quay.test/a/b'), endpoints).endpoint.api).toBe('https://quay.test');
  });

  test('gives the limit and the tag order, also as Windows saves it', () => {
    const endpoints = read(Buffer.from(`\uFEFF${CONF.trim().replaceAll('\n', '\r\n')}`, 'utf16le'));
    expect(endpoints).toEqual(read(CONF));
    expect(locate(parseReference('corp.test/a'), endpoints).endpoint.requestsPerSecond).toBe(5);
    const orders = ['corp.test/a', 'quay.test/a'].map((name) =>
      registryClient({ endpoints }).tagOrder(parseReference(name)),
    );
    expect(orders).toEqual(['latest-last', 'none']);
  });

  test.each([
    ['ping: yes', 'insecur: yes', /:5: "insecur" is not a field/],
    ['ping: yes', 'insecure: "false"', /:5: "insecure" must be true or false/],
    ['ping: yes', 'credsexpire: 10 hours', /:5: "credsexpire" must be a duration/],
    ['ping: yes', 'credentials: me:hunter2', /:5: "credentials" is malformed(?!.*hunter2)/],
    ['ping: yes', 'credentials: secret:name#key', /:5: "credentials" is malformed/],
    ['ping: yes', 'ca_data: oops', /:5: "ca_data" holds no PEM/],
    ['ping: yes', 'ca_file: /no/such.pem', /such.pem: no such file/],
    ['ping: yes', 'default: true', /:10: "default" is already set/],
    ['limit: 5', 'limit: fast', /:11: "limit" must be a number/],
    ['Latest-Last', 'newest', /:12: "tagsortmode" must be one of/],
    ['https://mirror.test/hub/', 'mirror.test', /:4: "api_url" must be a URL/],
    ['prefix: docker.io', 'prefix: https://docker.io', /:3: "prefix" .* without a URL scheme/],
    ['name: Hub mirror', 'name:', /:2: "name" is required/],
    ['registries:', 'registry:', /:1: .*one list, "registries"/],
  ])('"%s" written as "%s" is refused with its line', (right, wrong, message) => {
    expect(() => read(CONF.replace(right, wrong))).toThrow(message);
  });

  test("a private authority comes from ca_data, ca_file or Argo CD's mount, or is waived", async () => {
    const authority = await newAuthority();
    const registry = await fakeRegistry({ tls: await authority.issue('127.0.0.1') });
    const statusWith = async (fields) => (await clientFor(registry, fields).tags(imageAt(registry, 'app'))).status;
    expect(await statusWith({})).toBe('unknown');
    expect(await statusWith({ insecure: true })).toBe('missing');
    expect(await statusWith({ ca_data: authority.pem })).toBe('missing');
    expect(await statusWith({ ca_file: join(scratch({ ca: authority.pem }), 'ca') })).toBe('missing');
    writeFiles(tlsFolder, { '127.0.0.1': authority.pem });
    expect(await statusWith({})).toBe('missing');
  });
});

describe('credential forms', () => {
  async function setUp() {
    const registry = await fakeRegistry({ login: 'robot:one', auth: 'basic' });
    for (const name of ['a:1', 'b:1', 'c:1']) registry.push(name);
    const folder = scratch({ login: 'robot:one\n', script: '#!/bin/sh\nprintf x >>"$0.runs"\ncat "${0%/*}/login"\n' });
    chmodSync(join(folder, 'script'), 0o755);
    const config = { auths: { 'https://index.docker.io/v1/': { auth: btoa('robot:one') } } };
    const data = {
      login: btoa('robot:one\n'),
      odd: btoa('hunter2'),
      '.dockerconfigjson': btoa(JSON.stringify(config)),
    };
    const readSecret = async (namespace, name) => (`${namespace}/${name}` === 'ops/pull' ? { data } : undefined);
    return {
      registry,
      folder,
      script: `ext:${folder}/script`,
      runs: () => readFileSync(join(folder, 'script.runs')).length,
      options: { env: { PATH: process.env.PATH, LOGIN: 'robot:one' }, readSecret },
    };
  }

  test("each signs in, and a pull secret's key for Docker Hub fits any of its names", async () => {
    const { registry, script, options } = await setUp();
    for (const credentials of ['env:LOGIN', script, 'secret:ops/pull#login', 'PullSecret:ops/pull', 'x=env:LOGIN']) {
      const client = clientFor(registry, { credentials, prefix: 'registry-1.docker.io' }, options);
      registry.push('library/a:1');
      expect([credentials, (await client.resolve(parseReference('docker.io/a:1'))).status]).toEqual([
        credentials,
        'found',
      ]);
    }
  });

  test.each([
    ['env:UNSET', 'the variable UNSET is missing'],
    ['ext:/no/such/script', '/no/such/script could not be run'],
    ['secret:ops/gone#login', 'there is no Secret ops/gone'],
    ['secret:ops/pull#odd', 'key odd of Secret ops/pull is not USER:PASSWORD'],
    ['pullsecret:ops/pull', 'Secret ops/pull has no login for 127.0.0.1'],
  ])('%s is unknown, with its cause', async (credentials, cause) => {
    const { registry, options } = await setUp();
    const answer = await clientFor(registry, { credentials }, options).resolve(imageAt(registry, 'a:1'));
    expect(answer).toEqual({ status: 'unknown', reason: expect.stringContaining(cause) });
  });

  test('a password that is rotated mid-run is read again, once for all', async () => {
    const { registry, folder, script, runs, options } = await setUp();
    const client = clientFor(registry, { credentials: script }, options);
    await client.resolve(imageAt(registry, 'a:1'));
    registry.login = 'robot:two';
    writeFiles(folder, { login: 'robot:two\r\n' });
    const answers = await Promise.all(['a', 'b', 'c'].map((name) => client.tags(imageAt(registry, name))));
    expect([answers.map(({ status }) => status), runs()]).toEqual([['found', 'found', 'found'], 2]);
  });

  test.each([
    ['1h', 2],
    [undefined, 1],
  ])('with credsexpire %s, a script has run %i times after two hours', async (credsexpire, times) => {
    const { registry, script, runs, options } = await setUp();
    const client = clientFor(registry, { credentials: script, ...(credsexpire && { credsexpire }) }, options);
    for (const name of ['a:1', 'b:1']) await client.resolve(imageAt(registry, name));
    vi.setSystemTime(Date.now() + 7_200_000);
    await client.resolve(imageAt(registry, 'c:1')).finally(() => vi.useRealTimers());
    expect(runs()).toBe(times);
  });

  test.each([
    ['env:LOGIN', 'allowEnv'],
    ['ext:/bin/script', 'allowExt'],
    ['secret:ops/pull#login', 'allowOtherNamespaces'],
    ['pullsecret:ops/pull', 'allowOtherNamespaces'],
  ])("a tenant's %s needs %s", (form, allowance) => {
    const forms = new CredentialForms();
    const all = { namespace: 'shop', allowEnv: true, allowExt: true, allowOtherNamespaces: true };
    expect(forms.resolve(form, all).id).toBe(forms.resolve(form, { namespace: 'shop', [allowance]: true }).id);
    expect(() => forms.resolve(form, { ...all, [allowance]: false })).toThrow('operator has not allowed');
  });

  test("a Secret without a namespace is the tenant's own, and is not shared with another tenant", async () => {
    const { registry, options } = await setUp();
    const [forms, client] = [new CredentialForms(options), registryClient()];
    const as = (namespace) =>
      client.tags(imageAt(registry, 'a'), { credentials: [forms.resolve('secret:pull#login', { namespace })] });
    expect([(await as('ops')).status, (await as('shop')).status]).toEqual(['found', 'unknown']);
  });
});
