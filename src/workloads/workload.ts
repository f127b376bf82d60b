import { isKind, type KubeObject } from '../kube/objects.js';
import { stringAt } from '../system/shape.js';
import { podTemplates, type PodTemplate } from './pods.js';
import { type Read, readsOf } from './reads.js';

/** An object that runs pods, and what they read. */
export interface Workload {
  id: string;
  object: KubeObject;
  /** For a Rollout with a `workloadRef`, the template of the workload that it names. */
  template: PodTemplate;
  reads: Read[];
}

/** `Deployment/shop/cache`. */
export function workloadId({
  kind,
  metadata,
}: {
  kind: string;
  metadata: { namespace?: string; name: string };
}): string {
  return `${kind}/${metadata.namespace ?? ''}/${metadata.name}`;
}

/** The objects that describe pods. Of a custom resource with several templates, the first counts. */
export function workloadsIn(objects: readonly KubeObject[]): Workload[] {
  const templates = new Map(objects.map((object) => [object, podTemplates(object)[0]]));
  const byId = new Map(
    [...templates].flatMap(([object, template]) => (template ? [[workloadId(object), template]] : [])),
  );
  const workloads = objects.flatMap((object) => {
    const template = templates.get(object) ?? byId.get(referencedId(object) ?? '');
    return template ? [{ id: workloadId(object), object, template, reads: readsOf(template) }] : [];
  });
  return [...new Map(workloads.map((workload) => [workload.id, workload])).values()];
}

/** The id of the workload whose template a Rollout borrows. */
export function referencedId(object: KubeObject): string | undefined {
  if (!isKind(object, 'argoproj.io', 'Rollout')) return undefined;
  const [kind, name] = ['kind', 'name'].map((field) => stringAt(object, 'spec', 'workloadRef', field));
  return kind && name ? workloadId({ kind, metadata: { namespace: object.metadata.namespace, name } }) : undefined;
}

/** One of Lockstep's annotations, from the workload or else from its pod template. */
export function annotationOf({ object, template }: Workload, name: string): string | undefined {
  return object.metadata.annotations?.[name] ?? template.annotations[name];
}

/** `Deployment cache`. */
export function workloadName({ object }: Pick<Workload, 'object'>): string {
  return `${object.kind} ${object.metadata.name}`;
}
