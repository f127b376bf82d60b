import { statSync } from 'node:fs';
import type { KubeClient } from '../kube/client.js';
import { InputError } from '../system/errors.js';
import { STANDARD_INPUT } from './input/read.js';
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
  if (base.startsWith(GIT)) return readRevision(base.slice(GIT.length), paths, upgrade, { ...options, isBase: true });
  const version = await readVersion([base], { ...options, isBase: true });
  assertHoldsObjects([base], version);
  return version;
}

/** A check of nothing must not pass: an empty input is most often a render that failed earlier in a pipe. */
export function assertHoldsObjects(paths: readonly string[], { counts }: Version): void {
  const empty = paths.filter((_, index) => counts[index] === 0);
  // A shell's `*.yaml` also gives files of other kinds, but nobody pipes in nothing on purpose.
  const piped = empty.find((path) => path === STANDARD_INPUT || statSync(path).isFIFO());
  if (piped === undefined && empty.length < paths.length) return;
  const file = piped === STANDARD_INPUT ? 'standard input' : (piped ?? paths.join(', '));
  throw new InputError('it holds no Kubernetes objects', { file });
}

async function readRevision(
  revision: string,
  paths: readonly string[],
  { charts = [] }: Version,
  options: VersionOptions,
): Promise<Version> {
  const tree = await (await import('./input/earlier-tree.js')).earlierTree(revision, paths);
  try {
    for (const chart of charts) {
      const earlier = tree.pathOf(chart);
      if (earlier) (await import('./input/chart-dependencies.js')).lendDependencies(chart, earlier);
    }
    const valuesFiles = options.helm?.valuesFiles?.flatMap((file) => tree.pathOf(file) ?? []);
    const mapped = tree.remotes.map((url): [string, string] => [url, tree.root]);
    const places = { folders: [], mapped, moved: tree.pathOf };
    const version = await readVersion(paths.map(tree.pathOf), {
      ...options,
      helm: { ...options.helm, valuesFiles },
      places,
    });
    for (const part of version.parts) part.manifests = part.manifests.map(tree.labelled);
    return version;
  } catch (error) {
    if (!(error instanceof InputError) || !error.location) throw error;
    const advice = `check ${revision} out in another folder, run "helm dependency build" there, and give that as --base`;
    throw new InputError(
      error.reason.replace(/run "helm dependency build" in the chart$/, () => advice),
      tree.label(error.location),
    );
  } finally {
    await tree.remove();
  }
}
