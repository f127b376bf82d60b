import type { GitAccess } from '../git/access.js';
import { normalizeRepositoryUrl } from '../git/url.js';
import type { KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/objects.js';
import { SECRETS } from '../kube/resources.js';
import { InputError } from '../system/errors.js';
import { accessOf, fieldsOf, hasLogin, isSet, isSsh, type SecretFields } from './credentials/secret.js';
import { readTrust, type RepositoryTrust } from './credentials/trust.js';

/** How to reach a chart repository or an OCI registry. */
export interface HelmAccess extends Omit<GitAccess, 'login' | 'knownHosts'> {
  username?: string;
  password?: string;
  plainHttp: boolean;
}

interface Entry {
  url: string;
  fields: SecretFields;
}

const TYPE_LABEL = 'argocd.argoproj.io/secret-type';

/** Reads the repository Secrets and the trust settings in Argo CD's namespace. Read them again for each run. */
export async function loadRepositoryCredentials(
  kube: KubeClient,
  namespace: string,
  env = process.env,
): Promise<RepositoryCredentials> {
  const [secrets, trust] = await Promise.all([
    kube.list(SECRETS, { namespace, labelSelector: `${TYPE_LABEL} in (repository,repo-creds)` }),
    readTrust(kube, namespace, env),
  ]);
  return new RepositoryCredentials(secrets, trust);
}

/** Argo CD's credentials, chosen for a URL as Argo CD chooses them. */
export class RepositoryCredentials {
  readonly #repositories: Entry[];
  readonly #templates: Entry[];

  constructor(
    secrets: readonly KubeObject[] = [],
    private readonly trust: RepositoryTrust = { certificates: new Map() },
  ) {
    const ofType = (type: string): Entry[] =>
      secrets
        .filter(({ metadata }) => metadata.labels?.[TYPE_LABEL] === type)
        .map(fieldsOf)
        .flatMap((fields) => (fields.url ? { url: comparable(fields.url), fields } : []));
    this.#repositories = ofType('repository');
    this.#templates = ofType('repo-creds').sort((one, other) => other.url.length - one.url.length);
  }

  /** Anonymous where no Secret applies. */
  git(url: string, project: string): GitAccess {
    return this.trusting(url, accessOf(this.fieldsFor(url, project), url));
  }

  helm(url: string, project: string): HelmAccess {
    const fields = this.fieldsFor(url, project);
    const { ca, clientCertificate, proxy, noProxy, insecure } = this.trusting(url, accessOf(fields, url));
    const [username, password] = [fields.username?.trim(), fields.password?.replace(/\r?\n$/, '')];
    return {
      username,
      password,
      ca,
      clientCertificate,
      proxy,
      noProxy,
      insecure,
      plainHttp: isSet(fields.insecureOCIForceHttp),
    };
  }

  /** For `write-back-method: git:secret:NAME`. The caller checks that the Application may use this Secret. */
  fromSecret(secret: KubeObject, url: string): GitAccess {
    const access = accessOf(fieldsOf(secret), url);
    if (access.login) return this.trusting(url, access);
    const { namespace, name } = secret.metadata;
    const wanted = isSsh(url) ? 'sshPrivateKey' : 'password or githubAppPrivateKey';
    throw new InputError(`the Secret ${namespace}/${name} has no ${wanted}`);
  }

  private fieldsFor(written: string, project: string): SecretFields {
    const url = comparable(written);
    const named = this.#repositories.filter((entry) => entry.url === url).map(({ fields }) => fields);
    const own =
      named.find((fields) => fields.project?.trim() === project) ?? named.findLast((fields) => !fields.project) ?? {};
    return hasLogin(own) ? own : { ...this.#templates.find((entry) => covers(entry, url))?.fields, ...own };
  }

  private trusting(url: string, access: GitAccess): GitAccess {
    const hostname = hostOf(comparable(url)).replace(/^.*[/@]|:\d+$/g, '');
    return { ...access, knownHosts: this.trust.knownHosts, ca: this.trust.certificates.get(hostname) };
  }
}

function comparable(url: string): string {
  return normalizeRepositoryUrl(url).replace(/^oci:\/\//, '');
}

/** With its scheme, user and port. */
function hostOf(url: string): string {
  return /^(\w+:\/\/)?[^/]*/.exec(url)?.[0] ?? '';
}

/** A plain prefix, as in Argo CD, would also hand `https://git.example`'s password to `https://git.example.net`. */
function covers({ url: prefix, fields }: Entry, url: string): boolean {
  const slash = fields.url?.trim().endsWith('/') ? '/' : '';
  const bare = prefix.replace(/:$/, '');
  return hostOf(bare) === hostOf(url) && `${url}/`.startsWith(bare + slash) && !/(\.|%2e){2}([/\\]|$)/.test(url);
}
