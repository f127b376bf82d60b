import { posix } from 'node:path';
import { InputError, messageOf, UnavailableError } from '../../system/errors.js';
import { listAt, stringAt } from '../../system/shape.js';
import { NotRenderedError } from '../errors.js';
import type { RepositoryAddress } from '../repositories.js';
import { itemsOf } from '../settings.js';
import { SourceTree } from '../source-tree.js';
import { beneath, rootsIn, textOf, valueOf, whereIs, type Written } from '../written.js';
import { describingFiles } from './archive.js';

export interface Chart {
  name: string;
  tree: SourceTree;
  folder: string;
  /** The root of Chart.yaml. */
  metadata: Written;
  subcharts: Subchart[];
  /** Why a dependency could not be had. */
  missing: Error[];
}

export interface Subchart {
  /** Its key in the parent's values: its alias, else its name. */
  key: string;
  chart: Chart;
  /** Its entry among the parent's dependencies, if it has one. */
  dependency?: Written;
  /** False if it is not in the parent's `charts` folder, so that `helm dependency build` would fetch it. */
  vendored: boolean;
}

type Pull = (address: RepositoryAddress) => Promise<SourceTree>;

const MAX_DEPTH = 10;
const unpacked = new WeakMap<SourceTree, Map<string, SourceTree>>();

/** A chart and its dependencies. Only a chart in git may lack some: a package holds all that it needs. */
export async function loadChart(tree: SourceTree, folder: string, pull: Pull, depth = 0): Promise<Chart> {
  const rootIn = (name: string): Written | undefined => rootsIn(tree, posix.join(folder, name))[0];
  const metadata = rootIn('Chart.yaml');
  const where = { file: tree.nameOf(posix.join(folder, 'Chart.yaml')) };
  if (!metadata) throw new InputError('the source is rendered by Helm, but this file is missing or empty', where);
  if (depth > MAX_DEPTH) throw new InputError(`its dependencies nest more than ${MAX_DEPTH} deep`, where);
  const chart: Chart = { name: textAt(metadata, 'name'), tree, folder, metadata, subcharts: [], missing: [] };

  const vendored = await Promise.all(vendoredIn(tree, folder).map((place) => loadChart(...place, pull, depth + 1)));
  const dependencies = itemsOf(beneath(rootIn('requirements.yaml') ?? metadata, 'dependencies'));
  const lock = rootIn('Chart.lock') ?? rootIn('requirements.lock');
  for (const dependency of dependencies) {
    const name = textAt(dependency, 'name');
    const alike = vendored.filter((subchart) => subchart.name === name);
    const present = alike.find((one) => textAt(one.metadata, 'version') === textAt(dependency, 'version')) ?? alike[0];
    try {
      const found = present ?? (await loadChart(...(await fetch(chart, dependency, lock, pull)), pull, depth + 1));
      chart.subcharts.push({ key: textAt(dependency, 'alias') || name, chart: found, dependency, vendored: !!present });
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      const fix = 'Run "helm dependency build" in the chart, or make its repository reachable.';
      chart.missing.push(
        new NotRenderedError(`the chart's dependency ${name} is not at hand: ${messageOf(error)}`, fix),
      );
    }
  }
  const unlisted = vendored.filter(({ name }) => !dependencies.some((entry) => textAt(entry, 'name') === name));
  chart.subcharts.push(...unlisted.map((subchart) => ({ key: subchart.name, chart: subchart, vendored: true })));
  return chart;
}

export function textAt(written: Written, key: string): string {
  return textOf(beneath(written, key)) ?? '';
}

function vendoredIn(tree: SourceTree, folder: string): [SourceTree, string][] {
  const names = tree.list(posix.join(folder, 'charts')).filter((name) => !/^[._]/.test(name));
  return names.flatMap((name): [SourceTree, string][] => {
    const path = posix.join(folder, 'charts', name);
    if (name.endsWith('.tgz') && tree.kind(path) === 'file') return [[unpack(tree, path), path]];
    return tree.kind(posix.join(path, 'Chart.yaml')) === 'file' ? [[tree, tree.real(path)]] : [];
  });
}

/** A tree in which the archive reads as a folder. */
function unpack(tree: SourceTree, path: string): SourceTree {
  const known = unpacked.get(tree) ?? new Map<string, SourceTree>();
  unpacked.set(tree, known);
  const cached = known.get(path);
  if (cached) return cached;
  const files = describingFiles(tree.bytes(path) ?? Buffer.alloc(0), tree.nameOf(path));
  const edits = new Map(files.map(([inner, text]) => [`${path}/${inner}`, text]));
  const view = new SourceTree(tree.folder, { ...tree.options, packaged: true }).withEdits(edits);
  known.set(path, view);
  return view;
}

async function fetch(
  { tree, folder }: Chart,
  dependency: Written,
  lock: Written | undefined,
  pull: Pull,
): Promise<[SourceTree, string]> {
  const [name, repository] = [textAt(dependency, 'name'), textAt(dependency, 'repository')];
  if (!repository || repository.startsWith('file:///')) {
    throw new InputError(`the dependency ${name} is neither in charts/ nor in the repository`, whereIs(dependency));
  }
  if (repository.startsWith('file://')) return [tree, tree.resolve(folder, repository.slice('file://'.length))];
  if (!/^(?:https?|oci):\/\//.test(repository)) throw new NotRenderedError(`${repository} is an alias, not a URL`);
  const locked = listAt(lock && valueOf(lock), 'dependencies').find(
    (entry) => stringAt(entry, 'name') === name && stringAt(entry, 'repository') === repository,
  );
  const targetRevision = stringAt(locked, 'version') ?? textAt(dependency, 'version');
  return [await pull({ repoURL: repository.replace(/^oci:\/\//, ''), chart: name, targetRevision }), '.'];
}
