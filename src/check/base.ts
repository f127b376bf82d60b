import type { KubeClient } from '../kube/client.js';
import { InputError } from '../system/errors.js';
import { readVersion, type Version, type VersionOptions } from './input/version.js';

export const CLUSTER = 'cluster';
const GIT = 'git:';

export interface BaseRequest {
  /** A path, `git:REVISION` or `cluster`. */
  base: string;
  paths: readonly string[];
  upgrade: Version;
  cluster?: KubeClient;
}

/** What the upgrade would replace. */
export async function readBase(
  { base, paths, upgrade, cluster }: BaseRequest,
  options: VersionOptions,
): Promise<Version> {
  if (base === CLUSTER && cluster) {
    const { liveCounterparts } = await import('./cluster-base.js');
    return { parts: await liveCounterparts(upgrade.parts, cluster), applications: [], findings: [], counts: [] };
  }
  if (base.startsWith(GIT)) return readRevision(base.slice(GIT.length), paths, { ...options, isBase: true });
  const version = await readVersion([base], { ...options, isBase: true });
  assertHoldsObjects([base], version);
  return version;
}

/** A check of nothing must not pass: an empty input is most often a render that failed earlier in a pipe. */
export function assertHoldsObjects(paths: readonly string[], { counts }: Version): void {
  if (counts.some((count) => count > 0)) return;
  const file = paths.map((path) => (path === '-' ? 'standard input' : path)).join(', ');
  throw new InputError('it holds no Kubernetes objects', { file });
}

async function readRevision(revision: string, paths: readonly string[], options: VersionOptions): Promise<Version> {
  const tree = await (await import('./input/earlier-tree.js')).earlierTree(revision, paths);
  try {
    const valuesFiles = options.helm?.valuesFiles?.flatMap((file) => tree.pathOf(file) ?? []);
    const places = { folders: [], mapped: tree.remotes.map((url): [string, string] => [url, tree.root]) };
    const version = await readVersion(paths.map(tree.pathOf), {
      ...options,
      helm: { ...options.helm, valuesFiles },
      places,
    });
    for (const part of version.parts) part.manifests = part.manifests.map(tree.labelled);
    return version;
  } catch (error) {
    throw error instanceof InputError && error.location
      ? new InputError(error.reason, tree.label(error.location))
      : error;
  } finally {
    await tree.remove();
  }
}
