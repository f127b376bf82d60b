import type { Subject } from '../findings/types.js';
import { type Fields, isFields, stringAt } from '../system/shape.js';

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  [field: string]: unknown;
}

/** Any Kubernetes object. All but its metadata is read with the helpers in `system/shape`. */
export interface KubeObject extends Fields {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export function hasKind(value: unknown): value is Fields & { apiVersion: string; kind: string } {
  return isFields(value) && stringAt(value, 'apiVersion') !== undefined && stringAt(value, 'kind') !== undefined;
}

/** `apps` for `apps/v1`; empty for the core group. */
export function groupOf({ apiVersion }: { apiVersion: string }): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

export function isKind(object: { apiVersion: string; kind: string }, group: string, kind: string): boolean {
  return object.kind === kind && groupOf(object) === group;
}

export function subjectOf(
  { kind, metadata: { namespace, name } }: Pick<KubeObject, 'kind' | 'metadata'>,
  container?: string,
): Subject {
  return { kind, ...(namespace && { namespace }), name, ...(container && { container }) };
}
