import { remember } from '../../system/collections.js';
import { containersOf } from '../pods.js';
import type { Read } from '../reads.js';
import { serverProgramOf } from '../servers.js';
import { annotationOf, type Workload, workloadName } from '../workload.js';
import type { Inventory } from './inventory.js';
import type { Need } from './types.js';

interface Shared {
  namespace?: string;
  name: string;
  readers: Map<Workload, Read[]>;
}

/** Among the readers of one Secret, the one that checks the value serves those that present it. */
export function secretNeeds(inventory: Inventory): { certain: Need[]; likely: Need[] } {
  const certain: Need[][] = [];
  const likely: Need[][] = [];
  for (const shared of sharedSecrets(inventory.workloads)) {
    const servers = new Map<Workload, string>();
    for (const [workload, reads] of shared.readers) {
      const reason = whyServer(workload, reads);
      if (reason) servers.set(workload, reason);
    }
    if (servers.size > 0) certain.push(needsOf(shared, servers));
    else likely.push(needsOf(shared, namesakes(shared, inventory)));
  }
  return { certain: certain.flat(), likely: likely.flat() };
}

function sharedSecrets(workloads: readonly Workload[]): Shared[] {
  const secrets = new Map<string, Shared>();
  for (const workload of workloads) {
    const { namespace } = workload.object.metadata;
    for (const read of workload.reads) {
      const { kind, name } = read.source;
      if (kind !== 'Secret') continue;
      const { readers } = remember(secrets, `${namespace}/${name}`, (): Shared => ({
        namespace,
        name,
        readers: new Map(),
      }));
      remember(readers, workload, () => []).push(read);
    }
  }
  return [...secrets.values()].filter(({ readers }) => readers.size > 1);
}

function whyServer(workload: Workload, reads: readonly Read[]): string | undefined {
  const containers = containersOf(workload.template).filter(({ list }) => list === 'containers');
  for (const container of containers) {
    // An init container may write the value into the main container's configuration.
    const reached = reads.some((read) => (read.init ? container === containers[0] : read.container === container.name));
    const program = reached && serverProgramOf(container);
    if (program) return `runs ${program}`;
  }
  const annotation = ['lockstep/overlap', 'lockstep/overlap-command'].find((name) => annotationOf(workload, name));
  return annotation && `has the annotation ${annotation}`;
}

function namesakes({ namespace, name, readers }: Shared, inventory: Inventory): Map<Workload, string> {
  const service = inventory.find('Service', namespace, name);
  const servers = service ? inventory.behind(service).filter((workload) => readers.has(workload)) : [];
  return new Map(servers.map((server) => [server, 'is behind the Service of the same name']));
}

function needsOf({ name, readers }: Shared, servers: ReadonlyMap<Workload, string>): Need[] {
  const clients = [...readers].filter(([workload]) => !servers.has(workload));
  return [...servers].flatMap(([server, reason]) =>
    clients.flatMap(([client, reads]): Need[] => {
      const what = inCommon(reads, readers.get(server) ?? []);
      if (what === undefined) return [];
      const evidence = `both read ${what}Secret ${name}, and ${workloadName(server)} ${reason}`;
      return [{ client, server, via: 'secret', evidence }];
    }),
  );
}

function inCommon(ours: readonly Read[], theirs: readonly Read[]): string | undefined {
  for (const one of ours) {
    const other = theirs.find(({ key }) => key === undefined || one.key === undefined || key === one.key);
    const key = one.key ?? other?.key;
    if (other) return key === undefined ? '' : `key ${key} of `;
  }
  return undefined;
}
