import type { KubeClient } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import type { KubeObject } from '../kube/objects.js';
import { NAMESPACES, type Resource } from '../kube/resources.js';
import { groupBy, remember } from '../system/collections.js';
import { stringMapAt } from '../system/shape.js';
import { NAME_LABEL, type Namespace } from './admission/namespace.js';

/** The Namespaces, Secrets, ConfigMaps and ServiceAccounts around a workload: those given, else the cluster's. */
export class Surroundings {
  private readonly given: Map<string, KubeObject[]>;
  private readonly fetched = new Map<string, Promise<KubeObject | undefined>>();

  constructor(
    objects: readonly KubeObject[],
    private readonly cluster?: KubeClient,
  ) {
    const core = objects.filter(({ apiVersion }) => apiVersion === 'v1');
    this.given = groupBy(core, ({ kind, metadata }) => `${kind}/${metadata.name}`);
  }

  /** Undefined if it is nowhere, or may not be read. An object given without a namespace is in any. */
  async find(kind: Resource, namespace: string | undefined, name: string): Promise<KubeObject | undefined> {
    const named = this.given.get(`${kind.kind}/${name}`) ?? [];
    return (
      named.find(({ metadata }) => metadata.namespace === namespace) ??
      named.find(({ metadata }) => metadata.namespace === undefined) ??
      (namespace === undefined ? undefined : await this.live(kind, namespace, name))
    );
  }

  async namespace(name?: string): Promise<Namespace> {
    if (name === undefined) return {};
    // Applying a Namespace keeps the labels that others have put on it.
    const versions = [await this.live(NAMESPACES, undefined, name), ...(this.given.get(`Namespace/${name}`) ?? [])];
    if (!versions.some(Boolean)) return { name };
    const merged = (field: string): Record<string, string> =>
      Object.fromEntries(versions.flatMap((version) => Object.entries(stringMapAt(version, 'metadata', field))));
    return { name, labels: { ...merged('labels'), [NAME_LABEL]: name }, annotations: merged('annotations') };
  }

  private live(kind: Resource, namespace: string | undefined, name: string): Promise<KubeObject | undefined> {
    return remember(this.fetched, `${kind.kind}/${namespace}/${name}`, async () => {
      try {
        return await this.cluster?.get(kind, { namespace, name });
      } catch (error) {
        if (hasStatus(error, 403)) return undefined;
        throw error;
      }
    });
  }
}

/** A Secret's values as text. */
export function secretValues(secret: KubeObject | undefined): Record<string, string> {
  const decoded = Object.entries(stringMapAt(secret, 'data')).map(([key, value]): [string, string] => [
    key,
    Buffer.from(value, 'base64').toString(),
  ]);
  return { ...Object.fromEntries(decoded), ...stringMapAt(secret, 'stringData') };
}
