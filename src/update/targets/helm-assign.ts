// Writes an image into Helm values: which keys get what, and in which file or list.
import type { ValuePaths } from '../../argocd/helm/images.js';
import { formatValuePath } from '../../argocd/helm/value-path.js';
import type { HelmValues } from '../../argocd/helm/values.js';
import { valuesFilesOf } from '../../argocd/helm/inputs.js';
import { split } from '../../argocd/kustomize/entries.js';
import { type ImageReference, writtenHost } from '../../image/reference.js';
import { at, type Path } from '../../system/shape.js';
import type { Assignment, FilePlace } from '../plan/draft.js';
import { TargetFault, versionSuffix, type Writing } from './site.js';
import { assignInList, chartHasNoFiles, setNamed, wrongTarget } from './source-lists.js';

export interface HelmImage {
  values: HelmValues;
  paths: ValuePaths;
  /** Whether the values name another repository now, or none. */
  renames: boolean;
  /** Whether the rule named the keys. */
  named: boolean;
}

export function assignHelm(image: HelmImage, writing: Writing, next: ImageReference): Assignment[] {
  const { source } = image.values;
  const { method, target } = writing;
  if (method === 'git' && target?.kind === 'kustomization') throw wrongTarget(source, writing);
  const settings = settingsFor(image, next);
  if (method === 'git' && (target?.kind === 'helm-values' || source.source.chart)) {
    const place = valuesFile(image, target?.kind === 'helm-values' ? target.path : undefined);
    for (const [path] of settings)
      requireWholeList(path, (list) => Array.isArray(at(place.tree.documents(place.path)[0]?.value, ...list)));
    return [{ place, edits: () => settings.map(([path, value]) => ({ path, value })) }];
  }
  for (const [path] of settings) requireWholeList(path, () => image.values.layersOf(path).winner?.kind !== 'chart');
  // argocd-image-updater spells the key in lower case in an override file, and reads only that.
  const forceKey = method === 'git' ? 'forcestring' : 'forceString';
  return settings.map(([path, value]) =>
    assignInList(source, writing, ['helm', 'parameters'], setNamed(formatValuePath(path), value, forceKey)),
  );
}

/** Helm does not merge lists, so one field of an item, set in a stronger layer, would replace the whole list. */
function requireWholeList(path: Path, isEditedInPlace: (list: Path) => boolean): void {
  const index = path.findIndex((step) => typeof step === 'number');
  const list = path.slice(0, index);
  if (index < 0 || isEditedInPlace(list)) return;
  throw new TargetFault(
    'target-ambiguous',
    `Setting ${formatValuePath(path)} there would replace the whole list ${formatValuePath(list)}, with all else that it holds.`,
    'Make the values file that holds the list the write-back target, or copy the list to the target.',
  );
}

/** Only what has to change: a name that is right stays in the layer that sets it now. */
function settingsFor({ values, paths, renames, named }: HelmImage, next: ImageReference): [Path, string][] {
  const textAt = (path: Path | undefined): string => (path && values.layersOf(path).winner?.text) ?? '';
  const host = paths.registry && (writtenHost(next.name) ?? next.registry);
  const name = renames ? next.name.replace(host ? `${host}/` : '', '') : split(textAt(paths.image)).name;
  const wanted: [Path | undefined, string][] = renames
    ? [
        [paths.registry, host ?? ''],
        [paths.repository, name],
      ]
    : [];

  const [tag, digest] = [textAt(paths.tag), textAt(paths.digest)];
  if (paths.image) wanted.push([paths.image, name + versionSuffix(next)]);
  else if (tag.startsWith('sha256:') && next.digest) wanted.push([paths.tag, next.digest]);
  else if (digest || (paths.digest && next.digest && !named && !tag.includes('@'))) {
    const isBare = digest ? !digest.includes(':') : paths.digest?.at(-1) === 'sha';
    if (next.tag !== tag) wanted.push([paths.tag, next.tag ?? '']);
    wanted.push([paths.digest, (next.digest ?? '').replace(isBare ? /^.*:/ : '', '')]);
  } else wanted.push([paths.tag, versionSuffix(next).slice(1)]);
  return wanted.flatMap(([path, value]) => (path ? [[path, value]] : []));
}

function valuesFile({ values, paths }: HelmImage, named: string | undefined): FilePlace {
  const { source } = values;
  const [first = '', ...rest] = named?.split('/') ?? [];
  const lent = source.refs.get(first);
  if (lent) return { tree: lent, path: lent.real(rest.join('/')) };

  const files = valuesFilesOf(source, source.settings.last('helm', 'valueFiles')).filter(
    ({ tree }) => !source.source.chart || tree !== source.tree,
  );
  if (named === undefined) {
    const setters = values.layersOf(paths.image ?? paths.tag ?? []).layers.flatMap(({ holder }) => holder.file ?? []);
    const holder = files.findLast((file) => setters.some(({ tree, path }) => tree === file.tree && path === file.path));
    const chosen = holder ?? files.at(-1);
    if (chosen) return chosen;
    throw chartHasNoFiles();
  }
  const own = source.source.chart ? undefined : { tree: source.tree, path: source.tree.resolve(source.folder, named) };
  if (own && files.some(({ tree, path }) => tree === own.tree && path === own.path)) return own;
  // The path may count from the root of a repository that lends its files.
  const borrowed = files.filter(({ tree }) => [...source.refs.values()].includes(tree));
  const listed = borrowed.findLast(({ tree, path }) => path === tree.resolve('.', named));
  const [lender] = source.refs.values();
  const place = listed ?? own ?? (lender && { tree: lender, path: lender.resolve('.', named) });
  if (place) return place;
  throw chartHasNoFiles();
}
