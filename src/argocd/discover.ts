import type { Finding } from '../findings/types.js';
import type { KubeClient } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import { type KubeObject, subjectOf } from '../kube/objects.js';
import { liveManifest, type Manifest } from '../manifests/manifest.js';
import { InputError } from '../system/errors.js';
import {
  APP_PROJECTS,
  type Application,
  APPLICATION_SETS,
  APPLICATIONS,
  DEFAULT_ARGOCD_NAMESPACE,
  isArgoKind,
  parseApplication,
} from './application.js';
import { invalidConfig } from './errors.js';
import { Projects } from './project.js';
import type { Repositories } from './repositories.js';
import { scanFolder, type ScannedManifest } from './scan.js';
import { SourceTree } from './source-tree.js';

export interface Discovery {
  applications: Application[];
  projects: Projects;
  /** Argo's objects that were read on the way. In a folder, that includes its ImageUpdaters. */
  manifests: Manifest[];
  /** What could not be read or expanded. The rest is there all the same. */
  findings: Finding[];
}

export interface FolderOptions {
  /** For the git generators of ApplicationSets. */
  repositories: Repositories;
  argocdNamespace?: string;
}

export interface ClusterOptions {
  argocdNamespace?: string;
  /** Where to list Applications. By default everywhere, or in Argo CD's namespace if the rights go no further. */
  namespaces?: readonly string[];
  labelSelector?: string;
  /** In place of a list from the cluster. */
  applications?: readonly KubeObject[];
}

export async function discoverInFolder(folder: string, options: FolderOptions): Promise<Discovery> {
  const tree = new SourceTree(folder);
  if (tree.kind('.') !== 'folder') throw new InputError('it is not a folder', { file: folder });
  const scan = scanFolder(tree);
  const discovery = await discoverAmong(scan.manifests, options);
  return { ...discovery, findings: [...scan.findings, ...discovery.findings] };
}

/** The Applications among objects that were read from files, with those that their ApplicationSets make. */
export async function discoverAmong(manifests: readonly ScannedManifest[], options: FolderOptions): Promise<Discovery> {
  const { repositories } = options;
  const argocdNamespace = namespaceOfArgoCd(manifests, options.argocdNamespace);
  const discovery = discoveryOf(manifests, argocdNamespace, false);
  for (const set of manifests.filter(({ object }) => isArgoKind(object, 'ApplicationSet'))) {
    const { expandSet } = await import('./sets/expand.js');
    const { applications, findings } = await expandSet(set, repositories, argocdNamespace);
    discovery.applications.push(...applications);
    discovery.findings.push(...findings);
  }
  return discovery;
}

/** AppProjects work only in Argo CD's own namespace, so they tell where it is when nobody has said. */
function namespaceOfArgoCd(manifests: readonly Manifest[], given = DEFAULT_ARGOCD_NAMESPACE): string {
  const projects = manifests.filter(({ object }) => isArgoKind(object, 'AppProject'));
  const [only, ...others] = new Set(projects.map(({ object }) => object.metadata.namespace));
  return given === DEFAULT_ARGOCD_NAMESPACE && only && others.length === 0 ? only : given;
}

export async function discoverInCluster(cluster: KubeClient, options: ClusterOptions = {}): Promise<Discovery> {
  const { argocdNamespace = DEFAULT_ARGOCD_NAMESPACE, namespaces, labelSelector } = options;
  const list = (namespace?: string): Promise<KubeObject[]> => cluster.list(APPLICATIONS, { namespace, labelSelector });
  const everywhere = (): Promise<KubeObject[]> => orIfForbidden(list(), () => list(argocdNamespace));
  const applications =
    options.applications ??
    (await (namespaces ? Promise.all(namespaces.map(list)).then((lists) => lists.flat()) : everywhere()).catch(
      (error: unknown) => {
        throw hasStatus(error, 404)
          ? new InputError('the cluster has no Application resource: Argo CD is not installed')
          : error;
      },
    ));
  const owned = applications.filter(({ metadata }) =>
    metadata.ownerReferences?.some(({ kind }) => kind === 'ApplicationSet'),
  );
  const sets = [...new Set(owned.map(({ metadata }) => metadata.namespace))].map((namespace) =>
    orIfForbidden(cluster.listIfServed(APPLICATION_SETS, { namespace }), () => Promise.resolve([])),
  );
  const others = await Promise.all([cluster.listIfServed(APP_PROJECTS, { namespace: argocdNamespace }), ...sets]);
  return discoveryOf([...applications, ...others.flat()].map(liveManifest), argocdNamespace, true);
}

function orIfForbidden<Result>(request: Promise<Result>, instead: () => Promise<Result>): Promise<Result> {
  return request.catch((error: unknown) => {
    if (hasStatus(error, 403)) return instead();
    throw error;
  });
}

function discoveryOf(manifests: readonly ScannedManifest[], argocdNamespace: string, complete: boolean): Discovery {
  const ofKind = (kind: Parameters<typeof isArgoKind>[1]): ScannedManifest[] =>
    manifests.filter(({ object }) => isArgoKind(object, kind));
  const sets = ofKind('ApplicationSet');
  const findings: Finding[] = [];
  const applications = ofKind('Application').flatMap((manifest): Application[] => {
    try {
      const { owner, ...application } = parseApplication(manifest, argocdNamespace);
      const set = sets.find(
        ({ object: { metadata } }) =>
          metadata.name === owner?.name && (metadata.namespace ?? argocdNamespace) === application.namespace,
      );
      return [{ ...application, document: manifest.document, ...(owner && { owner: { ...owner, manifest: set } }) }];
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      findings.push(invalidConfig(error, subjectOf(manifest.object)));
      return [];
    }
  });
  const projects = new Projects(
    ofKind('AppProject').map(({ object }) => object),
    complete,
  );
  return { applications, projects, manifests: [...manifests], findings };
}
