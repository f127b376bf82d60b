import { isAbsolute, parse, relative, resolve } from 'node:path';
import { APPLICATIONS, parseApplication } from '../../argocd/application.js';
import type { TracedImage } from '../../argocd/layers.js';
import { openSources } from '../../argocd/open-source.js';
import { SourceTree } from '../../argocd/source-tree.js';
import { traceImages } from '../../argocd/trace.js';
import { whereIs } from '../../argocd/written.js';
import type { Location } from '../../findings/types.js';
import type { KubeObject } from '../../kube/objects.js';
import { liveManifest } from '../../manifests/manifest.js';
import type { HelmOptions } from '../../render/helm.js';
import { groupBy } from '../../system/collections.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import type { ImageUse } from '../../workloads/images.js';
import type { Unit } from '../../render/folder.js';

export type OriginOf = (object: KubeObject, use: ImageUse) => Location | undefined;

/** Finds the line that decides a rendered image: a manifest's, an `images` entry, or a Helm value. */
export async function imageOrigins(unit: Unit, helm: HelmOptions = {}): Promise<OriginOf> {
  const traced = groupBy(await trace(unit, helm), ({ text }) => text);
  return ({ kind, metadata: { name } }, { text, container }) => {
    const candidates = traced.get(text) ?? [];
    // An overlay may put a prefix or a suffix on the name.
    const alike = candidates.filter(
      ({ subject }) => subject?.kind === kind && subject.container === container && name.includes(subject.name),
    );
    const best = alike.find(({ subject }) => subject?.name === name) ?? alike[0] ?? candidates[0];
    const location = best && whereIs(best.winner);
    return location && { ...location, file: isAbsolute(unit.path) ? location.file : relative('.', location.file) };
  };
}

/** Traces the folder as the source of an Application whose repository is the whole file system. */
async function trace({ path, type }: Unit, { valuesFiles = [] }: HelmOptions): Promise<TracedImage[]> {
  const { root } = parse(resolve(path));
  const settings = type === 'helm' ? { helm: { valueFiles: valuesFiles.map((file) => resolve(file)) } } : {};
  const spec = { source: { repoURL: root, path: relative(root, path), ...settings } };
  const { apiVersion, kind } = APPLICATIONS;
  try {
    const application = parseApplication(liveManifest({ apiVersion, kind, metadata: { name: 'input' }, spec }));
    const sources = await openSources(application, { open: () => Promise.resolve(new SourceTree(root)) });
    return sources.flatMap((source) => traceImages(source).images);
  } catch (error) {
    // The render succeeded, so all that is lost is the exact line.
    if (error instanceof InputError || error instanceof UnavailableError) return [];
    throw error;
  }
}
