import type { KubeObject } from '../../kube/objects.js';
import { CONFIG_MAPS, type Resource, SECRETS } from '../../kube/resources.js';
import { listAt, stringAt } from '../../system/shape.js';
import { estimateChange, NEAR_TIE } from '../estimate.js';
import { timeAt } from '../pods.js';
import { beginHistory, differingKeys, type History } from '../record/history.js';
import type { DigestKey, Digests } from '../record/key.js';

export interface SourceAddress {
  kind: string;
  namespace: string;
  name: string;
}

/** All that is kept of a source. It holds no value. */
export interface SourceView extends SourceAddress {
  uid?: string;
  /** Only those that ask for restarts or forbid them. */
  annotations?: Record<string, string>;
  digests: Digests;
  /** The first version in which the controller saw these values, and when. */
  resourceVersion: string;
  seenAt: number;
  /** The second in which its values were last written, by the API server's clock. */
  writtenAt?: number;
  /** The same for each key that was last written before that. */
  writtenEarlier?: ReadonlyMap<string, number>;
  /** Set if the controller watched the change happen: what came before. Without digests, the source was created. */
  watched?: { digests?: Digests };
}

export const CSI_CLASS = 'SecretProviderClass';

/** Undefined for a source whose values are not in the cluster. */
export function resourceOf({ kind }: { kind: string }): Resource | undefined {
  return [SECRETS, CONFIG_MAPS].find((candidate) => candidate.kind === kind);
}

/** `Secret cache-auth`. */
export function sourceName({ kind, name }: SourceAddress): string {
  return `${kind} ${name}`;
}

export function viewOf(source: KubeObject, key: DigestKey, annotationKeys: readonly string[]): SourceView {
  const { namespace = '', name, uid, resourceVersion = '' } = source.metadata;
  const digests = key.digestsOf(source);
  const estimates = [...digests.keys()].map((name) => ({ name, ...estimateChange(source, name) }));
  const dated = estimates.length > 0 && estimates.every(({ complete }) => complete);
  const writtenAt = dated ? estimates.reduce((latest, { at }) => Math.max(latest, at), 0) : undefined;
  const earlier = estimates.filter(({ at }) => at < (writtenAt ?? 0));
  return {
    kind: source.kind,
    namespace,
    name,
    uid,
    annotations: annotationsOf(source, annotationKeys),
    digests,
    resourceVersion,
    seenAt: Date.now(),
    writtenAt,
    writtenEarlier: earlier.length > 0 ? new Map(earlier.map(({ name, at }) => [name, at])) : undefined,
    watched: undefined,
  };
}

/** The history of a source that the record does not have yet, with the end of the second in which each key was written. */
export function firstHistory({ digests, seenAt, writtenAt, writtenEarlier }: SourceView): History {
  if (!writtenAt) return beginHistory(digests, seenAt);
  return beginHistory(digests, seenAt, writtenAt + 1000, (name) => (writtenEarlier?.get(name) ?? writtenAt) + 1000);
}

/** The versions that the CSI driver has mounted in one pod, as a view of their SecretProviderClass. */
export function viewOfMount(status: KubeObject, key: DigestKey): SourceView | undefined {
  const name = stringAt(status, 'status', 'secretProviderClassName');
  const objects = listAt(status, 'status', 'objects');
  if (!name || objects.length === 0) return undefined;
  const data = Object.fromEntries(objects.map((one) => [stringAt(one, 'id') ?? '', stringAt(one, 'version') ?? '']));
  const { namespace, resourceVersion } = status.metadata;
  const source = {
    apiVersion: status.apiVersion,
    kind: CSI_CLASS,
    metadata: { namespace, name, resourceVersion },
    data,
  };
  const times = listAt(status, 'metadata', 'managedFields').flatMap((entry) => timeAt(entry, 'time') ?? []);
  return { ...viewOf(source, key, []), writtenAt: times.length > 0 ? Math.max(...times) : undefined };
}

export function annotationsOf({ metadata }: KubeObject, keys: readonly string[]): Record<string, string> | undefined {
  const kept = Object.entries(metadata.annotations ?? {}).filter(([name]) => keys.includes(name));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export function sameValues(one: SourceView, other: SourceView): boolean {
  return differingKeys(one.digests, other.digests).length === 0;
}

/** The view after an event. An edit that leaves the values alone does not make them any younger. */
export function succeeding(previous: SourceView | undefined, next: SourceView, synced: boolean): SourceView {
  if (previous && sameValues(previous, next)) return { ...previous, uid: next.uid, annotations: next.annotations };
  // After a broken watch, events come late.
  const prompt = next.seenAt - (next.writtenAt ?? next.seenAt) < 1000 + NEAR_TIE;
  if (synced && prompt) next.watched = { digests: previous?.digests };
  return next;
}
