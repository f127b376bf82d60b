import type { Finding } from '../findings/types.js';
import { groupOf, subjectOf } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';

const CHARTS_OF_OPERATORS = new Set([
  'helm.toolkit.fluxcd.io/HelmRelease',
  'helm.cattle.io/HelmChart',
  'helm.crossplane.io/Release',
]);

/** A chart that an operator renders in the cluster brings images that no input names. */
export function unrenderedReleases(manifests: readonly Manifest[]): Finding[] {
  return manifests
    .filter(({ object }) => CHARTS_OF_OPERATORS.has(`${groupOf(object)}/${object.kind}`))
    .map((manifest) => ({
      code: 'not-rendered',
      severity: 'warning',
      message: `Lockstep does not render a ${manifest.object.kind}, so the images of its chart were not checked.`,
      fix: 'Check the chart itself, with the same values:\nlockstep check CHART --values FILE',
      subject: subjectOf(manifest.object),
      location: manifest.locate(['metadata', 'name']),
    }));
}
