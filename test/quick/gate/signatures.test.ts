import { describe, expect, test } from 'vitest';
import { Trust } from '../../../src/gate/cosign/trust.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { imagePolicy, imageValidatingPolicy, judge, keyEntry, verdict, verifyingPolicy } from '../../support/gate.js';
import { object, secret } from '../../support/objects.js';
import { registryClient } from '../../support/registry-client.js';
import { newKey, signWithKey } from '../../support/signing.js';
import { mockSigstore } from '../../support/sigstore.js';

const [registry, sigstore] = [await fakeRegistry(), await mockSigstore()];
const [key, other] = [newKey(), newKey()];
const online = { registry: registryClient(), trust: new Trust({ file: sigstore.rootFile }) };
const verdicts = (policies, image) => Promise.all(policies.map((policy) => verdict(policy, image, online)));
const byKey = (fields) => imagePolicy('**', [{ key: { data: key.pem }, ...fields }]);

let pushed = 0;
async function signed(signer, { store, ...options } = {}) {
  const name = `app${++pushed}`;
  await signWithKey(registry, store ?? name, registry.push(`${name}:1`), signer, options);
  return `${registry.host}/${name}:1`;
}

describe('keys', () => {
  test('a bundle under a policy that reads .sig tags is a mismatch of formats, not an unsigned image', async () => {
    const image = await signed(key, { format: 'bundle' });
    expect(await judge(verifyingPolicy(keyEntry(key.pem)), image, online)).toMatchObject([
      {
        severity: 'error',
        message: expect.stringContaining('format does not match'),
        fix: expect.stringContaining('set type: SigstoreBundle'),
      },
    ]);
    expect(await verdict(verifyingPolicy(keyEntry(key.pem), { type: 'SigstoreBundle' }), image, online)).toBe(
      'admitted',
    );
  });

  test('a bundle that the fallback tag lists under another type is found, with a warning for SigstoreBundle', async () => {
    const image = await signed(key, { format: 'bundle', untyped: true });
    expect(await judge(verifyingPolicy(keyEntry(key.pem), { type: 'SigstoreBundle' }), image, online)).toMatchObject([
      { severity: 'warning', message: expect.stringContaining('filters such entries out') },
    ]);
    expect(await verdict(imageValidatingPolicy([key.pem]), image, online)).toBe('admitted');
  });

  test('attestors are counted, and each key of an entry counts by itself', async () => {
    const both = [keyEntry(key.pem), keyEntry(other.pem)];
    const policies = [
      verifyingPolicy(both),
      verifyingPolicy(both, { count: 1 }),
      verifyingPolicy(keyEntry(other.pem + key.pem)),
      verifyingPolicy({ attestor: { count: 1, entries: both } }),
      verifyingPolicy([keyEntry(other.pem), { keys: { kms: 'awskms:///key' } }], { count: 1 }),
      imageValidatingPolicy([other.pem, key.pem]),
      imageValidatingPolicy([other.pem, key.pem], 2),
      imagePolicy('**', [{ key: { data: other.pem + key.pem } }]),
    ];
    expect(await verdicts(policies, await signed(key))).toEqual([
      'error',
      'admitted',
      'error',
      'admitted',
      'unknown',
      'admitted',
      'error',
      'admitted',
    ]);
  });

  test('Kyverno wants a log entry unless told not to, and policy-controller only if told to', async () => {
    const policies = [
      verifyingPolicy({ keys: { publicKeys: key.pem } }),
      byKey(),
      byKey({ ctlog: { url: 'https://rekor.example' } }),
    ];
    expect(await verdicts(policies, await signed(key))).toEqual(['error', 'admitted', 'error']);
    expect(await verdicts(policies, await signed(key, { sigstore }))).toEqual(['admitted', 'admitted', 'admitted']);
  });

  test('keys come from Secrets', async () => {
    const held = secret('signer', { 'cosign.pub': key.pem }, { namespace: 'cosign-system' });
    const policies = [
      [imagePolicy('**', [{ key: { secretRef: { name: 'signer' } } }]), held],
      [verifyingPolicy(keyEntry('k8s://cosign-system/signer')), held],
    ];
    expect(await verdicts(policies, await signed(key))).toEqual(['admitted', 'admitted']);
    expect(await verdicts(policies, await signed(other))).toEqual(['error', 'error']);
  });

  test('signatures are looked for where the policy says', async () => {
    const store = `${registry.host}/signatures`;
    const policies = [
      byKey(),
      byKey({ source: [{ oci: store }] }),
      verifyingPolicy(keyEntry(key.pem, { repository: store })),
    ];
    expect(await verdicts(policies, await signed(key, { store: 'signatures' }))).toEqual([
      'error',
      'admitted',
      'admitted',
    ]);
  });

  test('demanded annotations must be signed', async () => {
    const policies = ['prod', 'dev'].map((env) => verifyingPolicy(keyEntry(key.pem, { annotations: { env } })));
    expect(await verdicts(policies, await signed(key, { annotations: { env: 'prod' } }))).toEqual([
      'admitted',
      'error',
    ]);
  });

  test('an attestation must be there, and what is said about its content must be known to hold', async () => {
    const image = await signed(key, { predicateType: 'https://spdx.dev/Document' });
    const wanting = (fields) => byKey({ attestations: [{ name: 'sbom', predicateType: 'spdx', ...fields }] });
    const testing = (value) => {
      const conditions = [{ all: [{ key: "{{ name || 'none' }}", operator: 'Equals', value }] }];
      const attestations = [
        { type: 'https://spdx.dev/Document', attestors: [{ entries: [keyEntry(key.pem)] }], conditions },
      ];
      return verifyingPolicy([], { attestors: [], attestations });
    };
    const policies = [
      wanting(),
      wanting({ predicateType: 'vuln' }),
      wanting({ policy: { type: 'cue' } }),
      testing('none'),
      testing('app'),
    ];
    expect(await verdicts(policies, image)).toEqual(['admitted', 'error', 'unknown', 'admitted', 'error']);
  });
});

