import type { Subject } from '../../findings/types.js';
import type { KubeObject } from '../../kube/objects.js';
import { at } from '../../system/shape.js';
import { podTemplates } from '../../workloads/pods.js';
import { type Read, readsKey, readsOf } from '../../workloads/reads.js';
import { keysOf } from '../../workloads/values.js';
import { estimateChange, NEAR_TIE } from '../estimate.js';
import { containerStatuses, ownerOf, timeAt } from '../pods.js';
import type { Proofs } from '../record/proofs.js';
import type { SourceAddress, Sources } from './sources.js';

export interface Judgement {
  verdict: 'fresh' | 'stale' | 'unknown';
  basis?: 'proven' | 'estimated';
  changedAt?: number;
  /** Why it is unknown, as a clause. */
  doubt?: string;
  /** The container needed it to start, and it is no longer there. */
  gone?: 'source' | 'key';
}

/** Which value of one key one container runs on. Times are milliseconds. */
export interface Reading extends Judgement {
  /** The pod's workload, and the container. */
  subject: Subject;
  pod: KubeObject;
  source: SourceAddress;
  /** Undefined where the container reads every key, and the verdict is not about one that is there. */
  key?: string;
  how: Read['how'];
  init: boolean;
  readAt?: number;
}

export interface Evidence {
  sources: Sources;
  proofs: Pick<Proofs, 'judge'>;
}

/** `rotate` puts this on a pod template, with `stampOf` the source. */
export const STAMP = 'lockstep/restarted-for';
/** The kubelet's sync period, with its jitter and its cache. */
const VOLUME_LAG = 120_000;
const ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Names one version of a source, and says nothing of its values. */
export function stampOf({ kind, metadata }: KubeObject): string {
  return `${kind.toLowerCase()}/${metadata.name}@${metadata.resourceVersion}`;
}

/** Without the cluster's own CA, which every pod mounts, and CSI volumes, whose values are not in the cluster. */
export function readsOfPod(pod: KubeObject): Read[] {
  return podTemplates(pod)
    .flatMap(readsOf)
    .filter(({ source, target }) => source.kind !== 'SecretProviderClass' && !target.startsWith(ACCOUNT_FOLDER));
}

/** A container that has never started has read nothing. One that is between restarts counts by its last run. */
export function readingsOf(pod: KubeObject, evidence: Evidence, reads = readsOfPod(pod)): Reading[] {
  const { namespace } = pod.metadata;
  const { kind, name } = ownerOf(pod) ?? { kind: 'Pod', name: pod.metadata.name };
  const statuses = containerStatuses(pod);
  return reads.flatMap((read) => {
    const status = statuses.find((one) => at(one, 'name') === read.container);
    const run =
      at(status, 'state', 'running') ?? at(status, 'state', 'terminated') ?? at(status, 'lastState', 'terminated');
    if (!run) return [];
    const common = {
      subject: { kind, namespace, name, container: read.container },
      pod,
      source: { ...read.source, namespace },
      how: read.how,
      init: read.init,
      readAt: timeAt(run, 'startedAt'),
    };
    return judgeRead(read, common, evidence).map((judgement) => ({ ...common, ...judgement }));
  });
}

type Reader = Pick<Reading, 'pod' | 'source' | 'how' | 'readAt'>;

function judgeRead(read: Read, reader: Reader, { sources, proofs }: Evidence): (Judgement & { key?: string })[] {
  const { key } = read;
  const refusal = sources.refusal(reader.source);
  if (refusal) return [{ key, verdict: 'unknown', doubt: refusal.message }];
  const source = sources.get(reader.source);
  if (!source) return read.optional ? [] : [{ key, verdict: 'stale', basis: 'estimated', gone: 'source' }];

  const keys = keysOf(source).filter((one) => readsKey(read, one));
  if (keys.length === 0 && read.needsKey) return [{ key, verdict: 'stale', basis: 'estimated', gone: 'key' }];
  const judged = keys.map((one) => ({ key: one, ...judgeKey(source, one, reader, proofs) }));
  // The removal of a key leaves no time behind, so only the record shows it.
  const mayLackKey = key === undefined ? !read.hidden?.some((one) => keysOf(source).includes(one)) : keys.length === 0;
  if (!mayLackKey || reader.readAt === undefined || judged.some(({ verdict }) => verdict === 'stale')) return judged;
  const proof = proofs.judge(source, key, reader.readAt);
  if (proof?.verdict !== 'stale') return judged;
  return [
    ...judged,
    { key, verdict: 'stale', basis: proof.proven ? 'proven' : 'estimated', changedAt: proof.changedAt },
  ];
}

function judgeKey(source: KubeObject, key: string, reader: Reader, proofs: Evidence['proofs']): Judgement {
  const { pod, readAt, how } = reader;
  const judgement =
    readAt === undefined ? unknown('the container has no start time') : byTime(source, key, readAt, proofs);
  // The pod was made from a template that was written after this very version.
  if (pod.metadata.annotations?.[STAMP] === stampOf(source) && judgement.verdict !== 'fresh') {
    return { verdict: 'fresh', basis: 'estimated', changedAt: judgement.changedAt };
  }
  const { verdict, changedAt } = judgement;
  if (verdict !== 'fresh' || changedAt === undefined || how === 'env' || how === 'envFrom') return judgement;
  const mountedBefore = (timeAt(pod, 'status', 'startTime') ?? Infinity) < changedAt - NEAR_TIE;
  const created = timeAt(source, 'metadata', 'creationTimestamp');
  return mountedBefore && changedAt !== created && (readAt ?? 0) < changedAt + VOLUME_LAG
    ? unknown(
        'the container started so soon after the change that its mounted file may not have followed yet',
        changedAt,
      )
    : judgement;
}

function byTime(source: KubeObject, key: string, readAt: number, proofs: Evidence['proofs']): Judgement {
  const tie = 'the container started within 2s of the change';
  const proof = proofs.judge(source, key, readAt);
  if (proof && proof.verdict !== 'unknown')
    return { verdict: proof.verdict, basis: proof.proven ? 'proven' : 'estimated', changedAt: proof.changedAt };

  const { at: changedAt, complete } = estimateChange(source, key);
  // This settles a near tie in the record too, since the controller sees a change a moment late.
  if (complete && changedAt < readAt - NEAR_TIE) return { verdict: 'fresh', basis: 'estimated', changedAt };
  if (proof) return unknown(tie, proof.changedAt);
  if (changedAt > readAt + NEAR_TIE) {
    const before = proofs.judge(source, key, changedAt - NEAR_TIE - 1);
    if (before?.verdict !== 'fresh' || !before.proven) return { verdict: 'stale', basis: 'estimated', changedAt };
    return unknown(
      "the container is older than the controller's record, and a later edit has hidden when the key changed",
    );
  }
  return complete ? unknown(tie, changedAt) : unknown('managedFields do not say when the key changed');
}

function unknown(doubt: string, changedAt?: number): Judgement {
  return { verdict: 'unknown', doubt, changedAt };
}
