// Applying a Deployment is three admission requests: for it, for its ReplicaSet and for each pod. Any can be refused.
import type { ImageReference } from '../../image/reference.js';
import { groupOf, type KubeObject } from '../../kube/objects.js';
import { at, type Fields, fieldsAt, isFields, listAt, type Path, stringAt, stringMapAt } from '../../system/shape.js';
import { CONTAINER_LISTS, type PodTemplate } from '../../workloads/pods.js';
import type { PullAccess } from '../pull-secrets.js';
import type { Namespace } from './namespace.js';
import type { Truth } from './truth.js';

export interface ReviewedImage {
  text: string;
  reference: ImageReference;
  list: (typeof CONTAINER_LISTS)[number] | 'volumes';
  /** Its place in that list of the pod. */
  index: number;
}

export interface AdmissionRequest {
  object: KubeObject;
  operation: 'CREATE' | 'UPDATE';
  /** Where the pod's spec is in the object. A custom resource with only an image field has none. */
  podPath?: Path;
  /** Set when the object is not the one applied, but is made from it later. */
  derived?: true;
  /** The service account in kube-system that sends the request, if it is one of Kubernetes' controllers. */
  controller?: string;
  /** A stand-in for a pod of which only the image is known. */
  imagined?: true;
}

/** One pod, and all that admission would be asked on the way to running it. */
export interface Review {
  requests: AdmissionRequest[];
  /** The request that creates the pod. */
  pod: AdmissionRequest;
  images: ReviewedImage[];
  namespace: Namespace;
  access: PullAccess;
  assumeOptedIn(): void;
  /** The namespace's labels turn policy-controller off. */
  noteNotOptedIn(): void;
}

type Requests = Pick<Review, 'requests' | 'pod'>;

const TEMPLATE_SPEC = ['spec', 'template', 'spec'];
const POD_CONTROLLERS: Record<string, string> = {
  'apps/ReplicaSet': 'replicaset-controller',
  'apps/StatefulSet': 'statefulset-controller',
  'apps/DaemonSet': 'daemon-set-controller',
  'batch/Job': 'job-controller',
  '/ReplicationController': 'replication-controller',
};

export function requestsForWorkload(written: KubeObject, template: PodTemplate, namespace?: string): Requests {
  const spec = withPodDefaults(template.spec);
  const object = replaceAt(written, template.path, spec) as KubeObject;
  const applied = requestsToApply(object, namespace, template.path);
  if (kindOf(object) === '/Pod') return { requests: applied, pod: applied[0] };

  const between = intermediateOf(applied[0].object, template);
  const owner = between?.object ?? applied[0].object;
  const metadata = { ...childMetadata(owner), labels: template.labels, annotations: template.annotations };
  const pod: AdmissionRequest = {
    object: { apiVersion: 'v1', kind: 'Pod', metadata, spec },
    operation: 'CREATE',
    podPath: ['spec'],
    derived: true,
    controller: POD_CONTROLLERS[kindOf(owner)],
  };
  return { requests: [...applied, ...(between ? [between] : []), pod], pod };
}

/** For an image that no pod template names. `holder` is the custom resource that does, if any. */
export function requestsForImage(image: string, namespace?: string, holder?: KubeObject): Requests {
  const spec = withPodDefaults({ containers: [{ name: 'main', image }] });
  const object = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'pod', namespace }, spec };
  const pod: AdmissionRequest = { object, operation: 'CREATE', podPath: ['spec'], imagined: true };
  return { requests: [...(holder ? requestsToApply(holder, namespace) : []), pod], pod };
}

/** A test of the object's name, labels or annotations, which an imagined pod does not have. */
export function byMetadata({ imagined }: AdmissionRequest, holds: boolean): Truth {
  return imagined ? { reason: 'it picks pods by name, label or annotation, and the pod is not known' } : holds;
}

/** The images of containers: all that most engines read. */
export function containerImages({ images }: Review): ReviewedImage[] {
  return images.filter(({ list }) => list !== 'volumes');
}

/** A copy of a value with one path changed. */
export function replaceAt(value: unknown, [step, ...rest]: Path, replacement: unknown): unknown {
  if (step === undefined) return replacement;
  const changed = replaceAt(at(value, step), rest, replacement);
  return Array.isArray(value) ? value.with(Number(step), changed) : { ...fieldsAt(value), [step]: changed };
}

function kindOf(object: KubeObject): string {
  return `${groupOf(object)}/${object.kind}`;
}

/** Whether the object exists already is not known, so both operations are tried. */
function requestsToApply(
  written: KubeObject,
  namespace?: string,
  podPath?: Path,
): [AdmissionRequest, AdmissionRequest] {
  const object = { ...written, metadata: { ...written.metadata, namespace } };
  return [
    { object, operation: 'CREATE', podPath },
    { object, operation: 'UPDATE', podPath },
  ];
}

function intermediateOf(owner: KubeObject, { labels }: PodTemplate): AdmissionRequest | undefined {
  const request = { operation: 'CREATE', podPath: TEMPLATE_SPEC, derived: true } as const;
  if (kindOf(owner) === 'batch/CronJob') {
    const job = fieldsAt(owner, 'spec', 'jobTemplate');
    const own = stringMapAt(job, 'metadata', 'labels');
    // A Job without labels gets its pods'.
    const metadata = { ...childMetadata(owner), labels: Object.keys(own).length > 0 ? own : labels };
    const object = { apiVersion: 'batch/v1', kind: 'Job', metadata, spec: job.spec };
    return { ...request, object, controller: 'cronjob-controller' };
  }
  if (kindOf(owner) !== 'apps/Deployment' && kindOf(owner) !== 'argoproj.io/Rollout') return undefined;
  const metadata = { ...childMetadata(owner), labels, annotations: owner.metadata.annotations };
  const object = { apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata, spec: owner.spec };
  return { ...request, object, controller: owner.kind === 'Deployment' ? 'deployment-controller' : undefined };
}

function childMetadata({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): KubeObject['metadata'] {
  return {
    name: `${name}-${kind === 'StatefulSet' ? '0' : 'xxxxx'}`,
    generateName: `${name}-`,
    namespace,
    ownerReferences: [{ apiVersion, kind, name, uid: '', controller: true }],
  };
}

/** The API server's defaults that rules about images read. */
function withPodDefaults(spec: Fields): Fields {
  const lists = CONTAINER_LISTS.filter((list) => Array.isArray(spec[list])).map((list): [string, unknown[]] => [
    list,
    listAt(spec, list).map((container) => {
      const image = stringAt(container, 'image') ?? '';
      const floating = /:latest(?:@|$)/.test(image) || !/[:@][^/]*$/.test(image);
      return isFields(container) ? { imagePullPolicy: floating ? 'Always' : 'IfNotPresent', ...container } : container;
    }),
  ]);
  return { serviceAccountName: spec.serviceAccount ?? 'default', ...spec, ...Object.fromEntries(lists) };
}