describe('keyless', async () => {
  const issuer = 'https://issuer.example';
  const subject = 'https://git.example/team/app@main';
  const signer = await sigstore.certify({ issuer, subject });

  test('each engine compares identities in its own way', async () => {
    const controller = (...identities) => imagePolicy('**', [{ keyless: { identities } }]);
    const policies = [
      controller({ issuer, subject: 'other' }, { issuer, subject }),
      controller({ issuer: 'https://other.example', subject }),
      controller({ issuer, subjectRegExp: 'team/app' }),
      controller({ issuer, subject: 'https://git.example/*' }),
      controller({ issuer, subjectRegExp: '(' }),
      verifyingPolicy({ keyless: { issuer, subject: 'https://git.example/*' } }),
      verifyingPolicy({ keyless: { issuer, subject: 'https://git.example/team' } }),
    ];
    expect(await verdicts(policies, await signed(signer, { sigstore }))).toEqual([
      'admitted',
      'error',
      'admitted',
      'error',
      'unknown',
      'admitted',
      'error',
    ]);
  });

  test("a TrustRoot, or a policy's own keys, replace the usual root", async () => {
    const own = await mockSigstore();
    const image = await signed(await own.certify({ issuer, subject }), { sigstore: own });
    const base64 = (pem) => Buffer.from(pem).toString('base64');
    const sigstoreKeys = {
      certificateAuthorities: [{ certChain: base64(own.roots) }],
      tLogs: [{ publicKey: base64(own.logKeys) }],
      ctLogs: [{ publicKey: base64(own.ctLogKeys) }],
    };
    const identities = [{ issuer, subject }];
    const policies = [
      imagePolicy('**', [{ keyless: { identities } }]),
      [
        imagePolicy('**', [{ keyless: { identities, trustRootRef: 'own' }, ctlog: { trustRootRef: 'own' } }]),
        object('policy.sigstore.dev/v1alpha1', 'TrustRoot', 'own', { spec: { sigstoreKeys } }),
      ],
      verifyingPolicy({
        keyless: {
          issuer,
          subject,
          roots: own.roots,
          rekor: { pubkey: own.logKeys },
          ctlog: { pubkey: own.ctLogKeys },
        },
      }),
    ];
    expect(await verdicts(policies, image)).toEqual(['error', 'admitted', 'admitted']);
  });

  test('policy-controller reads a bundle only as an attestation', async () => {
    const authority = { keyless: { identities: [{ issuer, subject }] }, signatureFormat: 'bundle' };
    const attestations = [{ name: 'signed', predicateType: 'https://sigstore.dev/cosign/sign/v1' }];
    const policies = [imagePolicy('**', [authority]), imagePolicy('**', [{ ...authority, attestations }])];
    expect(await verdicts(policies, await signed(signer, { sigstore, format: 'bundle' }))).toEqual([
      'error',
      'admitted',
    ]);
  });
});
