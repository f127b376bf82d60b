import { locationName } from '../../findings/names.js';
import { InputError } from '../../system/errors.js';
import { isBuiltInWorkload } from '../../workloads/pods.js';
import type { ImageLayer, Trace, TracedImage } from '../layers.js';
import { imagesInDocument, type ManifestImage, tracedFrom } from '../manifest-images.js';
import type { OpenSource } from '../open-source.js';
import { field, itemsOf, stringOf } from '../settings.js';
import { rootsIn, valueOf, whereIs, type Written } from '../written.js';
import { applyEntry, entriesIn, entriesOfSource, type ImageEntries, isPlainName, matches, split } from './entries.js';
import { componentsOfSource, isRemote, pathNamedBy, readKustomization } from './kustomization.js';
import { mayChangeImages } from './patches.js';

interface Followed extends TracedImage {
  origin: ManifestImage;
}

const PATCHES = ['patchesStrategicMerge', 'patches', 'patchesJson6902'];
const NOT_MODELLED = [
  'replacements',
  'transformers',
  'generators',
  'configurations',
  'helmCharts',
  'helmChartInflationGenerator',
  'imageTags',
  'openapi',
];
const MAX_KUSTOMIZATIONS = 2000;

/** Follows each image through resources, bases, components and `images` entries, as `kustomize build` would. */
export function traceKustomize(source: OpenSource): Trace {
  const tracer = new Tracer(source);
  const images = tracer
    .accumulate(source.folder, [], [])
    .filter(
      ({ origin }) =>
        (origin.object.metadata.annotations?.['config.kubernetes.io/local-config'] ?? 'false') === 'false',
    );
  return { images, doubts: [...tracer.doubts] };
}

class Tracer {
  readonly doubts = new Set<string>();
  private visits = 0;

  constructor(private readonly source: OpenSource) {}

  /** `inherited` holds the images so far when the folder is a component, which works on its parent's. */
  accumulate(folder: string, inherited: Followed[], parents: string[]): Followed[] {
    const { tree, settings } = this.source;
    const root = readKustomization(tree, folder);
    if (parents.includes(folder)) throw new InputError('the kustomization includes itself', whereIs(root));
    if (++this.visits > MAX_KUSTOMIZATIONS) {
      throw new InputError(`the source includes more than ${MAX_KUSTOMIZATIONS} kustomizations`, whereIs(root));
    }
    const isTop = parents.length === 0;
    const entries = (...keys: string[]): Written[] => keys.flatMap((key) => itemsOf(field(root, key)));
    const lineage = [...parents, folder];

    let images = [...inherited, ...entries('resources', 'bases').flatMap((entry) => this.include(entry, [], lineage))];
    for (const entry of [...entries('components'), ...(isTop ? componentsOfSource(this.source) : [])]) {
      images = this.include(entry, images, lineage);
    }
    const targets = images.map(({ origin }) => ({
      path: origin.use.path,
      kind: origin.object.kind,
      builtIn: isBuiltInWorkload(origin.object),
    }));
    for (const patch of [...entries(...PATCHES), ...(isTop ? settings.items('kustomize', 'patches') : [])]) {
      if (mayChangeImages(tree, folder, patch, targets)) this.doubt('a patch may change an image', patch);
    }
    for (const key of NOT_MODELLED) {
      const setting = field(root, key);
      if (setting && JSON.stringify(valueOf(setting)) !== '[]') this.doubt(`${key} may change an image`, setting);
    }
    const own = isTop ? entriesOfSource(this.source, root) : { applied: entriesIn(root), replaced: [] };
    for (const { name, tagSuffix, layer } of own.applied) {
      if (tagSuffix || !isPlainName(name))
        this.doubt('an images entry has a tagSuffix, or a pattern as its name', layer);
    }
    return images.map((image) => this.transform(image, own));
  }

  private include(entry: Written, inherited: Followed[], lineage: string[]): Followed[] {
    const { tree } = this.source;
    if (isRemote(stringOf(entry))) {
      this.doubt('a remote base may hold images', entry);
      return inherited;
    }
    const path = tree.real(pathNamedBy(tree, lineage.at(-1) ?? '.', entry));
    const kind = tree.kind(path);
    if (!kind) throw new InputError(`${tree.nameOf(path)} does not exist`, whereIs(entry));
    if (kind === 'folder') return this.accumulate(path, inherited, lineage);
    const found = rootsIn(tree, path).flatMap(imagesInDocument);
    return [...inherited, ...found.map((origin) => ({ ...tracedFrom(this.source, origin), origin }))];
  }

  private transform(image: Followed, { applied, replaced }: ImageEntries): Followed {
    const { path, role } = image.origin.use;
    if (role === 'volumes') {
      const entry = applied.find((candidate) => matches(candidate, image.text));
      if (entry) this.doubt("whether an entry changes an image volume depends on Kustomize's version", entry.layer);
    }
    if (path.at(-1) !== 'image' || !['containers', 'initContainers'].includes(String(path.at(-3)))) return image;

    let { text, winner } = image;
    let naming = image.applied[0] ?? winner;
    const layers = [...image.layers];
    for (const entry of replaced.filter((candidate) => matches(candidate, text))) {
      layers.push({ ...entry.layer, part: 'image', image: applyEntry(entry, text) });
    }
    for (const entry of applied) {
      if (!matches(entry, text)) continue;
      text = applyEntry(entry, text);
      const layer: ImageLayer = { ...entry.layer, part: 'image', image: text };
      layers.push(layer);
      if (entry.newTag || entry.digest) winner = layer;
      // An entry that keeps the name still spells it out, so the manifest's own line adds nothing.
      if (entry.newName || (layer === winner && naming.kind === 'manifest')) naming = layer;
    }
    return { ...image, text, layers, applied: [naming, winner], winner, kustomizeName: split(image.text).name };
  }

  private doubt(reason: string, written: Written): void {
    const location = whereIs(written);
    this.doubts.add(location ? `${reason} (${locationName(location)})` : reason);
  }
}
