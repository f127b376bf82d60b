import { describe, expect, test } from 'vitest';
import { Trust } from '../../../src/gate/cosign/trust.js';
import { verifyImage } from '../../../src/gate/cosign/verify.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { serve } from '../../support/http.js';
import { imageAt, registryClient } from '../../support/registry-client.js';
import { newKey, signWithKey } from '../../support/signing.js';
import { mockSigstore } from '../../support/sigstore.js';

const release = { subject: 'https://ci.example/shop/release.yml@refs/heads/main', issuer: 'https://id.example' };
const keyless = { kind: 'keyless', accepts: (one) => one.subject === release.subject && one.issuer === release.issuer };
const [sigstore, stranger] = [await mockSigstore(), await mockSigstore()];
const certified = await sigstore.certify(release);
const deadMirror = await serve((_, response) => response.writeHead(404).end());
const noTrust = new Trust({ tufMirror: deadMirror.url });

describe.each(['sig-tag', 'bundle'])('%s', (format) => {
  async function signed(key, options = { sigstore }) {
    const registry = await fakeRegistry();
    const digest = registry.push('app:1');
    await signWithKey(registry, 'app', digest, key, { format, ...options });
    return (more, trust = new Trust({ file: sigstore.rootFile })) => {
      const demand = { signer: keyless, formats: [format], requireLog: true, ...more };
      return verifyImage(imageAt(registry, `app@${digest}`), demand, { registry: registryClient(), trust });
    };
  }

  test('a certificate that has expired since it was logged verifies', async () => {
    expect(await (await signed(certified))()).toMatchObject({ status: 'verified', format });
  });

  test.each([{ subject: `${release.subject}-fork` }, { issuer: 'https://other.example' }])(
    'another identity is rejected, and named: %o',
    async (difference) => {
      const verify = await signed(await sigstore.certify({ ...release, ...difference }));
      expect(await verify()).toEqual({
        status: 'rejected',
        reason: expect.stringContaining(Object.values(difference)[0]),
      });
    },
  );

  test('an unknown authority is rejected, even if the signature brings its root', async () => {
    const verify = await signed(await stranger.certify(release), { sigstore, chain: stranger.roots });
    expect((await verify()).reason).toContain('certificate chain');
    expect((await verify({ signer: { ...keyless, roots: sigstore.roots } })).reason).toContain('certificate chain');
  });

  test("someone else's certificate, an unknown log, no log entry and a plain key are rejected", async () => {
    const thief = { ...newKey(), certificate: certified.certificate };
    for (const [key, options] of [[thief], [certified, { sigstore: stranger }], [certified, {}], [newKey()]]) {
      expect((await (await signed(key, options))()).status).toBe('rejected');
    }
  });

  test('a signature logged after its certificate ended is rejected', async () => {
    const late = await mockSigstore({ loggedAfter: 11 * 60_000 });
    const verify = await signed(await late.certify(release), { sigstore: late });
    expect((await verify({ trust: { root: late.root } })).reason).toContain('certificate chain');
  });

  test('with the log ignored, an expired certificate needs a signed timestamp', async () => {
    expect((await (await signed(certified))({ requireLog: false })).status).toBe('rejected');
    expect((await (await signed(certified, { timestamp: sigstore }))({ requireLog: false })).status).toBe('verified');
    expect((await (await signed(certified, { timestamp: stranger }))({ requireLog: false })).status).toBe('rejected');
  });

  test('with the log ignored, a certificate that is valid now needs nothing else', async () => {
    const fresh = await mockSigstore({ age: 0 });
    const verify = await signed(await fresh.certify(release), {});
    const signer = { ...keyless, roots: fresh.roots, ignoreSct: true };
    expect((await verify({ signer, requireLog: false }, noTrust)).status).toBe('verified');
  });

  test("a policy's own authorities and logs need no root, and an SCT can be waived", async () => {
    const verify = await signed(certified, { sigstore, timestamp: sigstore });
    const { roots, logKeys, ctLogKeys, timestampChain } = sigstore;
    const statusWith = async (signer, trust) =>
      (
        await verify(
          { signer: { ...keyless, roots, ...signer }, trust: { logKeys, timestampChain, ...trust } },
          noTrust,
        )
      ).status;
    expect(await statusWith({}, { ctLogKeys })).toBe('verified');
    expect(await statusWith({}, { ctLogKeys: stranger.ctLogKeys })).toBe('rejected');
    expect(await statusWith({ ignoreSct: true })).toBe('verified');
  });

  test('a key with a required log needs an entry from a trusted log', async () => {
    const key = newKey();
    const signer = { kind: 'key', pem: key.pem };
    expect((await (await signed(key))({ signer })).status).toBe('verified');
    expect((await (await signed(key, { sigstore: stranger }))({ signer })).status).toBe('rejected');
  });

  test('without a usable trusted root the verdict is unknown', async () => {
    const verify = await signed(certified);
    expect(await verify({}, noTrust)).toEqual({ status: 'unknown', reason: expect.stringContaining('--trusted-root') });
    const root = JSON.parse(sigstore.root);
    root.tlogs[0].publicKey.validFor = { end: '2999-01-01T00:00:00Z' };
    expect((await verify({ trust: { root: JSON.stringify(root) } })).reason).toContain('has no start');
  });
});
