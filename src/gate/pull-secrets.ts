import type { KubeObject } from '../kube/objects.js';
import { SECRETS, SERVICE_ACCOUNTS } from '../kube/resources.js';
import type { CredentialSource } from '../registry/types.js';
import { type Fields, listAt, stringAt } from '../system/shape.js';
import type { Surroundings } from './surroundings.js';

/** What an image may be fetched with. Secrets are only named here, and are read if the registry refuses without them. */
export interface PullAccess {
  credentials: readonly CredentialSource[];
  secrets(): Promise<SecretName[]>;
}

export interface SecretName {
  namespace?: string;
  name: string;
}

/** The pod's own pull secrets or, as in Kubernetes, if it has none, its service account's. */
export async function pullSecretsOf(
  spec: Fields,
  namespace: string | undefined,
  surroundings: Surroundings,
): Promise<SecretName[]> {
  const account = stringAt(spec, 'serviceAccountName') || stringAt(spec, 'serviceAccount') || 'default';
  const holder =
    listAt(spec, 'imagePullSecrets').length > 0 ? spec : await surroundings.find(SERVICE_ACCOUNTS, namespace, account);
  return secretNames(listAt(holder, 'imagePullSecrets'), namespace);
}

/** Reads a list of names, or of objects with a `name`. */
export function secretNames(entries: readonly unknown[], namespace: string | undefined): SecretName[] {
  return entries
    .flatMap((entry) => stringAt(entry) ?? stringAt(entry, 'name') ?? [])
    .map((name) => ({ namespace, name }));
}

/** The Secrets that can be read, and the names of the others. */
export async function readSecrets(
  names: readonly SecretName[],
  surroundings: Surroundings,
): Promise<{ found: KubeObject[]; absent: string[] }> {
  const secrets = await Promise.all(names.map(({ namespace, name }) => surroundings.find(SECRETS, namespace, name)));
  return {
    found: secrets.filter((secret) => secret !== undefined),
    absent: names.filter((_, index) => !secrets[index]).map(({ name }) => name),
  };
}
