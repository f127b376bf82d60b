import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { afterEach, expect, test, vi } from 'vitest';
import { registryFrom, trustFrom } from '../../../src/cli/registry-clients.js';
import { cacheDirFrom, withRegistryFlags } from '../../../src/cli/registry-flags.js';
import { parseReference } from '../../../src/image/reference.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch } from '../../support/files.js';
import { newAuthority } from '../../support/tls.js';

const flags = (...args) => withRegistryFlags(new Command()).parse(args, { from: 'user' }).opts();
afterEach(() => vi.unstubAllEnvs());

test('the flags give a client its endpoints, authorities, Secrets and cache', async () => {
  const authority = await newAuthority();
  const registry = await fakeRegistry({ tls: await authority.issue('127.0.0.1'), login: 'u:p' });
  const digest = registry.push('app:1');
  const entry = { name: 'r', prefix: 'corp.test', api_url: registry.url, credentials: 'secret:ops/pull#login' };
  const folder = scratch({ conf: { registries: [entry] }, ca: authority.pem });
  const paths = ['--registries-conf-path', join(folder, 'conf'), '--registry-ca', join(folder, 'ca')];
  const client = registryFrom(flags(...paths, '--cache-dir', folder, '--registry-timeout', '100s'), {
    readSecret: async () => ({ stringData: { login: 'u:p' } }),
  });
  expect(await client.build(parseReference('corp.test/app:1'))).toMatchObject({ digest });
  expect(readdirSync(join(folder, 'registry-v1'))).toHaveLength(1);
  await client.close();
});

test.each([
  ['--registries-conf-path /no/such.conf', /such.conf: no such file/],
  ['--registry-ca /no/such.pem', /such.pem: no such file/],
  ['--trusted-root /no/such.json', /such.json: no such file/],
  ['--tuf-mirror https://tuf.test --tuf-root /no/such.json', /such.json: no such file/],
  ['--registry-timeout 0', /more than 0/],
  ['--registry-concurrency 0', /at least 1/],
  ['--tuf-mirror tuf.test', /must be a URL/],
  ['--trusted-root a --tuf-root b', /not both/],
])('%s is refused before any request', (args, message) => {
  const given = flags(...args.split(' '));
  expect(() => [registryFrom(given), trustFrom(given)]).toThrow(message);
});

test('the cache follows the flag, the variable and XDG, and can be turned off', () => {
  vi.stubEnv('LOCKSTEP_CACHE_DIR', undefined).stubEnv('XDG_CACHE_HOME', '/xdg');
  expect(cacheDirFrom(flags())).toBe('/xdg/lockstep');
  vi.stubEnv('LOCKSTEP_CACHE_DIR', '/own');
  expect([flags(), flags('--cache-dir', '/flag'), flags('--cache-dir=')].map(cacheDirFrom)).toEqual([
    '/own',
    '/flag',
    undefined,
  ]);
});
