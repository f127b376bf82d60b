import { remember } from '../../system/collections.js';
import { historyId } from '../record/history.js';
import { CSI_CLASS, resourceOf, type SourceAddress } from './sources.js';
import type { Tracked } from './tracked.js';
import type { ClusterView } from './view.js';

export interface Followed {
  address: SourceAddress;
  /** The workloads that read it or name it, whether or not they opted in. */
  readers: Set<Tracked>;
}

/** The sources whose changes matter to a namespace, by the id of their history. */
export function followedSources(
  view: ClusterView,
  namespace: string,
  workloads: readonly Tracked[],
): Map<string, Followed> {
  const followed = new Map<string, Followed>();
  const follow = (
    reader: Tracked,
    { kind, name, namespace: home = namespace }: Omit<SourceAddress, 'namespace'> & Partial<SourceAddress>,
  ): void => {
    const address = { kind, namespace: home, name };
    const resource = resourceOf(address);
    if (resource ? !view.watches(resource) || !view.covers(home) : kind !== CSI_CLASS) return;
    remember(followed, historyId(namespace, address), () => ({ address, readers: new Set<Tracked>() })).readers.add(
      reader,
    );
  };
  const sources = workloads.some(({ optIn }) => optIn.hasPatterns) ? view.sourcesIn(namespace) : [];
  for (const workload of workloads) {
    const { reads, optIn } = workload;
    for (const { source } of reads) follow(workload, source);
    for (const source of optIn.named) follow(workload, source);
    if (optIn.hasPatterns) for (const source of sources) if (optIn.covers(source, false)) follow(workload, source);
  }
  return followed;
}
