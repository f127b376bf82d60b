// Watches the Applications and ImageUpdaters of a shard, and tells of those changes that bear on updates.
import { APPLICATIONS } from '../../argocd/application.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { Informer, keyOf } from '../../kube/informer.js';
import type { KubeObject } from '../../kube/objects.js';
import type { Resource } from '../../kube/resources.js';
import { liveManifest, type Manifest } from '../../manifests/manifest.js';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { messageOf } from '../../system/errors.js';
import type { Log } from '../../system/log.js';
import { at } from '../../system/shape.js';
import { IMAGE_UPDATERS } from '../observe/find-jobs.js';
import { bearingOf, type Managed, managedOf } from './managed.js';
import type { Shard } from './settings.js';

export interface FleetListener {
  /** One is new, has other rules or sources, or is gone. */
  application(next: Managed | undefined, previous: Managed | undefined): void;
  /** Its rules or its deletion mark changed, or it is gone. */
  imageUpdater(key: string): void;
}

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export class Fleet {
  readonly managed = new Map<string, Managed>();
  readonly imageUpdaters = new Map<string, KubeObject>();
  private readonly applications = new Map<string, KubeObject>();
  private readonly informers: Informer<KubeObject>[] = [];
  private readonly changedApplications = new Set<string>();
  private readonly changedUpdaters = new Set<string>();
  private digesting = false;
  /** Why a watch last failed. */
  fault?: string;

  constructor(
    private readonly client: KubeClient,
    private readonly shard: Shard,
    private readonly listener: FleetListener,
    private readonly log: Log,
  ) {}

  /** Why a change might go unnoticed now. */
  get whyBehind(): string | undefined {
    if (this.informers.length === 0) return 'the Applications are not watched yet';
    const behind = this.informers.find(({ current }) => !current);
    return behind && `${behind.kind.plural} are not watched${this.fault ? `: ${this.fault}` : ' yet'}`;
  }

  /** Whether `managed` shows all that the cluster has told. */
  get settled(): boolean {
    return !this.whyBehind && !this.digesting && this.changedApplications.size + this.changedUpdaters.size === 0;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { argocdNamespace, labelSelector } = this.shard;
    const namespaces = this.shard.namespaces ?? [(await this.isForbidden(APPLICATIONS)) ? argocdNamespace : undefined];
    // A cluster without the resource needs no right to it.
    const lacksUpdaters =
      (await this.isForbidden(IMAGE_UPDATERS, namespaces[0])) &&
      (await this.client.discover(IMAGE_UPDATERS.apiVersion)).length === 0;
    const onError = (error: unknown): void => {
      if (this.fault !== messageOf(error)) this.log.error('cannot watch', { error: messageOf(error) });
      this.fault = messageOf(error);
    };
    for (const namespace of new Set(namespaces)) {
      const keep = (object: KubeObject): KubeObject | undefined => (this.isOurs(object) ? slim(object) : undefined);
      const onChange = this.noting(this.applications, this.changedApplications);
      this.informers.push(
        new Informer(this.client, APPLICATIONS, { namespace, labelSelector, keep, onChange, onError, large: true }),
      );
      if (lacksUpdaters) continue;
      const options = { namespace, onChange: this.noting(this.imageUpdaters, this.changedUpdaters), onError };
      const whole = (object: KubeObject): KubeObject => ({ ...slim(object), status: object.status });
      this.informers.push(new Informer(this.client, IMAGE_UPDATERS, { ...options, keep: whole, optional: true }));
    }
    this.log.info('watching Applications', { namespaces: namespaces.map((name) => name ?? '*'), labelSelector });
    void Promise.all(this.informers.map(({ whenSynced }) => whenSynced)).then(() => this.digest());
    await Promise.all(this.informers.map((informer) => informer.run(signal)));
  }

  private async isForbidden(kind: Resource, namespace?: string): Promise<boolean> {
    const first = this.client.pages(kind, { namespace, pageSize: 1, metadataOnly: true }).next();
    return first.then(
      () => false,
      (error: unknown) => (hasStatus(error, 403, 404) ? hasStatus(error, 403) : Promise.reject(error as Error)),
    );
  }

  private isOurs({ metadata: { name, deletionTimestamp } }: KubeObject): boolean {
    const { names = [] } = this.shard;
    return !deletionTimestamp && (names.length === 0 || names.some((pattern) => matchesWildcard(pattern, name)));
  }

  private noting(objects: Map<string, KubeObject>, changed: Set<string>) {
    return (next: KubeObject | undefined, previous: KubeObject | undefined): void => {
      const key = keyOf((next ?? previous)?.metadata ?? { name: '' });
      if (next) objects.set(key, next);
      else objects.delete(key);
      if (next && previous && settingsOf(next) === settingsOf(previous)) {
        const managed = objects === this.applications && this.managed.get(key);
        if (managed) managed.object = next;
        return;
      }
      changed.add(key);
      void this.digest();
    };
  }

  /** One at a time, since reading rules may wait for code to load. */
  private async digest(): Promise<void> {
    if (this.digesting || !this.informers.every(({ synced }) => synced)) return;
    this.digesting = true;
    while (this.changedUpdaters.size + this.changedApplications.size > 0) {
      const [updater] = this.changedUpdaters;
      const [application = ''] = this.changedApplications;
      await (updater ? this.readUpdater(updater) : this.readApplication(application)).catch((error: unknown) =>
        this.log.error('cannot read the rules', { object: updater ?? application, error: messageOf(error) }),
      );
    }
    this.digesting = false;
  }

  private async readUpdater(key: string): Promise<void> {
    this.changedUpdaters.delete(key);
    const updater = this.imageUpdaters.get(key);
    for (const [name, object] of this.applications) {
      if (this.changedApplications.has(name)) continue;
      const bore = this.managed
        .get(name)
        ?.imageUpdaters.some(({ manifest }) => keyOf(manifest.object.metadata) === key);
      if (bore || (updater && (await bearingOf(liveManifest(updater), object)))) this.changedApplications.add(name);
    }
    this.listener.imageUpdater(key);
  }

  private async readApplication(key: string): Promise<void> {
    this.changedApplications.delete(key);
    const [object, previous] = [this.applications.get(key), this.managed.get(key)];
    const next = object && (await managedOf(object, this.updatersIn(object.metadata.namespace)));
    if (next) next.object = this.applications.get(key) ?? next.object;
    if (next?.fingerprint === previous?.fingerprint) {
      if (next && previous) [previous.object, previous.imageUpdaters] = [next.object, next.imageUpdaters];
      return;
    }
    if (next) this.managed.set(key, next);
    else this.managed.delete(key);
    this.listener.application(next, previous);
  }

  private updatersIn(namespace: string | undefined): Manifest[] {
    return [...this.imageUpdaters.values()]
      .filter(({ metadata }) => metadata.namespace === namespace && !metadata.deletionTimestamp)
      .sort((a, b) => Number(a.metadata.name > b.metadata.name) - Number(a.metadata.name < b.metadata.name))
      .map(liveManifest);
  }
}

/** An Application's status lists every object that it deploys, and its history. */
function slim({ apiVersion, kind, metadata, spec, status }: KubeObject): KubeObject {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => key !== LAST_APPLIED);
  return {
    apiVersion,
    kind,
    metadata: { ...metadata, managedFields: undefined, annotations: Object.fromEntries(annotations) },
    spec,
    status: {
      controllerNamespace: at(status, 'controllerNamespace'),
      summary: { images: at(status, 'summary', 'images') },
    },
  };
}

function settingsOf({ metadata: { uid, labels, annotations, deletionTimestamp }, spec }: KubeObject): string {
  return JSON.stringify([uid, labels, annotations, deletionTimestamp, spec]);
}
