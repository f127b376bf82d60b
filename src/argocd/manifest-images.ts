import type { Subject } from '../findings/types.js';
import { type KubeObject, subjectOf } from '../kube/objects.js';
import { manifestsIn } from '../manifests/manifest.js';
import { listAt, type Path } from '../system/shape.js';
import { type ImageUse, imageUses } from '../workloads/images.js';
import type { YamlDocument } from '../yaml/nodes.js';
import type { ImageLayer, TracedImage } from './layers.js';
import type { OpenSource } from './open-source.js';
import type { Written } from './written.js';

export interface ManifestImage {
  object: KubeObject;
  use: ImageUse;
  subject: Subject;
  layer: ImageLayer;
}

const known = new WeakMap<YamlDocument, ManifestImage[]>();

/** The images that a document's objects run, each with its own line as a layer. */
export function imagesInDocument({ holder }: Written): ManifestImage[] {
  const { document } = holder;
  if (!document) return [];
  const images =
    known.get(document) ??
    manifestsIn(document).flatMap(({ object }) =>
      imageUses(object)
        .filter(({ role }) => role !== 'indirect')
        .map((use): ManifestImage => {
          const path = [...(pathOfSpec(document.value, object.spec ?? object.template) ?? []), ...use.path];
          const part = use.role === 'field' ? partAt(use.path) : 'image';
          const layer: ImageLayer = { holder, path, kind: 'manifest', part, text: use.text, image: use.text };
          return { object, use, subject: subjectOf(object, use.container), layer };
        }),
    );
  known.set(document, images);
  // The cached document may be shared by trees with different edits.
  return images.map((image) => ({ ...image, layer: { ...image.layer, holder } }));
}

export function tracedFrom(source: OpenSource, { layer, subject }: ManifestImage): TracedImage {
  return { source, text: layer.text, layers: [layer], applied: [layer], winner: layer, subject };
}

function partAt(path: Path): ImageLayer['part'] {
  const key = path.at(-1);
  return key === 'tag' || key === 'digest' ? key : 'image';
}

/** The path of the item, in a List or an array, that has this very spec. */
function pathOfSpec(value: unknown, spec: unknown): Path | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (Object.values(value).includes(spec)) return [];
  const [prefix, items] = Array.isArray(value) ? [[], value] : [['items'], listAt(value, 'items')];
  for (const [index, item] of items.entries()) {
    const below = pathOfSpec(item, spec);
    if (below) return [...prefix, index, ...below];
  }
  return undefined;
}
