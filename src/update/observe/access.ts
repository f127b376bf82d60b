// The credentials and keys that a rule names, as far as the operator allows them.
import type { Application } from '../../argocd/application.js';
import type { RepositoryCredentials } from '../../argocd/credentials.js';
import type { GitAccess } from '../../git/access.js';
import type { KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/objects.js';
import { SECRETS } from '../../kube/resources.js';
import type { RegistryClient } from '../../registry/client.js';
import type { Allowances, CredentialForms } from '../../registry/credentials/forms.js';
import { secretText } from '../../registry/credentials/pull-secret.js';
import type { CredentialSource } from '../../registry/types.js';
import { remember } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';
import type { UpdateRule } from '../rules/types.js';

export interface AccessOptions {
  registry: RegistryClient;
  forms: CredentialForms;
  allowances: Omit<Allowances, 'namespace'>;
  cluster?: KubeClient;
  /** Set if the Applications come from the cluster. */
  repositoryCredentials?: RepositoryCredentials;
}

interface SecretName {
  namespace?: string;
  name: string;
}

export class Access {
  private readonly secrets = new Map<string, Promise<KubeObject | undefined>>();

  constructor(private readonly options: AccessOptions) {}

  /**
   * Without a cluster a Secret cannot be read, and the user's own Docker credentials stand in for it.
   * @throws InputError if the operator has not allowed the form
   */
  registry({ pullSecret }: UpdateRule, namespace: string | undefined): CredentialSource[] {
    const { forms, allowances, cluster } = this.options;
    if (!pullSecret || (!cluster && /^(?:pull)?secret:/i.test(pullSecret))) return [];
    // A marker belongs to no namespace. Its ImageRepository can name only a Secret beside it.
    const own = namespace ?? /:([^/]+)\//.exec(pullSecret)?.[1];
    return [forms.resolve(pullSecret, { ...allowances, namespace: own })];
  }

  /** True only if the registry lists the rule's repository without the tag. */
  async lacksTag(rule: UpdateRule, namespace: string, tag: string): Promise<boolean> {
    const listing = await this.options.registry.tags(rule.image, { credentials: this.registry(rule, namespace) });
    return listing.status === 'found' && !listing.tags.includes(tag);
  }

  /** For `git:secret:NAME`. In a folder, the user's own git credentials stand in for it. */
  async git(name: SecretName, { namespace }: Application, url: string): Promise<GitAccess | undefined> {
    return this.options.repositoryCredentials?.fromSecret(await this.secret(name, namespace), url);
  }

  /** Undefined if the rule names none, or there is no cluster to read it from. */
  async cosignKey({ cosignKey }: UpdateRule, namespace: string | undefined): Promise<string | undefined> {
    if (!cosignKey || !namespace || !this.options.cluster) return undefined;
    return secretText(await this.secret({ ...cosignKey, name: cosignKey.secretName }, namespace), cosignKey.key);
  }

  private async secret({ name, namespace: named }: SecretName, own: string): Promise<KubeObject> {
    const { cluster, allowances } = this.options;
    const namespace = named ?? own;
    const id = `${namespace}/${name}`;
    if (namespace !== own && !allowances.allowOtherNamespaces) {
      throw new InputError(`Secret ${id} is in another namespace, which the operator has not allowed`);
    }
    const secret = await remember(this.secrets, id, async () => cluster?.get(SECRETS, { namespace, name }));
    if (!secret) throw new InputError(`there is no Secret ${id}`);
    return secret;
  }
}
