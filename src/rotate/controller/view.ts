import type { KubeClient } from '../../kube/client.js';
import { Informer, type InformerOptions } from '../../kube/informer.js';
import type { KubeObject } from '../../kube/objects.js';
import * as kinds from '../../kube/resources.js';
import { remember } from '../../system/collections.js';
import { messageOf } from '../../system/errors.js';
import { ROTATE } from '../../workloads/opt-in.js';
import type { DigestKey } from '../record/key.js';
import { RECORD_LABEL } from '../record/shards.js';

import type { Settings } from './settings.js';
import {
  annotationsOf,
  CSI_CLASS,
  sameValues,
  type SourceAddress,
  type SourceView,
  succeeding,
  viewOf,
  viewOfMount,
} from './sources.js';

import { type Kept, keepWorkload, resolveWorkloads, type Tracked } from './tracked.js';

export interface ViewListener {
  /** `event` is `add`, `update` or `delete`; `changed` is false if the values are the same. */
  onSource(address: SourceAddress, event: string, changed: boolean): void;
  onWorkload(object: KubeObject, onlyStatus: boolean): void;
  onNamespace(name: string): void;
  onError(kind: kinds.Resource, error: unknown): void;
}

interface Contents {
  sources: Map<string, SourceView>;
  workloads: Map<string, Kept>;
}

type Watched = Pick<Informer<unknown>, 'kind' | 'current' | 'whenSynced' | 'run'>;

const WORKLOADS = [
  kinds.DEPLOYMENTS,
  kinds.STATEFUL_SETS,
  kinds.DAEMON_SETS,
  kinds.ROLLOUTS,
  kinds.JOBS,
  kinds.CRON_JOBS,
];
const CSI = 'secrets-store.csi.x-k8s.io/v1';

/** The cluster as the watches show it: workloads, and the digests of sources. */
export class ClusterView {
  private readonly contents = new Map<string, Contents>();
  private readonly informers: Watched[] = [];
  private readonly errors = new Map<Watched, string>();
  private readonly selected?: Informer<string>;
  private readonly classes = new Map<string, Record<string, string> | undefined>();

