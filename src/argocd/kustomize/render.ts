import { join, posix } from 'node:path';
import { kustomizeBuild } from '../../render/kustomize.js';
import { InputError } from '../../system/errors.js';
import { isFields } from '../../system/shape.js';
import { NotRenderedError } from '../errors.js';
import { kustomizationOf, type OpenSource } from '../open-source.js';
import type { RenderOptions } from '../render.js';
import { field, itemsOf, stringOf } from '../settings.js';
import type { SourceTree } from '../source-tree.js';
import { Stage } from '../stage.js';
import { beneath, rootsIn, valueOf, whereIs, type Written } from '../written.js';
import { editedKustomization } from './edits.js';
import { componentsOfSource, isRemote, pathNamedBy, readKustomization } from './kustomization.js';

const PLUGIN_LISTS = ['generators', 'transformers', 'validators'];
const PATH_LISTS = ['resources', 'bases', 'components', 'crds', 'configurations', 'patchesStrategicMerge'];
const ENTRY_LISTS = [
  'patches',
  'patchesJson6902',
  'replacements',
  'configMapGenerator',
  'secretGenerator',
  'helmCharts',
];
const PATH_KEYS = ['path', 'paths', 'files', 'envs', 'env', 'valuesFile', 'additionalValuesFiles', 'targetFilePath'];

export function renderKustomize(source: OpenSource, options: RenderOptions): Promise<string> {
  const { tree, folder } = source;
  return Stage.use((stage) => {
    const root = stage.place('repository', tree.nameOf('.'));
    const copier = new Copier(stage, tree, root, options);
    copier.kustomization(folder);
    for (const entry of componentsOfSource(source)) copier.named(folder, entry);
    for (const entry of source.settings.items('kustomize', 'patches').flatMap(pathsIn)) copier.named(folder, entry);

    const kustomization = readKustomization(tree, folder);
    const edited = editedKustomization(source, kustomization);
    if (edited) stage.write(join(root, kustomizationOf(tree, folder) ?? ''), JSON.stringify(edited));
    return kustomizeBuild(join(root, folder), { ...options.kustomize, signal: options.signal });
  });
}

/** Copies what a kustomization names, and refuses any path that leaves the repository. */
class Copier {
  private readonly seen = new Set<string>();

  constructor(
    private readonly stage: Stage,
    private readonly tree: SourceTree,
    private readonly root: string,
    private readonly options: RenderOptions,
  ) {}

  kustomization(folder: string): void {
    if (this.seen.has(folder)) return;
    this.seen.add(folder);
    const root = readKustomization(this.tree, folder);
    const entries = (keys: string[]): Written[] => keys.flatMap((key) => itemsOf(field(root, key)));
    this.copy(kustomizationOf(this.tree, folder) ?? folder);
    const paths = [...entries(PATH_LISTS), ...[...entries(ENTRY_LISTS), field(root, 'openapi')].flatMap(pathsIn)];
    for (const entry of paths) this.named(folder, entry);
    for (const entry of entries(PLUGIN_LISTS)) this.pluginSettings(folder, entry);
    if (field(root, 'helmCharts') ?? field(root, 'helmChartInflationGenerator')) this.charts(folder, root);
  }

  /** Gives the path, unless the entry is remote or inline. */
  named(folder: string, entry: Written): string | undefined {
    const isKeyed = String(entry.path.at(-2)).toLowerCase() === 'files';
    const text = isKeyed ? stringOf(entry).replace(/^[^=]*=/, '') : stringOf(entry);
    if (text.includes('\n')) return undefined;
    if (isRemote(text)) {
      if (this.options.offline) throw new NotRenderedError('it has a remote base, which --offline does not fetch');
      return undefined;
    }
    const path = pathNamedBy(this.tree, folder, entry, text);
    if (this.tree.kind(path) !== 'folder') this.copy(path);
    else this.kustomization(this.withLinks(path));
    return path;
  }

  /** The settings of built-in transformers and generators name files too. */
  private pluginSettings(folder: string, entry: Written): void {
    // Such settings can be generated themselves, so nothing but Kustomize's own restriction confines their paths.
    if (this.options.kustomize?.unrestricted || this.options.kustomize?.enableHelm) {
      throw new NotRenderedError(`${entry.path[0]} cannot be confined to the repository under these build options`);
    }
    const path = this.named(folder, entry);
    const files = path && this.tree.kind(path) === 'folder' ? [...this.tree.walk(path)] : [path ?? ''];
    for (const settings of files
      .filter((file) => /\.(?:ya?ml|json)$/.test(file))
      .flatMap((file) => rootsIn(this.tree, file))) {
      for (const named of [settings, ...itemsOf(field(settings, 'replacements'))].flatMap(pathsIn))
        this.named(folder, named);
    }
  }

  private charts(folder: string, root: Written): void {
    const { offline, kustomize } = this.options;
    if (!kustomize?.enableHelm) {
      throw new NotRenderedError(
        'its kustomization has helmCharts',
        'If Argo CD allows them, add --kustomize-build-options=--enable-helm.',
      );
    }
    const refused = field(root, 'helmGlobals', 'configHome') ?? field(root, 'helmChartInflationGenerator');
    if (refused)
      throw new NotRenderedError(`its kustomization sets ${refused.path.join('.')}, which could load Helm plugins`);
    const home = field(root, 'helmGlobals', 'chartHome');
    const charts = home ? pathNamedBy(this.tree, folder, home) : posix.join(folder, 'charts');
    for (const chart of itemsOf(field(root, 'helmCharts'))) {
      const names = ['name', 'version', 'releaseName'].map((key) => stringOf(field(chart, key)));
      if (names.some((name) => /^-|^\/|\.\./.test(name)))
        throw new InputError('a chart has no valid name', whereIs(chart));
      if (offline && field(chart, 'repo'))
        throw new NotRenderedError('it has a remote chart, which --offline does not fetch');
    }
    this.copy(charts);
  }

  private copy(path: string): void {
    const real = this.withLinks(path);
    this.stage.copy(this.tree, real, join(this.root, real));
  }

  /** Makes the links on the way to a path again, since Kustomize treats a link differently from a copy. */
  private withLinks(path: string): string {
    const { tree, root } = this;
    for (let step = posix.join(path, '.').replace(/\/$/, ''); step !== '.'; step = posix.dirname(step)) {
      if (!tree.isLink(step)) continue;
      this.stage.link(join(root, tree.real(posix.dirname(step)), posix.basename(step)), join(root, tree.real(step)));
    }
    return tree.real(path);
  }
}

function pathsIn(entry: Written | undefined): Written[] {
  if (!entry || !isFields(valueOf(entry))) return [];
  return PATH_KEYS.flatMap((key) => field(entry, key) ?? []).flatMap((found) => {
    const value = valueOf(found);
    return Array.isArray(value) ? value.map((_, index) => beneath(found, index)) : [found];
  });
}
