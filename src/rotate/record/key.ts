import { createHmac, createSecretKey, type KeyObject, randomBytes } from 'node:crypto';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { SECRETS } from '../../kube/resources.js';
import { InputError } from '../../system/errors.js';
import { fieldsAt, stringAt } from '../../system/shape.js';

export const KEY_SECRET = 'lockstep-key';
const KEY_BYTES = 32;

/** The digest of each key of a source. */
export type Digests = ReadonlyMap<string, string>;

/** Makes digests that say nothing about a value, not even a weak one, to someone who lacks the key. */
export class DigestKey {
  /** Tells whether a record was written with this key. */
  readonly id: string;
  private readonly key: KeyObject;

  constructor(bytes: Buffer = randomBytes(KEY_BYTES)) {
    this.key = createSecretKey(bytes);
    this.id = this.hex('id').slice(0, 16);
  }

  hex(text: string): string {
    return createHmac('sha256', this.key).update(text).digest('hex');
  }

  /** The source's address goes into each digest, so equal values in two places do not show as equal. */
  digestsOf(source: KubeObject): Digests {
    const { kind, metadata } = source;
    const digests = new Map<string, string>();
    for (const field of ['data', 'binaryData']) {
      for (const [name, value] of Object.entries(fieldsAt(source, field))) {
        const hmac = createHmac('sha256', this.key).update(`${kind}/${metadata.namespace}/${metadata.name}/${name}\0`);
        digests.set(name, hmac.update(String(value)).digest().toString('base64url', 0, 9));
      }
    }
    return digests;
  }
}

export async function readKey(client: KubeClient, namespace: string): Promise<DigestKey | undefined> {
  const secret = await client.get(SECRETS, { namespace, name: KEY_SECRET });
  if (!secret) return undefined;
  const bytes = Buffer.from(stringAt(secret, 'data', 'key') ?? '', 'base64');
  if (bytes.length >= KEY_BYTES) return new DigestKey(bytes);
  throw new InputError(
    `Secret ${namespace}/${KEY_SECRET} has no "key" of ${KEY_BYTES} bytes; restore it, or delete it to get a new one`,
  );
}

export async function readOrCreateKey(client: KubeClient, namespace: string): Promise<DigestKey> {
  for (;;) {
    const key = await readKey(client, namespace);
    if (key) return key;
    const data = { key: randomBytes(KEY_BYTES).toString('base64') };
    try {
      await client.create(SECRETS, { namespace }, { metadata: { name: KEY_SECRET }, immutable: true, data });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}
