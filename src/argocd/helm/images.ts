import { tryParseReference } from '../../image/reference.js';
import { uniqueBy } from '../../system/collections.js';
import { isFields, type Path } from '../../system/shape.js';
import type { ImageLayer, ImagePart, Layer, Layers, Trace, TracedImage } from '../layers.js';
import { valueOf } from '../written.js';
import { formatValuePath } from './value-path.js';
import type { HelmValues, ValuesSheet } from './values.js';

export type ValuePaths = NonNullable<TracedImage['valuePaths']>;
type Texts = Partial<Record<ImagePart, string>>;

const PARTS: ImagePart[] = ['image', 'registry', 'repository', 'tag', 'digest'];
// Bitnami's charts, and many that follow them, let this replace every image's own registry.
const GLOBAL_REGISTRY = ['global', 'imageRegistry'];
const candidatesIn = new WeakMap<object, Path[]>();

/** Every image that the values describe in one of the usual ways. A template may use none of them. */
export function traceHelm(values: HelmValues): Trace {
  const candidates = uniqueBy(values.sheets.flatMap(candidatesOf), formatValuePath);
  const images = candidates
    .filter((path) => values.isEnabled(path))
    .flatMap((path) => {
      const valuePaths = pathsAround(values, path);
      return (valuePaths && helmImageAt(values, valuePaths)) ?? [];
    });
  const retyped = images.flatMap(({ winner, valuePaths }) =>
    winner.kind !== 'app-version' && isReprinted(winner) ? [formatValuePath(valuePaths?.[winner.part] ?? [])] : [],
  );
  const doubts = retyped.map((path) => `Helm reads ${path} as a number or a boolean, and may print it differently`);
  return { images, doubts: [...values.doubts, ...doubts] };
}

/** The image whose parts stand at these value paths; undefined if nothing sets its name. */
export function helmImageAt(values: HelmValues, valuePaths: ValuePaths): TracedImage | undefined {
  const parts = PARTS.flatMap((part) => {
    const path = valuePaths[part];
    return path ? [{ part, ...(part === 'tag' ? tagLayers(values, path) : values.layersOf(path)) }] : [];
  });
  const texts: Texts = Object.fromEntries(parts.map(({ part, winner }) => [part, winner?.text]));
  if (!texts.image && !texts.repository) return undefined;

  const applied: ImageLayer[] = [];
  const layers = parts.flatMap(({ part, layers: ofPart, winner: strongest }) =>
    ofPart.map((layer): ImageLayer => {
      // A tag beneath the winner is shown without the digest, which would hide it.
      const own = { ...texts, [part]: layer.text, ...(part === 'tag' && layer !== strongest && { digest: '' }) };
      const imageLayer = { ...layer, part, image: compose(own) };
      if (layer === strongest && layer.text) applied.push(imageLayer);
      return imageLayer;
    }),
  );
  const winner = applied.at(-1);
  return winner && { source: values.source, text: compose(texts), layers, applied, winner, valuePaths };
}

function tagLayers(values: HelmValues, path: Path): Layers {
  const { layers, winner } = values.layersOf(path);
  const appVersion = values.appVersionFor(path);
  // A chart that gives a tag of its own is unlikely to fall back on its appVersion.
  const fallsBack = !winner?.text || !layers.some(({ kind, text }) => kind === 'chart' && text);
  if (!appVersion || !fallsBack) return { layers, winner };
  return { layers: [appVersion, ...layers], winner: winner?.text ? winner : appVersion };
}

function compose({ image, registry, repository, tag, digest }: Texts): string {
  const name = [registry, image || repository].filter(Boolean).join('/');
  const algorithm = digest?.includes(':') ? '' : 'sha256:';
  // An updater may write a bare digest, or a tag with one, where the tag belongs.
  const version = !tag ? '' : tag.startsWith('sha256:') ? `@${tag}` : `:${tag}`;
  return name + version + (digest && !version.includes('@') ? `@${algorithm}${digest}` : '');
}

/** Helm reads an unquoted number as a float: `1.10` becomes `1.1`, and `4651090` becomes `4.65109e+06`. */
function isReprinted(layer: Layer): boolean {
  const value = valueOf(layer);
  if (typeof value !== 'number' && typeof value !== 'boolean') return false;
  return String(value) !== layer.text || Number(value) >= 1e6;
}

function candidatesOf({ root, prefix, text }: ValuesSheet): Path[] {
  if (text !== undefined) return mayNameImage(prefix, text) ? [prefix] : [];
  const values = valueOf(root);
  if (!isFields(values)) return [];
  // Many Applications share one chart.
  const paths = candidatesIn.get(values) ?? candidatesBeneath(values, []);
  candidatesIn.set(values, paths);
  return paths.map((path) => [...prefix, ...path]);
}

function candidatesBeneath(value: unknown, path: Path): Path[] {
  if (typeof value === 'string') return mayNameImage(path, value) ? [path] : [];
  if (Array.isArray(value)) return value.flatMap((item, index) => candidatesBeneath(item, [...path, index]));
  return isFields(value) ? Object.entries(value).flatMap(([key, item]) => candidatesBeneath(item, [...path, key])) : [];
}

function mayNameImage(path: Path, text: string): boolean {
  const key = String(path.at(-1));
  if (/(?:^repo|repository|image|imageName|imageRepo)$/i.test(key) || (key === 'name' && isUnderImage(path))) {
    return tryParseReference(text) !== undefined;
  }
  return (text.includes('/') || path.at(-2) === 'images') && hasVersion(text);
}

function isUnderImage(path: Path): boolean {
  return /image$/i.test(String(path.at(-2))) || path.at(-3) === 'images';
}

function hasVersion(text: string): boolean {
  const image = tryParseReference(text);
  return Boolean(image?.tag ?? image?.digest);
}

/** Where the other parts stand, given the path of a name. */
function pathsAround(values: HelmValues, path: Path): ValuePaths | undefined {
  const name = values.layersOf(path).winner?.text;
  if (!name) return undefined;
  const key = String(path.at(-1));
  const stem = key.replace(/(?:Name|Repo|Repository)$/, '');
  const isPlain = /^(?:repo|repository|name|image)$/.test(key);
  const sibling = (...keys: string[]): Path | undefined =>
    keys.map((other) => [...path.slice(0, -1), other]).find((other) => values.layersOf(other).layers.length > 0);
  const part = (word: string, ...others: string[]): Path | undefined =>
    sibling(...(isPlain ? [word.toLowerCase(), ...others] : []), stem + word, stem.replace(/Image$/, '') + word);

  const ownRegistry = part('Registry');
  const registry = ownRegistry && values.layersOf(GLOBAL_REGISTRY).winner?.text ? GLOBAL_REGISTRY : ownRegistry;
  const withRegistry = registry && { registry };
  if (hasVersion(name)) return { image: path, ...withRegistry };
  const tag = part('Tag', ...(isUnderImage(path) || key === 'image' ? ['version'] : []));
  const digest = part('Digest', 'sha');
  if (!tag && !digest && !isUnderImage(path)) return /image$/i.test(key) ? { image: path, ...withRegistry } : undefined;
  return { ...withRegistry, repository: path, tag: tag ?? [...path.slice(0, -1), 'tag'], ...(digest && { digest }) };
}
