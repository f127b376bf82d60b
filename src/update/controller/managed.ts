// An Application that has update rules, and what its rules say about the work that it needs.
import { type Application, parseApplication } from '../../argocd/application.js';
import type { Finding } from '../../findings/types.js';
import { normalizeRepositoryUrl } from '../../git/url.js';
import { repositoryOf } from '../../image/reference.js';
import { keyOf } from '../../kube/informer.js';
import type { KubeObject } from '../../kube/objects.js';
import { liveManifest, type Manifest } from '../../manifests/manifest.js';
import { InputError } from '../../system/errors.js';
import { writtenRepository } from '../observe/write-back.js';
import type { WatchedImage } from '../report.js';
import { applicationRules } from '../rules/application.js';
import { Faults } from '../rules/faults.js';
import { imageUpdaterRules } from '../rules/image-updater.js';
import type { ApplicationRule } from '../rules/types.js';

/** What the last checks found. */
export interface Outcome {
  checkedAt: string;
  /** The repositories that no check has answered for yet, as when only a hint has come. */
  unchecked: string[];
  findings: Finding[];
  images: (WatchedImage & { written?: string; pullRequest?: string })[];
  /** Why nothing could be judged. */
  failure?: string;
}

export interface Managed {
  /** `namespace/name`. */
  key: string;
  /** As the cluster has it now. The rest stays the same for the life of this record. */
  object: KubeObject;
  /** It changes only with what an update depends on. */
  fingerprint: string;
  /** The repository that it writes to. Applications of one lane share commits. */
  lane: string;
  writesGit: boolean;
  /** The hosts of its sources and images. */
  servers: string[];
  rules: readonly ApplicationRule[];
  /** Those of its rules' images. */
  repositories: ReadonlySet<string>;
  /** The ImageUpdaters that bear on it, with the repositories that each names. */
  imageUpdaters: { manifest: Manifest; repositories: string[] }[];
  outcome?: Outcome;
}

/** Undefined if an ImageUpdater neither selects the Application nor has a fault that it must be told of. */
export async function bearingOf(updater: Manifest, object: KubeObject): Promise<string[] | undefined> {
  const faults = new Faults({ kind: object.kind, name: object.metadata.name });
  const selected = await imageUpdaterRules(updater, liveManifest(object), faults);
  if (!selected && faults.findings.length === 0) return undefined;
  return selected?.rules.map(({ image }) => repositoryOf(image)) ?? [];
}

/** Undefined if it has no rules. */
export async function managedOf(object: KubeObject, updaters: readonly Manifest[]): Promise<Managed | undefined> {
  const imageUpdaters: Managed['imageUpdaters'] = [];
  for (const manifest of updaters) {
    const repositories = await bearingOf(manifest, object);
    if (repositories) imageUpdaters.push({ manifest, repositories });
  }
  const manifest = liveManifest(object);
  const found = await applicationRules(
    manifest,
    imageUpdaters.map((one) => one.manifest),
  );
  if (!found) return undefined;

  const { rules, writeBack } = found;
  const application = unlessInvalid(manifest);
  const sources = application?.sources.map(({ repoURL }) => repoURL) ?? [];
  const written =
    writeBack.repository ?? (application && writtenRepository(application, writeBack)) ?? sources[0] ?? '';
  const hosts = [written, ...sources].map((url) => placeOf(url).split('/')[0] ?? '');
  const versions = imageUpdaters.map(({ manifest: { object: updater } }) => updater.metadata.uid);
  return {
    key: keyOf(object.metadata),
    object,
    fingerprint: JSON.stringify([object.metadata.uid, object.spec, found, versions]),
    lane: placeOf(written),
    writesGit: writeBack.method === 'git',
    servers: [...hosts, ...rules.map(({ image }) => image.registry)],
    rules,
    repositories: new Set(rules.map(({ image }) => repositoryOf(image))),
    imageUpdaters,
  };
}

/** The check reports what is wrong with it. */
function unlessInvalid(manifest: Manifest): Application | undefined {
  try {
    return parseApplication(manifest);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** The same by SSH and by HTTPS, and without a login. */
function placeOf(url: string): string {
  return normalizeRepositoryUrl(url).replace(/^(?:\w+:\/\/)?(?:[^/]*@)?/, '');
}
