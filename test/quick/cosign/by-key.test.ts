import { describe, expect, test } from 'vitest';
import { Trust } from '../../../src/gate/cosign/trust.js';
import { verifyImage } from '../../../src/gate/cosign/verify.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { sendJson, serve } from '../../support/http.js';
import { OCI_INDEX, OCI_MANIFEST, part, sha256 } from '../../support/images.js';
import { imageAt, registryClient } from '../../support/registry-client.js';
import { newKey, signWithKey } from '../../support/signing.js';

const [key, otherKey] = [newKey(), newKey()];
const noRoot = await serve((_, response) => response.writeHead(404).end());

async function setUp(format, options) {
  const registry = await fakeRegistry(options);
  const digest = registry.push('app:1');
  const context = () => ({ registry: registryClient(), trust: new Trust({ tufMirror: noRoot.url }) });
  const demand = { signer: { kind: 'key', pem: key.pem }, formats: [format], requireLog: false };
  return {
    registry,
    digest,
    sign: (signer, { into = 'app', ...more } = {}) => signWithKey(registry, into, digest, signer, { format, ...more }),
    verify: (more, name = `app@${digest}`) => verifyImage(imageAt(registry, name), { ...demand, ...more }, context()),
  };
}

describe.each([
  ['sig-tag', 'bundle'],
  ['bundle', 'sig-tag'],
])('%s', (format, other) => {
  test('one good signature among others is enough, by tag or by digest', async () => {
    const { sign, verify } = await setUp(format);
    await sign(otherKey);
    expect(await verify()).toEqual({ status: 'rejected', reason: expect.stringContaining('not made with that key') });
    await sign(key);
    expect(await verify()).toMatchObject({ status: 'verified', format, untypedFallback: false });
    expect((await verify({}, 'app:1')).status).toBe('verified');
  });

  test('none is unsigned, and one in the other format is told apart', async () => {
    const { sign, verify } = await setUp(format);
    expect((await verify()).status).toBe('unsigned');
    await sign(otherKey, { format: other });
    expect((await verify()).status).toBe('unsigned');
    await sign(key, { format: other });
    expect(await verify()).toMatchObject({ status: 'other-format', format: other });
    expect(await verify({ formats: [format, other] })).toMatchObject({ status: 'verified', format: other });
  });

  test('a signature of another digest is rejected', async () => {
    const { sign, verify } = await setUp(format);
    await sign(key, { claims: sha256('another image') });
    expect(await verify()).toEqual({ status: 'rejected', reason: expect.stringContaining('another digest') });
  });

  test('demanded annotations must all be in one signature', async () => {
    const { sign, verify } = await setUp(format);
    await sign(key, { annotations: { env: 'prod' } });
    await sign(key, { annotations: { team: 'shop' } });
    expect((await verify({ annotations: { env: 'prod' } })).status).toBe('verified');
    expect((await verify({ annotations: { env: 'dev' } })).reason).toContain('lacks the annotation env=dev');
    expect((await verify({ annotations: { env: 'prod', team: 'shop' } })).status).toBe('rejected');
  });

  test("another repository is asked about the image's digest", async () => {
    const { registry, sign, verify } = await setUp(format, { referrersApi: true });
    await sign(key, { into: 'signatures' });
    expect((await verify()).status).toBe('unsigned');
    expect((await verify({ repository: imageAt(registry, 'signatures') })).status).toBe('verified');
  });

  test('an attestation is no signature, and counts only for its own type', async () => {
    const { sign, verify } = await setUp(format);
    const predicateType = 'https://slsa.dev/provenance/v1';
    await sign(key, { predicateType });
    expect((await verify()).status).toBe('unsigned');
    expect((await verify({ predicateType: 'https://spdx.dev/Document' })).status).toBe('unsigned');
    expect(await verify({ predicateType })).toMatchObject({ status: 'verified', statements: [{ predicateType }] });
    expect((await verify({ predicateType: { any: true } })).status).toBe(format === 'bundle' ? 'verified' : 'unsigned');
  });

  test('an unreadable neighbour does not matter to a signature, but leaves attestations unknown', async () => {
    for (const predicateType of [undefined, 'https://slsa.dev/provenance/v1']) {
      const { registry, sign, verify } = await setUp(format);
      await sign(key, { predicateType, annotations: { lost: 'yes' } });
      registry.repositories.get('app').blobs.clear();
      await sign(key, { predicateType });
      expect((await verify({ predicateType })).status).toBe(predicateType ? 'unknown' : 'verified');
    }
  });

  test('a missing log entry is rejected without looking for a trusted root', async () => {
    const { sign, verify } = await setUp(format);
    await sign(key);
    expect((await verify({ requireLog: true })).reason).toContain('no transparency log entry');
  });

  test.each([500, 403, 404])('a signature whose blob gives %i is unknown, not unsigned', async (status) => {
    const { registry, sign, verify } = await setUp(format);
    await sign(key);
    registry.intercept = ({ url }, response) => url.includes('/blobs/') && response.writeHead(status).end();
    expect((await verify()).status).toBe('unknown');
  });

  test('a key that is indented or has CRLF works, and one that is no key is unknown', async () => {
    const { sign, verify } = await setUp(format);
    await sign(key);
    const withPem = (pem) => verify({ signer: { kind: 'key', pem } });
    expect((await withPem(`\n  ${key.pem.replaceAll('\n', '\r\n  ')}`)).status).toBe('verified');
    expect(await withPem('oops')).toEqual({ status: 'unknown', reason: expect.stringContaining('public key') });
  });
});

test('a tag prefix moves the .sig tag', async () => {
  const { sign, verify } = await setUp('sig-tag');
  await sign(key, { tagPrefix: 'release-' });
  expect((await verify()).status).toBe('unsigned');
  expect((await verify({ tagPrefix: 'release-' })).status).toBe('verified');
});

test('a bundle that a fallback tag lists under the empty type is found, and marked', async () => {
  const { sign, verify } = await setUp('bundle');
  await sign(key, { untyped: true });
  expect(await verify()).toMatchObject({ status: 'verified', untypedFallback: true });
  await sign(key);
  expect(await verify()).toMatchObject({ status: 'verified', untypedFallback: false });
});

test('referrers are read from every page, and an error there is no reason to fall back', async () => {
  const { registry, sign, verify } = await setUp('bundle', { referrersApi: true });
  await sign(key);
  registry.intercept = ({ url }, response) =>
    /referrers[^?]*$/.test(url) && !sendJson(response, { manifests: [] }, 200, { link: '<?page=2>; rel="next"' });
  expect((await verify()).status).toBe('verified');
  registry.intercept = ({ url }, response) => url.includes('/referrers/') && response.writeHead(503).end();
  expect((await verify()).status).toBe('unknown');
});

test.each(['not JSON', '{}', '{"dsseEnvelope": 7}'])('the damaged bundle %s is rejected', async (text) => {
  const { registry, digest, verify } = await setUp('bundle');
  const blob = part('application/vnd.dev.sigstore.bundle.v0.3+json', text);
  const manifest = part(OCI_MANIFEST, { schemaVersion: 2, layers: [blob.descriptor] });
  const index = part(OCI_INDEX, { schemaVersion: 2, manifests: [manifest.descriptor] });
  registry.store(`app:${digest.replace(':', '-')}`, { blobs: [blob], manifests: [manifest, index] });
  expect((await verify()).status).toBe('rejected');
});
