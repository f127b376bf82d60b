import { connect, KubeClient } from '../kube/client.js';
import type { ClusterConfig } from '../kube/config.js';
import type { KubeObject } from '../kube/objects.js';
import { SECRETS } from '../kube/resources.js';
import { remember } from '../system/collections.js';
import { UnavailableError } from '../system/errors.js';
import { at, stringAt } from '../system/shape.js';
import type { Application } from './application.js';
import { IN_CLUSTER } from './project.js';

export interface DestinationOptions {
  argocdNamespace: string;
  /** A destination's server or name, and the kubeconfig's context that reaches it. */
  contexts?: ReadonlyMap<string, string>;
  kubeconfig?: string;
}

/** The clusters that Applications deploy to. Close it when the run ends. */
export class Destinations {
  private secrets?: Promise<KubeObject[]>;
  private readonly clients = new Map<string, Promise<KubeClient>>();

  /** @param home the cluster in which Argo CD runs */
  constructor(
    private readonly home: KubeClient,
    private readonly options: DestinationOptions,
  ) {}

  /**
   * The same client for the same destination.
   * @throws UnavailableError if the destination is unknown, or its credentials cannot be used
   */
  async clientFor(application: Application): Promise<KubeClient> {
    const { server, name } = application.destination;
    const key = server?.replace(/(?<!\/)\/+$/, '') || name;
    if (!key) throw new UnavailableError('the Application names no destination cluster');
    const { contexts, kubeconfig } = this.options;
    const context = contexts?.get(key);
    if (context) return remember(this.clients, `context ${context}`, () => connect({ kubeconfig, context }));
    if (key === IN_CLUSTER.server || key === IN_CLUSTER.name) return this.home;

    const secret = await this.secretFor(server ? 'server' : 'name', key, application.project);
    if (valueIn(secret, 'server') === IN_CLUSTER.server) return this.home;
    return remember(this.clients, secret.metadata.name, () => Promise.resolve(new KubeClient(configIn(secret, key))));
  }

  async close(): Promise<void> {
    for (const result of await Promise.allSettled(this.clients.values())) {
      if (result.status === 'fulfilled') result.value.close();
    }
  }

  private async secretFor(key: 'server' | 'name', value: string, project: string): Promise<KubeObject> {
    const labelSelector = 'argocd.argoproj.io/secret-type=cluster';
    const secrets = await (this.secrets ??= this.home.list(SECRETS, {
      namespace: this.options.argocdNamespace,
      labelSelector,
    }));
    const matching = secrets.filter((secret) => valueIn(secret, key).replace(/(?<!\/)\/+$/, '') === value);
    const [secret] = matching.toSorted(
      (a, b) => Number(valueIn(b, 'project') === project) - Number(valueIn(a, 'project') === project),
    );
    if (!secret) throw new UnavailableError(`Argo CD has no cluster Secret for the destination ${value}`);
    if (new Set(matching.map((one) => valueIn(one, 'server'))).size > 1) {
      throw new UnavailableError(`Argo CD has several clusters named ${value}`);
    }
    return secret;
  }
}

function valueIn(secret: KubeObject, key: string): string {
  return Buffer.from(stringAt(secret, 'data', key) ?? '', 'base64').toString();
}

function configIn(secret: KubeObject, destination: string): ClusterConfig {
  const unusable = (why: string): UnavailableError =>
    new UnavailableError(
      `the cluster Secret ${secret.metadata.name} ${why}; name a kubeconfig's context with --destination ${destination}=CONTEXT`,
    );
  let config: unknown;
  try {
    config = JSON.parse(valueIn(secret, 'config') || '{}');
  } catch {
    // The parser's message would quote a credential.
    throw unusable('has a config that is not JSON');
  }
  if (at(config, 'execProviderConfig') ?? at(config, 'awsAuthConfig')) {
    throw unusable('signs in by a command, and Lockstep runs none from a Secret');
  }
  const server = valueIn(secret, 'server');
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) throw unusable('has no valid server');
  const [ca, cert, key] = ['caData', 'certData', 'keyData'].map((name) => {
    const text = stringAt(config, 'tlsClientConfig', name);
    return text ? Buffer.from(text, 'base64') : undefined;
  });
  const [token, username, password = ''] = ['bearerToken', 'username', 'password'].map((name) =>
    stringAt(config, name),
  );
  const basic = username && `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  return {
    server,
    namespace: 'default',
    ca: () => ca,
    insecure: at(config, 'tlsClientConfig', 'insecure') === true,
    serverName: stringAt(config, 'tlsClientConfig', 'serverName'),
    proxy: stringAt(config, 'proxyUrl') || undefined,
    identity: () => Promise.resolve({ authorization: token ? `Bearer ${token}` : basic || undefined, cert, key }),
  };
}