  constructor(
    private readonly client: KubeClient,
    private readonly key: DigestKey,
    private readonly settings: Settings,
    private readonly listener: ViewListener,
  ) {
    const { namespaces, namespaceSelector, csi } = settings.scope;
    for (const namespace of namespaces ?? [undefined]) {
      for (const kind of [kinds.SECRETS, kinds.CONFIG_MAPS]) if (this.watches(kind)) this.watchSources(kind, namespace);
      for (const kind of WORKLOADS) if (this.watches(kind)) this.watchWorkloads(kind, namespace);
      if (csi) this.watchMounts(namespace);
    }
    if (namespaceSelector === undefined) return;
    this.selected = this.watch(kinds.NAMESPACES, {
      labelSelector: namespaceSelector,
      metadataOnly: true,
      keep: ({ metadata }) => metadata.name,
      onChange: (next, previous) => listener.onNamespace(next ?? previous ?? ''),
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.informers.map((informer) => informer.run(signal)));
  }

  async whenSynced(): Promise<void> {
    await Promise.all(this.informers.map(({ whenSynced }) => whenSynced));
  }

  /** Undefined while every watch works. */
  whyBehind(): string | undefined {
    const behind = this.informers.filter(({ current }) => !current);
    const first = behind.find((informer) => this.errors.has(informer)) ?? behind[0];
    return first && `${first.kind.plural} are not being watched: ${this.errors.get(first) ?? 'still listing them'}`;
  }

  namespaces(): string[] {
    return [...this.contents.keys()];
  }

  covers(namespace: string): boolean {
    const { namespaces, ignoredNamespaces } = this.settings.scope;
    if (namespaces) return namespaces.includes(namespace);
    return !ignoredNamespaces.includes(namespace) && (!this.selected || !!this.selected.get({ name: namespace }));
  }

  watches({ plural }: kinds.Resource): boolean {
    return !this.settings.scope.ignoredKinds.includes(plural);
  }

  workloadsIn(namespace: string): Tracked[] {
    const kept = this.covers(namespace) ? this.contents.get(namespace)?.workloads : undefined;
    return kept ? resolveWorkloads([...kept.values()]) : [];
  }

  sourcesIn(namespace: string): SourceView[] {
    return this.covers(namespace) ? [...(this.contents.get(namespace)?.sources.values() ?? [])] : [];
  }

  source({ kind, namespace, name }: SourceAddress): SourceView | undefined {
    return this.contents.get(namespace)?.sources.get(`${kind}/${name}`);
  }

  private watchSources(kind: kinds.Resource, namespace: string | undefined): void {
    const keys = this.annotationKeys();
    const labelSelector = [`!${RECORD_LABEL}`, this.settings.scope.sourceSelector ?? []].flat().join(',');
    const informer: Informer<SourceView> = this.watch(kind, {
      namespace,
      labelSelector,
      large: true,
      keep: (object) => viewOf(object, this.key, keys),
      onChange: (next, previous) => this.setSource(next ?? previous, next, informer.synced),
    });
  }

  /** The versions of a class are those that were mounted last, so a pod that lags does not turn them back. */
  private watchMounts(namespace: string | undefined): void {
    const mounts: Informer<SourceView> = this.watch(kinds.resource(CSI, 'SecretProviderClassPodStatus'), {
      namespace,
      optional: true,
      keep: (status) => viewOfMount(status, this.key),
      onChange: (next, previous) => {
        if (!next || (previous && sameValues(next, previous))) return;
        if ((next.writtenAt ?? Infinity) < (this.source(next)?.writtenAt ?? 0)) return;
        const annotations = this.classes.get(`${next.namespace}/${next.name}`);
        this.setSource(next, { ...next, annotations }, mounts.synced);
      },
    });
    this.watch(kinds.resource(CSI, CSI_CLASS), {
      namespace,
      optional: true,
      keep: (object) => {
        const { namespace = '', name } = object.metadata;
        return { kind: CSI_CLASS, namespace, name, annotations: annotationsOf(object, this.annotationKeys()) };
      },
      onChange: (next, previous) => {
        if (previous) this.classes.delete(`${previous.namespace}/${previous.name}`);
        if (next) this.classes.set(`${next.namespace}/${next.name}`, next.annotations);
        const known = next && this.source(next);
        this.setSource(next ?? previous, known && { ...known, annotations: next.annotations }, true);
      },
    });
  }

  private setSource(address: SourceAddress | undefined, next: SourceView | undefined, synced: boolean): void {
    if (!address) return;
    const previous = this.source(address);
    const id = `${address.kind}/${address.name}`;
    this.edit(address.namespace, ({ sources }) =>
      next ? sources.set(id, succeeding(previous, next, synced)) : sources.delete(id),
    );
    const changed = !next || !previous || !sameValues(previous, next);
    this.listener.onSource(address, !next ? 'delete' : previous ? 'update' : 'add', changed);
  }

  private watchWorkloads(kind: kinds.Resource, namespace: string | undefined): void {
    this.watch<Kept>(kind, {
      namespace,
      optional: kind === kinds.ROLLOUTS,
      large: true,
      keep: (object) => keepWorkload(object, this.settings.reloader),
      onChange: (next, previous) => {
        const { object } = next ?? previous ?? {};
        if (!object) return;
        const id = `${object.kind}/${object.metadata.name}`;
        this.edit(object.metadata.namespace ?? '', ({ workloads }) =>
          next ? workloads.set(id, next) : workloads.delete(id),
        );
        const [now, before] = [next, previous].map((kept) => {
          const { uid, generation, annotations } = kept?.object.metadata ?? {};
          return JSON.stringify([uid, generation, annotations]);
        });
        this.listener.onWorkload(object, now === before);
      },
    });
  }

  private edit(namespace: string, change: (contents: Contents) => void): void {
    const contents = remember(this.contents, namespace, (): Contents => ({ sources: new Map(), workloads: new Map() }));
    change(contents);
    if (contents.sources.size + contents.workloads.size === 0) this.contents.delete(namespace);
  }

  private annotationKeys(): string[] {
    const { keys } = this.settings.reloader;
    return [ROTATE, keys.ignore, keys['search-match']];
  }

  private watch<Item>(kind: kinds.Resource, options: InformerOptions<Item>): Informer<Item> {
    const ignored = kind.namespaced ? this.settings.scope.ignoredNamespaces : [];
    const informer: Informer<Item> = new Informer(this.client, kind, {
      ...options,
      fieldSelector: ignored.map((name) => `metadata.namespace!=${name}`).join(',') || undefined,
      onError: (error) => {
        this.errors.set(informer, messageOf(error));
        this.listener.onError(kind, error);
      },
    });
    this.informers.push(informer);
    return informer;
  }
}
