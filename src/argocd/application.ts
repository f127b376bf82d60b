import type { Location, Subject } from '../findings/types.js';
import { isKind, type KubeObject, subjectOf } from '../kube/objects.js';
import { resource } from '../kube/resources.js';
import type { Manifest } from '../manifests/manifest.js';
import { InputError } from '../system/errors.js';
import { at, type Fields, fieldsAt, isFields, listAt, type Path, stringAt, stringMapAt } from '../system/shape.js';
import type { YamlDocument } from '../yaml/nodes.js';

export const APPLICATIONS = resource('argoproj.io/v1alpha1', 'Application');
export const APPLICATION_SETS = resource('argoproj.io/v1alpha1', 'ApplicationSet');
export const APP_PROJECTS = resource('argoproj.io/v1alpha1', 'AppProject');
export const DEFAULT_ARGOCD_NAMESPACE = 'argocd';

export interface ApplicationSource {
  /** Where it stands in the Application: `spec.source`, `spec.sources[n]` or `spec.sourceHydrator.drySource`. */
  specPath: Path;
  fields: Fields;
  repoURL: string;
  /** Empty for the remote's default branch. */
  targetRevision: string;
  /** The folder in the repository. A source with a `ref` and neither this nor `chart` renders nothing. */
  path?: string;
  chart?: string;
  ref?: string;
}

export interface Application {
  name: string;
  /** Its own, else Argo CD's. */
  namespace: string;
  /** `name`, or `namespace_name` outside Argo CD's namespace. It names the override file. */
  instanceName: string;
  subject: Subject;
  project: string;
  sources: ApplicationSource[];
  destination: { server?: string; name?: string; namespace?: string };
  /** For one that was expanded from an ApplicationSet, locations point into the set's template. */
  manifest: Manifest;
  /** Set if it is a whole document of a file, where its spec can be edited. */
  document?: YamlDocument;
  /** The ApplicationSet that makes it, with the object where that could be read. */
  owner?: { name: string; manifest?: Manifest };
}

export function isArgoKind(object: KubeObject, kind: 'Application' | 'ApplicationSet' | 'AppProject'): boolean {
  return isKind(object, 'argoproj.io', kind);
}

/** @throws InputError if Argo CD could not use it */
export function parseApplication(manifest: Manifest, argocdNamespace = DEFAULT_ARGOCD_NAMESPACE): Application {
  const { object } = manifest;
  const { name, namespace = argocdNamespace, ownerReferences = [] } = object.metadata;
  // Both become part of a file's name.
  if (![name, namespace].every((text) => /^[a-z0-9][a-z0-9.-]*$/i.test(text))) {
    throw new InputError('the Application has no valid name and namespace', manifest.locate(['metadata', 'name']));
  }
  const owner = ownerReferences.find((reference) => isKind(reference, 'argoproj.io', 'ApplicationSet'));
  // Argo CD records where it runs in each Application that it has seen.
  const home = stringAt(object, 'status', 'controllerNamespace') || argocdNamespace;
  const destination = stringMapAt(object, 'spec', 'destination');
  return {
    name,
    namespace,
    instanceName: namespace === home ? name : `${namespace}_${name}`,
    subject: subjectOf(object),
    project: stringMapAt(object, 'spec').project || 'default',
    sources: sourcePaths(object).map((path) => parseSource(manifest, path)),
    destination: { server: destination.server, name: destination.name, namespace: destination.namespace },
    manifest,
    ...(owner && { owner: { name: owner.name } }),
  };
}

/** Where the Application is written, if it came from a file. */
export function locationOf({ manifest }: Application, path: Path = ['metadata', 'name']): Location | undefined {
  return manifest.locate(path);
}

/** False for a source that only lends its files to the others. */
export function rendersManifests({ ref, path, chart }: ApplicationSource): boolean {
  return !ref || Boolean(path || chart);
}

function sourcePaths(object: KubeObject): Path[] {
  if (at(object, 'spec', 'sourceHydrator')) return [['spec', 'sourceHydrator', 'drySource']];
  const several = listAt(object, 'spec', 'sources');
  return several.length > 0 ? several.map((_, index) => ['spec', 'sources', index]) : [['spec', 'source']];
}

function parseSource(manifest: Manifest, specPath: Path): ApplicationSource {
  const fault = (reason: string, ...path: Path): InputError =>
    new InputError(`the Application's ${specPath.join('.')} ${reason}`, manifest.locate([...specPath, ...path]));
  if (!isFields(at(manifest.object, ...specPath))) throw fault('is missing, or is not a mapping');
  const fields = fieldsAt(manifest.object, ...specPath);
  const [repoURL, targetRevision = '', path, chart, ref] = ['repoURL', 'targetRevision', 'path', 'chart', 'ref'].map(
    (key) => {
      if (typeof (fields[key] ?? '') !== 'string') throw fault(`has a ${key} that is not text; quote it`, key);
      return stringAt(fields, key) || undefined;
    },
  );
  if (!repoURL) throw fault('has no repoURL');
  return { specPath, fields, repoURL, targetRevision, path, chart, ref };
}
