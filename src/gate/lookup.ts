import type { ImageReference } from '../image/reference.js';
import type { RegistryClient } from '../registry/client.js';
import { pullSecretCredentials } from '../registry/credentials/pull-secret.js';
import type { Access, Answer } from '../registry/types.js';
import { type PullAccess, readSecrets, type SecretName } from './pull-secrets.js';
import type { Surroundings } from './surroundings.js';

export interface Located {
  answer: Answer<{ digest: string }>;
  /** What the answer was got with. */
  access: Access;
  /** Pull secrets that might have changed the answer, and could not be read. */
  absentSecrets: string[];
}

/** Finds images with the credentials that their pods would have. The client shares equal requests. */
export class Lookup {
  constructor(
    readonly registry: RegistryClient,
    private readonly surroundings: Surroundings,
  ) {}

  /** `policySecrets` are those that a policy names. */
  async locate(image: ImageReference, pull: PullAccess, policySecrets: readonly SecretName[] = []): Promise<Located> {
    const own = { credentials: pull.credentials };
    const answer = await this.registry.resolve(image, own);
    // Some registries answer 404 for what is private.
    const hidden = answer.status === 'denied' || answer.status === 'missing';
    const names = hidden ? [...policySecrets, ...(await pull.secrets())] : policySecrets;
    const { found, absent } = await readSecrets(names, this.surroundings);
    if (found.length === 0) return { answer, access: own, absentSecrets: absent };
    const access = { credentials: [...pull.credentials, ...found.map(pullSecretCredentials)] };
    return { answer: await this.registry.resolve(image, access), access, absentSecrets: absent };
  }
}
