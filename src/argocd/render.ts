import { groupOf } from '../kube/objects.js';
import { type Manifest, manifestsIn, parseManifests } from '../manifests/manifest.js';
import type { KustomizeOptions } from '../render/kustomize.js';
import type { Application } from './application.js';
import { documentsOfDirectory } from './directory.js';
import { NotRenderedError } from './errors.js';
import { renderHelm } from './helm/render.js';
import { renderKustomize } from './kustomize/render.js';
import { type OpenSource, openSources } from './open-source.js';
import type { Repositories } from './repositories.js';

export interface RenderOptions {
  /** The destination's, for charts that ask. An Application's own setting comes first. */
  kubeVersion?: string;

  /** From Argo CD's `kustomize.buildOptions`. */
  kustomize?: Pick<KustomizeOptions, 'enableHelm' | 'unrestricted'>;
  /** Fetch no remote base. */
  offline?: boolean;
  signal?: AbortSignal;
}

const CLUSTER_SCOPED =
  /^(?:Cluster[A-Z]\w*|Namespace|Node|PersistentVolume|CustomResourceDefinition|APIService|CSIDriver|ConstraintTemplate|(?:Storage|Priority|Ingress|Runtime|Gateway|VolumeSnapshot)Class|(?:Validating|Mutating)(?:WebhookConfiguration|AdmissionPolicy(?:Binding)?))$/;

/**
 * The objects that Argo CD would apply.
 * @throws InputError if Argo CD could not render it either; UnavailableError if only Lockstep cannot
 */
export async function renderApplication(
  application: Application,
  repositories: Repositories,
  options: RenderOptions = {},
): Promise<Manifest[]> {
  const sources = await openSources(application, repositories);
  return lastOfEach(await Promise.all(sources.map((source) => renderSource(source, options))));
}

/** Where several sources make the same object, Argo CD takes the last. */
export function lastOfEach(rendered: readonly Manifest[][]): Manifest[] {
  const keyOf = ({ object }: Manifest): string =>
    [groupOf(object), object.kind, object.metadata.namespace, object.metadata.name].join('/');
  return rendered.flatMap((manifests, index) => {
    const later = new Set(
      rendered
        .slice(index + 1)
        .flat()
        .map(keyOf),
    );
    return manifests.filter((manifest) => !later.has(keyOf(manifest)) || 'generateName' in manifest.object.metadata);
  });
}

/** One source's objects, in the destination's namespace unless they name one. A tool's output is located at the source. */
export async function renderSource(source: OpenSource, options: RenderOptions = {}): Promise<Manifest[]> {
  const { namespace } = source.application.destination;
  return (await manifestsOf(source, options)).map((manifest) => {
    const { object } = manifest;
    if (!namespace || object.metadata.namespace || CLUSTER_SCOPED.test(object.kind)) return manifest;
    return { ...manifest, object: { ...object, metadata: { ...object.metadata, namespace } } };
  });
}

async function manifestsOf(source: OpenSource, options: RenderOptions): Promise<Manifest[]> {
  const { type, chart, application } = source;
  if (type === 'Plugin') throw new NotRenderedError('it needs a config management plugin, and Lockstep runs none');
  if (type === 'Directory') {
    return documentsOfDirectory(source).flatMap(({ holder }) => (holder.document ? manifestsIn(holder.document) : []));
  }
  const text = await (chart ? renderHelm(source, chart, options) : renderKustomize(source, options));
  const locate: Manifest['locate'] = () => application.manifest.locate(source.source.specPath);
  return parseManifests(text, `the output of ${type} for ${application.name}`).map(({ object }) => ({
    object,
    locate,
  }));
}
