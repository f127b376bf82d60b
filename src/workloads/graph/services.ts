import type { KubeObject } from '../../kube/objects.js';
import { remember } from '../../system/collections.js';
import { listAt, numberAt, stringAt } from '../../system/shape.js';
import { type Container, containersOf } from '../pods.js';
import { type Read, readsKey, sourceId, targetOf } from '../reads.js';
import { commandOf } from '../servers.js';
import { keysOf, valueOf } from '../values.js';
import type { Workload } from '../workload.js';
import { type Mention, mentionsIn } from './hosts.js';
import type { Inventory } from './inventory.js';
import type { Need } from './types.js';

interface Named {
  service: KubeObject;
  place: string;
}

const LONGEST_EXPANDED_VALUE = 512;

/** A workload that names a Service in its variables, its arguments or its mounted files needs what is behind it. */
export function serviceNeeds(inventory: Inventory): Need[] {
  if (inventory.services.length === 0) return [];
  const finder = new ServiceFinder(inventory);
  return inventory.workloads.flatMap((client) =>
    finder.namedBy(client).flatMap(({ service, place }) => {
      const servers = inventory.behind(service);
      // Its own Service, which it may share with a canary.
      if (servers.includes(client)) return [];
      const evidence = `${place} names Service ${service.metadata.name}`;
      return servers.map((server): Need => ({ client, server, via: 'service', evidence }));
    }),
  );
}

class ServiceFinder {
  private readonly byAddress: Map<string | undefined, KubeObject>;
  /** Many workloads may read one large file. */
  private readonly scanned = new Map<string, Named[]>();

  constructor(private readonly inventory: Inventory) {
    this.byAddress = new Map(inventory.services.map((service) => [stringAt(service, 'spec', 'clusterIP'), service]));
  }

  namedBy(workload: Workload): Named[] {
    const { namespace } = workload.object.metadata;
    return [
      ...containersOf(workload.template).flatMap((container) => this.inContainer(container, workload)),
      ...workload.reads.flatMap((read) => this.inSource(read, namespace)),
    ];
  }

  private inContainer(container: Container, workload: Workload): Named[] {
    const { namespace } = workload.object.metadata;
    const literals = new Map<string, string>();
    const expand = (text: string): string =>
      text.replace(/\$\(([\w.-]+)\)/g, (whole, name: string) => {
        const value = literals.get(name) ?? this.variable(name, container, workload);
        return value === undefined || value.length > LONGEST_EXPANDED_VALUE ? whole : value;
      });
    for (const variable of listAt(container.fields, 'env')) {
      const value = stringAt(variable, 'value');
      if (value) literals.set(stringAt(variable, 'name') ?? '', expand(value));
    }
    return [
      ...[...literals].flatMap(([name, value]) => this.inText(`${name}=${value}`, `its variable ${name}`, namespace)),
      ...this.inText(
        expand(commandOf(container).join(' ')),
        `the command of its container ${container.name}`,
        namespace,
      ),
    ];
  }

  private variable(name: string, container: Container, { object, reads }: Workload): string | undefined {
    const values = reads.map((read) => {
      if (read.container !== container.name) return undefined;
      const key = read.key ?? name.slice(read.target.length);
      const source = this.inventory.find(read.source.kind, object.metadata.namespace, read.source.name);
      return source && targetOf(read, key) === name ? valueOf(source, key) : undefined;
    });
    return values.filter(Boolean).at(-1)?.toString();
  }

  private inSource(read: Read, namespace: string | undefined): Named[] {
    const source = this.inventory.find(read.source.kind, namespace, read.source.name);
    if (!source) return [];
    const inVariables = read.how === 'env' || read.how === 'envFrom';
    const id = [namespace, sourceId(read.source), read.key, inVariables && read.target, read.hidden].join(' ');
    return remember(this.scanned, id, () =>
      (read.key === undefined ? keysOf(source) : [read.key]).flatMap((key) => {
        const value = readsKey(read, key) ? valueOf(source, key) : undefined;
        if (!value || value.includes(0)) return [];
        const name = inVariables ? targetOf(read, key) : key;
        const place = `its ${inVariables ? 'variable' : 'file'} ${name} (from ${source.kind} ${source.metadata.name})`;
        return this.inText(`${name}=${value.toString()}`, place, namespace);
      }),
    );
  }

  private inText(text: string, place: string, namespace: string | undefined): Named[] {
    const services = new Set(mentionsIn(text).map((mention) => this.resolve(mention, namespace)));
    return [...services].flatMap((service) => (service ? [{ service, place }] : []));
  }

  private resolve({ host, port, introduced }: Mention, namespace: string | undefined): KubeObject | undefined {
    const find = (name = '', where = namespace): KubeObject | undefined => this.inventory.find('Service', where, name);
    const labels = host.split('.');
    const suffix = labels.indexOf('svc');
    if (suffix >= 2) {
      // Manifests without a namespace may be applied to any.
      const [name, where] = labels.slice(suffix - 2);
      return find(name, where) ?? (namespace === undefined ? find(name) : undefined);
    }
    const [first, second] = labels;
    if (labels.length === 4) return this.byAddress.get(host);
    if (labels.length === 3) return find(second, labels[2]);
    const ofPod = /-\d+$/.test(first ?? '') ? find(second) : undefined;
    if (labels.length === 2) return find(first, second) ?? ofPod;
    const service = find(host);
    const hasPort =
      port !== undefined && listAt(service, 'spec', 'ports').some((one) => numberAt(one, 'port') === port);
    return introduced || hasPort ? service : undefined;
  }
}
