import { createHash, sign } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { Trust } from '../../../src/gate/cosign/trust.js';
import { scratch } from '../../support/files.js';
import { serve } from '../../support/http.js';
import { newKey } from '../../support/signing.js';

const ROOT = JSON.stringify({ mediaType: 'application/vnd.dev.sigstore.trustedroot+json;version=0.1' });

/** TUF signs JSON with sorted keys and no escapes for line feeds. */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (typeof value !== 'object') return typeof value === 'string' ? `"${value}"` : String(value);
  return `{${Object.keys(value)
    .sort()
    .map((key) => `"${key}":${canonical(value[key])}`)}}`;
}

async function tufRepository(served = ROOT) {
  const key = newKey();
  const metadata = (_type, fields) => {
    const signed = { _type, spec_version: '1.0.0', version: 1, expires: '2999-01-01T00:00:00Z', ...fields };
    const sig = sign('sha256', Buffer.from(canonical(signed)), key.privateKey).toString('hex');
    return JSON.stringify({ signed, signatures: [{ keyid: 'k', sig }] });
  };
  const roles = ['root', 'timestamp', 'snapshot', 'targets'].map((role) => [role, { keyids: ['k'], threshold: 1 }]);
  const keys = { k: { keytype: 'ecdsa', scheme: 'ecdsa-sha2-nistp256', keyval: { public: key.pem } } };
  const root = metadata('root', { keys, roles: Object.fromEntries(roles), consistent_snapshot: false });
  const target = { length: ROOT.length, hashes: { sha256: createHash('sha256').update(ROOT).digest('hex') } };
  const files = {
    '/timestamp.json': metadata('timestamp', { meta: { 'snapshot.json': { version: 1 } } }),
    '/snapshot.json': metadata('snapshot', { meta: { 'targets.json': { version: 1 } } }),
    '/targets.json': metadata('targets', { targets: { 'trusted_root.json': target } }),
    '/targets/trusted_root.json': served,
  };
  const mirror = await serve(({ url }, response) => response.writeHead(files[url] ? 200 : 404).end(files[url]));
  return { mirror, tufMirror: mirror.url, tufRoot: join(scratch({ 'root.json': root }), 'root.json') };
}

test('the root comes by TUF when it is first needed, and once', async () => {
  const { mirror, ...options } = await tufRepository();
  const trust = new Trust({ ...options, cacheDir: scratch() });
  expect(mirror.requests).toEqual([]);
  expect(await trust.root()).toBe(ROOT);
  await mirror.close();
  expect(await trust.root()).toBe(ROOT);
});

test('a cache that cannot be written does not stop it', async () => {
  const options = await tufRepository();
  expect(await new Trust({ ...options, cacheDir: options.tufRoot }).root()).toBe(ROOT);
});

test('a root that the repository did not sign is not trusted', async () => {
  const trust = new Trust({ ...(await tufRepository(ROOT.replace('0.1', '0.2'))), cacheDir: scratch() });
  await expect(trust.root()).rejects.toMatchObject({
    name: 'UnavailableError',
    message: expect.stringContaining('hash'),
  });
});

test('a file is checked at once, read as Windows saves it, and read again later', async () => {
  const folder = scratch({ root: Buffer.from(`\uFEFF${ROOT}`, 'utf16le'), other: '{"signed": {}}' });
  expect(() => new Trust({ file: join(folder, 'other') })).toThrow(/other: it is not Sigstore's trusted_root.json/);
  const trust = new Trust({ file: join(folder, 'root') });
  expect(await trust.root()).toBe(ROOT);
  writeFileSync(join(folder, 'root'), `${ROOT}\n`);
  vi.setSystemTime(Date.now() + 120_000);
  expect(await trust.root().finally(() => vi.useRealTimers())).toBe(`${ROOT}\n`);
});
