import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { CheckedApplications } from '../../argocd/check.js';
import type { Finding } from '../../findings/types.js';
import { groupOf } from '../../kube/objects.js';
import type { Manifest } from '../../manifests/manifest.js';
import { isFolder } from '../../system/text-file.js';
import { inNamespace, isSynced, type Part } from '../release.js';
import { type Input, inputsAt, readInput, type ReadOptions, STANDARD_INPUT } from './read.js';

/** Where Applications find their sources. */
export interface SourcePlaces {
  /** Each one's checkout serves the URLs of its remotes. */
  folders: string[];
  /** A repository's URL, and the folder with its files. */
  mapped?: [url: string, folder: string][];
  /** Where a folder that the user mapped is in this version. */
  moved?: (folder: string) => string | undefined;
}

export type RenderApplications = (
  manifests: Manifest[],
  places: SourcePlaces,
  isBase: boolean,
) => Promise<CheckedApplications>;

export interface VersionOptions extends ReadOptions {
  namespace?: string;
  renderApplications: RenderApplications;
  places?: SourcePlaces;
}

/** Everything that some paths would apply. */
export interface Version {
  parts: Part[];
  applications: CheckedApplications[];
  findings: Finding[];
  /** How many objects each path gave. */
  counts: number[];
  /** The charts that were rendered with the Helm flags. */
  charts?: string[];
}

const RENDERS_AT_ONCE = 4;

/** An undefined path gives nothing, and keeps the others' numbers. */
export async function readVersion(paths: readonly (string | undefined)[], options: VersionOptions): Promise<Version> {
  const version: Version = { parts: [], applications: [], findings: [], counts: paths.map(() => 0) };
  const listed = await Promise.all(
    paths.map(async (path, index) =>
      path === undefined ? [] : (await inputsAt(path)).map((input) => ({ ...input, index })),
    ),
  );
  const places = options.places ?? { folders: paths.flatMap((path) => (path === undefined ? [] : folderOf(path))) };

  // Files come first: a folder that one of their Applications renders is applied only in that way.
  for (const rendered of [false, true]) {
    const sources = sourceFolders(version);
    const isSource = ({ found, path }: Input): boolean => found && sources.size > 0 && sources.has(realpathSync(path));
    const inputs = listed.flat().filter((input) => (input.type !== 'file') === rendered && !isSource(input));
    const read = await pLimit(RENDERS_AT_ONCE).map(inputs, async (input) => ({
      input,
      ...(await readInput(input, options)),
    }));
    const manifests = read.flatMap((objects) => objects.manifests);
    if (manifests.some(isApplication)) {
      addApplications(version, await options.renderApplications(manifests, places, options.isBase ?? false));
    }
    const deployed = new Set(version.parts.flatMap((part) => part.manifests.map((manifest) => fileOf(manifest))));
    for (const { input, manifests, count, findings = [] } of read) {
      version.counts[input.index] = (version.counts[input.index] ?? 0) + count;
      version.findings.push(...findings);
      if (input.type === 'helm') (version.charts ??= []).push(input.path);
      if (!rendered && deployed.size > 0 && input.path !== STANDARD_INPUT && deployed.has(realpathSync(input.path)))
        continue;
      const placed = manifests.map((manifest) => inNamespace(manifest, options.namespace));
      version.parts.push({ input: input.index, place: input.place, rendered, manifests: placed });
    }
  }
  return version;
}

function folderOf(path: string): string {
  if (path === STANDARD_INPUT) return '.';
  return isFolder(path) ? path : dirname(path);
}

function isApplication({ object }: Manifest): boolean {
  return groupOf(object) === 'argoproj.io' && ['Application', 'ApplicationSet'].includes(object.kind);
}

function addApplications(version: Version, checked: CheckedApplications): void {
  version.applications.push(checked);
  version.findings.push(...checked.findings);
  for (const { application, manifests } of checked.applications) {
    const place = `Application ${application.instanceName}`;
    version.parts.push({ input: -1, place, rendered: true, manifests: manifests.filter(isSynced) });
  }
}

function sourceFolders({ applications }: Version): Set<string> {
  const sources = applications.flatMap((checked) => checked.applications).flatMap((one) => one.sources);
  return new Set(sources.map(({ tree, folder }) => join(tree.root, folder)));
}

function fileOf(manifest: Manifest): string | undefined {
  try {
    return realpathSync(manifest.locate([])?.file ?? '');
  } catch {
    // A file of a remote repository.
    return undefined;
  }
}
