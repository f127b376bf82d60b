import { groupOf, type KubeObject } from '../kube/objects.js';
import { at, type Fields, fieldsAt, isFields, listAt, type Path, stringAt, stringMapAt } from '../system/shape.js';

/** The pods that an object describes: a Pod itself, or a template in it. */
export interface PodTemplate {
  /** The path of the pod's spec in the object. */
  path: Path;
  spec: Fields;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

export const CONTAINER_LISTS = ['initContainers', 'containers', 'ephemeralContainers'] as const;

export interface Container {
  name: string;
  list: (typeof CONTAINER_LISTS)[number];
  /** The path of the container in the object. */
  path: Path;
  fields: Fields;
}

const TEMPLATE: Path = ['spec', 'template'];
const BUILT_IN = new Map<string, Path>([
  ['/Pod', []],
  ['/PodTemplate', ['template']],
  ['/ReplicationController', TEMPLATE],
  ['apps/Deployment', TEMPLATE],
  ['apps/StatefulSet', TEMPLATE],
  ['apps/DaemonSet', TEMPLATE],
  ['apps/ReplicaSet', TEMPLATE],
  ['batch/Job', TEMPLATE],
  ['batch/CronJob', ['spec', 'jobTemplate', ...TEMPLATE]],
]);

// These hold patterns, schemas and patches that look like pods but run none.
const DESCRIBING_GROUPS = new Set([
  'apiextensions.k8s.io',
  'admissionregistration.k8s.io',
  'kustomize.config.k8s.io',
  'kyverno.io',
  'policies.kyverno.io',
  'cli.kyverno.io',
  'policy.sigstore.dev',
  'constraints.gatekeeper.sh',
  'templates.gatekeeper.sh',
  'mutations.gatekeeper.sh',
  'image.toolkit.fluxcd.io',
  'kustomize.toolkit.fluxcd.io',
  'helm.toolkit.fluxcd.io',
  'argocd-image-updater.argoproj.io',
]);
const DESCRIBING_ARGO_KINDS = new Set(['Application', 'ApplicationSet', 'AppProject']);

export function isBuiltInWorkload(object: KubeObject): boolean {
  return BUILT_IN.has(`${groupOf(object)}/${object.kind}`);
}

/** Whether an operator may make pods from the object. */
export function isCustomResource(object: KubeObject): boolean {
  const group = groupOf(object);
  if (group === 'argoproj.io') return !DESCRIBING_ARGO_KINDS.has(object.kind);
  // The old `extensions` group has no dot either, but its Deployments are found by their shape.
  return group === 'extensions' || (group.includes('.') && !DESCRIBING_GROUPS.has(group));
}

export function podTemplates(object: KubeObject): PodTemplate[] {
  const known = BUILT_IN.get(`${groupOf(object)}/${object.kind}`);
  if (known) return [templateAt(object, [...known, 'spec'])];
  return isCustomResource(object) ? podSpecPaths(object.spec, ['spec']).map((path) => templateAt(object, path)) : [];
}

function templateAt(object: KubeObject, path: Path): PodTemplate {
  const metadata = path.at(-1) === 'spec' ? at(object, ...path.slice(0, -1), 'metadata') : undefined;
  return {
    path,
    spec: fieldsAt(object, ...path),
    labels: stringMapAt(metadata, 'labels'),
    annotations: stringMapAt(metadata, 'annotations'),
  };
}

function podSpecPaths(value: unknown, path: Path): Path[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => podSpecPaths(item, [...path, index]));
  if (!isFields(value)) return [];
  if (CONTAINER_LISTS.some((list) => listAt(value, list).some(isFields))) return [path];
  return Object.entries(value).flatMap(([key, item]) => podSpecPaths(item, [...path, key]));
}

/** Init containers first. */
export function containersOf({ spec, path }: PodTemplate): Container[] {
  return CONTAINER_LISTS.flatMap((list) =>
    listAt(spec, list).flatMap((fields, index) =>
      isFields(fields) ? [{ name: stringAt(fields, 'name') ?? '', list, path: [...path, list, index], fields }] : [],
    ),
  );
}
