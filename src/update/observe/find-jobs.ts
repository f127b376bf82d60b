import type { Application } from '../../argocd/application.js';
import { type Discovery, discoverInCluster, discoverInFolder } from '../../argocd/discover.js';
import type { RepositoryStore } from '../../argocd/repository-store.js';
import type { Finding } from '../../findings/types.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { resource } from '../../kube/resources.js';
import { liveManifest, type Manifest } from '../../manifests/manifest.js';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { isImageUpdater } from '../rules/application.js';
import { FluxObjects } from '../rules/flux.js';
import { type ApplicationContext, ApplicationJob } from './application-job.js';
import { idleRules, unmatchedNames } from './idle-rules.js';
import type { Job } from './job.js';
import { MarkerJob, scanForMarkers } from './marker-job.js';
import type { Origin } from './origins.js';
import { Readers } from './readers.js';

export interface Selection {
  /** Patterns with `*` and `?`. With any, only Applications are updated, and no markers. */
  names?: readonly string[];
  /** For a cluster. */
  namespaces?: readonly string[];
  labelSelector?: string;
  /** A cluster's objects, where the caller has them already. */
  applications?: readonly KubeObject[];
  imageUpdaters?: readonly Manifest[];
  select?: (application: Application) => boolean;
}

export interface Search {
  /** `name` is the folder as it was given, and `path` where it is in the origin. */
  folder?: { origin: Origin; name: string; path: string };
  cluster?: { client: KubeClient; live: boolean };
  selection: Selection;
  repositories: RepositoryStore;
  context: Omit<ApplicationContext, 'projects' | 'imageUpdaters' | 'home'>;
}

export const IMAGE_UPDATERS = resource('argocd-image-updater.argoproj.io/v1alpha1', 'ImageUpdater');

export async function findJobs(search: Search): Promise<{ jobs: Job[]; findings: Finding[] }> {
  const { names = [], select = () => true, applications: listed, labelSelector } = search.selection;
  const found = await findApplications(search);
  const readers = new Readers(found?.discovery.applications ?? [], search.repositories);
  const markers = names.length === 0 && search.folder ? markerJobs(search.folder, readers) : [];
  if (!found) return { jobs: markers, findings: [] };

  const { discovery, home, imageUpdaters } = found;
  const context = { ...search.context, projects: discovery.projects, imageUpdaters, home };
  const isNamed = (name: string): boolean =>
    names.length === 0 || names.some((pattern) => matchesWildcard(pattern, name));
  const applications = discovery.applications.filter((application) => isNamed(application.name) && select(application));
  return {
    jobs: [...applications.map((application) => new ApplicationJob(application, context)), ...markers],
    findings: [
      ...discovery.findings.filter(({ subject }) => subject?.kind !== 'Application' || isNamed(subject.name)),
      ...(listed ? [] : unmatchedNames(names, discovery.applications)),
      ...(listed || labelSelector || names.length > 0 ? [] : idleRules(discovery, imageUpdaters)),
    ],
  };
}

async function findApplications({
  folder,
  cluster,
  selection,
  repositories,
  context: { argocdNamespace },
}: Search): Promise<
  { discovery: Discovery; home: Origin | KubeClient; imageUpdaters: readonly Manifest[] } | undefined
> {
  if (cluster?.live) {
    const discovery = await discoverInCluster(cluster.client, { ...selection, argocdNamespace });
    const imageUpdaters = selection.imageUpdaters ?? (await liveImageUpdaters(cluster.client, discovery));
    return { discovery, home: cluster.client, imageUpdaters };
  }
  if (!folder) return undefined;
  const discovery = await discoverInFolder(folder.name, { repositories, argocdNamespace });
  return {
    discovery,
    home: folder.origin,
    imageUpdaters: discovery.manifests.filter(({ object }) => isImageUpdater(object)),
  };
}

/** An ImageUpdater selects Applications in its own namespace. A cluster without the resource needs no right to list it. */
async function liveImageUpdaters(cluster: KubeClient, { applications }: Discovery): Promise<Manifest[]> {
  const namespaces = [...new Set(applications.map(({ namespace }) => namespace))];
  const lists = namespaces.map((namespace) =>
    cluster.listIfServed(IMAGE_UPDATERS, { namespace }).catch(async (error: unknown) => {
      if (hasStatus(error, 403) && (await cluster.discover(IMAGE_UPDATERS.apiVersion)).length === 0) return [];
      throw error;
    }),
  );
  return (await Promise.all(lists)).flat().map(liveManifest);
}

function markerJobs({ origin, path }: NonNullable<Search['folder']>, readers: Readers): Job[] {
  const { paths, fluxObjects } = scanForMarkers(origin.tree, path);
  // The policies may stand elsewhere in the checkout than the files that name them.
  const flux = new FluxObjects(
    path === '.' || paths.length === 0 ? fluxObjects : scanForMarkers(origin.tree, '.').fluxObjects,
  );
  return paths.map((file) => new MarkerJob(file, origin, flux, readers));
}
