import { SECRETS } from '../../kube/resources.js';
import type { Fault } from '../admission/outcome.js';
import type { KeySigner } from '../cosign/types.js';
import { keyInKms, keyNotFound, pemBlocks } from '../signatures.js';
import { secretValues, type Surroundings } from '../surroundings.js';

/** The keys in PEM text, or in the Secret that `k8s://namespace/name` names. */
export async function keySigners(
  text: string,
  hashAlgorithm: string | undefined,
  surroundings: Surroundings,
): Promise<KeySigner[] | Fault> {
  const [, namespace = '', name] = /^k8s:\/\/([^/]+)\/(.+)$/.exec(text.trim()) ?? [];
  const secret = name === undefined ? undefined : await surroundings.find(SECRETS, namespace, name);
  if (name !== undefined && !secret) return keyNotFound(namespace, name);
  const keys = pemBlocks(secret ? (secretValues(secret)['cosign.pub'] ?? '') : text);
  return keys.length > 0 ? keys.map((pem) => ({ kind: 'key', pem, hashAlgorithm })) : keyInKms();
}
