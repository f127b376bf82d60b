import { connect, type KubeClient } from '../kube/client.js';
import { type EventTarget, recordEvent } from '../kube/events.js';
import type { KubeObject } from '../kube/objects.js';
import { PODS, REPLICA_SETS } from '../kube/resources.js';
import { hasStatus } from '../kube/errors.js';
import { messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';

/** Never waits and never fails: a signal must not depend on the API server. */
export type Recorder = (type: 'Normal' | 'Warning', reason: string, message: string) => void;

export interface EventSettings {
  kubeconfig?: string;
  namespace?: string;
  podName?: string;
  log: Log;
}

const MAX_WAITING = 50;

/** Writes Events in order, where OpenShift's watchdog does. One that cannot be written is logged. */
export class Events {
  private client?: KubeClient;
  private subject?: EventTarget;
  private queue = Promise.resolve();
  private waiting = 0;

  constructor(private readonly settings: EventSettings) {}

  readonly record: Recorder = (type, reason, message) => {
    const failed = (error: unknown): void =>
      this.settings.log.warn('Event not written', { reason, event: message, error: messageOf(error) });
    if (this.waiting >= MAX_WAITING) return failed('too many are waiting');
    this.waiting++;
    this.queue = this.queue
      .then(async () => {
        const client = (this.client ??= await connect({ kubeconfig: this.settings.kubeconfig }));
        const subject = (this.subject ??= await this.findSubject(client));
        await recordEvent(client, subject, { type, reason, message, component: 'file-change-watchdog' });
      })
      .catch(failed)
      .finally(() => this.waiting--);
  };

  get idle(): boolean {
    return this.waiting === 0;
  }

  /** The pod's controller, or the Deployment above that; a bare pod itself; else the namespace. */
  private async findSubject(client: KubeClient): Promise<EventTarget> {
    const { podName, namespace = client.namespace } = this.settings;
    const pod = podName ? await client.get(PODS, { namespace, name: podName }).catch(unlessForbidden) : undefined;
    if (!pod) return { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, namespace } };
    const owner = controllerOf(pod);
    if (owner?.kind !== 'ReplicaSet') return owner ?? pod;
    const replicaSet = await client.get(REPLICA_SETS, owner.metadata).catch(unlessForbidden);
    return (replicaSet && controllerOf(replicaSet)) ?? owner;
  }
}

function controllerOf({ metadata: { ownerReferences, namespace } }: KubeObject): EventTarget | undefined {
  const owner = ownerReferences?.find(({ controller }) => controller);
  return owner && { ...owner, metadata: { name: owner.name, uid: owner.uid, namespace } };
}

function unlessForbidden(error: unknown): undefined {
  if (!hasStatus(error, 403)) throw error;
}
