import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { type EventTarget, type KubeEvent, recordEvent } from '../../kube/events.js';
import { messageOf } from '../../system/errors.js';
import type { LogFields } from '../../system/log.js';
import { listed } from '../../system/words.js';
import type { Workload } from '../../workloads/workload.js';
import type { Cause, Pending } from '../record/pending.js';
import type { Metrics } from './metrics.js';
import type { Host, Settings } from './settings.js';
import { resourceOf, sourceName, type SourceView } from './sources.js';
import type { Webhooks } from './webhooks.js';

/** Each code, with the reason of its Event. */
const REASONS = {
  'invalid-config': 'InvalidAnnotation',
  'value-split': 'ValueSplit',
  'rotation-halted': 'RotationHalted',
  'bundle-invalid': 'BundleInvalid',
  'source-missing': 'SourceMissing',
  'restart-failed': 'ReloadFail',
  'record-lost': 'RecordLost',
  'restart-pending': 'RestartPending',
} as const;

/** Something that stays true for a while, and is told once. */
export interface Notice {
  target: EventTarget;
  code: keyof typeof REASONS;
  message: string;
  /** In place of the message, where its words change while the matter stays the same. */
  identity?: string;
}

const RESTART_REASONS = { lockstep: 'Restarted', reloader: 'Reloaded', wave: 'ConfigChanged' };
const REPEAT_SPLIT_AFTER = 10 * 60_000;

/** Logs, Events, alerts and counters. A failure to tell never holds up a restart. */
export class Reporter {
  private readonly told = new Map<string, Set<string>>();
  private readonly splits = new Map<string, number>();
  // One at a time, so that in a burst the API server's time goes to the restarts.
  private readonly limit = pLimit(1);

  constructor(
    private readonly client: KubeClient,
    private readonly host: Host,
    private readonly settings: Settings,
    private readonly outlets: { metrics: Metrics; webhooks: Webhooks; signal: AbortSignal },
  ) {}

  /** Takes all that holds for a namespace now, and tells what did not at the last call. */
  standing(namespace: string, notices: readonly Notice[]): void {
    const [before, now] = [this.told.get(namespace), new Set<string>()];
    for (const notice of notices) {
      const { target, code, message, identity = message } = notice;
      const key = `${target.metadata.uid} ${target.metadata.name} ${code} ${identity}`;
      if (!before?.has(key) && !now.has(key)) this.tell(notice);
      now.add(key);
    }
    if (now.size > 0) this.told.set(namespace, now);
    else this.told.delete(namespace);
  }

  tell({ target, code, message }: Notice): void {
    const warns = code !== 'restart-pending';
    this.host.log[warns ? 'warn' : 'info'](code, { ...fieldsOf(target), detail: message });
    if (warns) this.outlets.metrics.warnings.inc({ code });
    this.event(target, { type: warns ? 'Warning' : 'Normal', reason: REASONS[code], message: `${code}: ${message}` });
  }

  split(source: SourceView, left: readonly Workload[], message: string): void {
    for (const [old, time] of this.splits) if (Date.now() - time > REPEAT_SPLIT_AFTER) this.splits.delete(old);
    if (this.splits.has(message)) return;
    this.splits.set(message, Date.now());
    for (const target of [targetOf(source), ...left.slice(0, 20).map(({ object }) => object)]) {
      this.tell({ target, code: 'value-split', message });
    }
  }

  restarted({ object }: Workload, { causes }: Pending, how: string, seconds: number): void {
    const changes = causes.map((cause) => describe(cause, object.metadata.namespace));
    this.host.log.info('restarting', { ...fieldsOf(object), how, changes });
    this.count(object, true);
    this.outlets.metrics.actionSeconds.observe({ workload_kind: object.kind }, seconds);
    const reason = RESTART_REASONS[causes[0]?.tool ?? 'lockstep'];
    this.event(object, { type: 'Normal', reason, message: `Restarting for a change in ${listed(changes, 5)}` });

    const [{ alerts }, cause] = [this.settings, causes.at(-1)];
    if (!alerts || !cause) return;
    const text =
      `Lockstep detected changes in *${cause.name}* of type *${cause.kind.toUpperCase()}* in namespace *${cause.namespace}*. ` +
      `Hence reloaded *${object.metadata.name}* of type *${object.kind}* in namespace *${object.metadata.namespace}*`;
    this.inBackground('an alert', () => this.outlets.webhooks.alert(alerts, text));
  }

  count({ kind, metadata: { namespace = '' } }: EventTarget, success: boolean): void {
    const { metrics } = this.outlets;
    metrics.reloads.inc({ success: String(success) });
    metrics.reloadsByNamespace?.inc({ success: String(success), namespace });
    metrics.actions.inc({ workload_kind: kind, result: success ? 'success' : 'error' });
  }

  private event(target: EventTarget, event: KubeEvent): void {
    if (this.host.dryRun) return;
    void this.limit(() => recordEvent(this.client, target, event).catch(this.failure('an Event')));
  }

  private inBackground(what: string, send: () => Promise<void>): void {
    send().catch(this.failure(what));
  }

  private failure(what: string): (error: unknown) => void {
    return (error) => {
      if (this.outlets.signal.aborted) return;
      this.outlets.metrics.errors.inc({ type: 'report' });
      this.host.log.error(`cannot send ${what}`, { error: messageOf(error) });
    };
  }
}

export function targetOf(source: SourceView): EventTarget {
  const { kind, namespace, name, uid } = source;
  return {
    apiVersion: resourceOf(source)?.apiVersion ?? 'secrets-store.csi.x-k8s.io/v1',
    kind,
    metadata: { namespace, name, uid },
  };
}

export function fieldsOf({ kind, metadata }: EventTarget): LogFields {
  return { namespace: metadata.namespace, kind, name: metadata.name };
}

/** The names of another namespace's keys are not for this one's Events. */
function describe(cause: Cause, home: string | undefined): string {
  if (cause.namespace !== home) return `${cause.kind} ${cause.namespace}/${cause.name}`;
  return `${sourceName(cause)} (${listed(
    cause.keys.map(([key]) => key),
    5,
  )})`;
}
