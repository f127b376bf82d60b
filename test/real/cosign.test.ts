import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { Trust } from '../../src/gate/cosign/trust.js';
import { verifyImage } from '../../src/gate/cosign/verify.js';
import { parseReference } from '../../src/image/reference.js';
import { tool } from '../support/cli.js';
import { cosignKey } from '../support/cosign.js';
import { pushImage } from '../support/images.js';
import { registryClient } from '../support/registry-client.js';
import { newKey } from '../support/signing.js';

const key = await cosignKey();
const newRepository = () => `localhost:5000/cosign-${randomUUID()}`;

describe.concurrent.each([
  ['sig-tag', 'bundle', '.sig'],
  ['bundle', 'sig-tag', ''],
])('what cosign signs as a %s', (format, other, suffix) => {
  const verify = (reference, more) => {
    const demand = { signer: { kind: 'key', pem: key.pem }, formats: [format], requireLog: false, ...more };
    return verifyImage(parseReference(reference), demand, { registry: registryClient(), trust: new Trust() });
  };

  test('verifies with its key, for its digest and annotations only', async () => {
    const repository = newRepository();
    const signed = await pushImage(`${repository}:1`, { platforms: ['linux/amd64', 'linux/arm64'] });
    const unsigned = await pushImage(`${repository}:2`);
    await key.sign(`${repository}@${signed}`, { format, args: ['-a', 'env=prod'] });

    expect(await verify(`${repository}:1`, { annotations: { env: 'prod' } })).toMatchObject({
      status: 'verified',
      format,
    });
    expect((await verify(`${repository}:1`, { annotations: { env: 'dev' } })).status).toBe('rejected');
    expect((await verify(`${repository}:1`, { signer: { kind: 'key', pem: newKey().pem } })).status).toBe('rejected');
    expect((await verify(`${repository}:1`, { requireLog: true })).reason).toContain('no transparency log entry');
    expect(await verify(`${repository}:1`, { formats: [other] })).toMatchObject({ status: 'other-format', format });
    expect((await verify(`${repository}:2`)).status).toBe('unsigned');

    const tagOf = (digest) => digest.replace(':', '-') + suffix;
    await tool('crane', ['tag', `${repository}:${tagOf(signed)}`, tagOf(unsigned)]);
    expect(await verify(`${repository}:2`)).toEqual({
      status: 'rejected',
      reason: expect.stringContaining('another digest'),
    });
  });

  test('is found in another repository', async () => {
    const [repository, signatures] = [newRepository(), newRepository()];
    const image = `${repository}@${await pushImage(`${repository}:1`)}`;
    await key.sign(image, { format, env: { COSIGN_REPOSITORY: signatures } });
    expect((await verify(image)).status).toBe('unsigned');
    expect((await verify(image, { repository: parseReference(signatures) })).status).toBe('verified');
  });

  test('verifies as an attestation, which is no signature', async () => {
    const repository = newRepository();
    const image = `${repository}@${await pushImage(`${repository}:1`)}`;
    const predicateType = 'https://tests.example/result/v1';
    await key.attest(image, { format, args: ['--type', predicateType] });
    expect((await verify(image)).status).toBe('unsigned');
    expect((await verify(image, { predicateType })).statements).toMatchObject([{ predicate: { passed: true } }]);
  });
});
