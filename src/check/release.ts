import type { Location, Subject } from '../findings/types.js';
import { type ImageReference, tryParseReference } from '../image/reference.js';
import { type KubeObject, subjectOf } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { groupBy } from '../system/collections.js';
import { imageUses, type ImageUse } from '../workloads/images.js';
import { podTemplates } from '../workloads/pods.js';
import { workloadId } from '../workloads/workload.js';

/** The objects of one file, render or Application. */
export interface Part {
  /** Which of the paths that were asked for it came from. */
  input: number;
  /** Equal for the same part of two versions. */
  place: string;
  rendered: boolean;
  manifests: Manifest[];
}

/** One version of everything that is checked: the upgrade, or its base. */
export type Release = readonly Part[];

/** One place in a release that names an image. */
export interface Placement {
  part: Part;
  manifest: Manifest;
  use: ImageUse;
  /** Undefined if the text is no reference. */
  image?: ImageReference;
}

export function manifestsOf(release: Release): Manifest[] {
  return release.flatMap(({ manifests }) => manifests);
}

export function placementsOf(release: Release): Placement[] {
  return release.flatMap((part) =>
    part.manifests.flatMap((manifest) =>
      imageUses(manifest.object).map((use) => ({ part, manifest, use, image: tryParseReference(use.text) })),
    ),
  );
}

/** The fields with which a change or a finding says where. */
export function whereOf({ manifest, use }: Placement): { subject: Subject; location?: Location; indirect?: true } {
  const location = manifest.locate(use.path);
  return {
    subject: subjectOf(manifest.object, use.container),
    ...(location && { location }),
    ...((use.role === 'indirect' || use.role === 'field') && { indirect: true }),
  };
}

/** Argo CD renders a chart's tests, and never applies them. */
export function isSynced({ object: { metadata } }: Manifest): boolean {
  const { 'helm.sh/hook': helm = '', 'argocd.argoproj.io/hook': own } = metadata.annotations ?? {};
  return own !== undefined || !/^test(?:-success|-failure)?$/.test(helm);
}

/** The manifest as `kubectl apply --namespace` would place it. */
export function inNamespace(manifest: Manifest, namespace: string | undefined): Manifest {
  const { object } = manifest;
  if (!namespace || object.metadata.namespace || object.kind === 'Namespace') return manifest;
  const placed: KubeObject = { ...object, metadata: { ...object.metadata, namespace } };
  return { ...manifest, object: placed };
}

/**
 * The sets of objects that are applied together. That is all of them, unless a workload appears twice: then the paths,
 * or the overlays beneath one path, are variants of each other.
 */
export function variantsOf(release: Release): Manifest[][] {
  const repeats = (parts: Release): boolean => {
    const workloads = manifestsOf(parts).filter(({ object }) => podTemplates(object).length > 0);
    return new Set(workloads.map(({ object }) => workloadId(object))).size < workloads.length;
  };
  const folderOf = ({ place, rendered }: Part): string => (rendered ? place : place.replace(/[^/]*$/, ''));
  const split = (parts: Release, keyOf: (part: Part) => unknown): Release[] =>
    repeats(parts) ? [...groupBy(parts, keyOf).values()] : [parts];
  return split(release, ({ input }) => input)
    .flatMap((parts) => split(parts, folderOf))
    .flatMap((parts) => split(parts, ({ place }) => place))
    .map(manifestsOf);
}
