import type { Subject } from '../findings/types.js';
import type { Path } from '../system/shape.js';
import type { OpenSource } from './open-source.js';
import type { Written } from './written.js';

/** One place that sets a value. `whereIs`, `nodeOf` and `holder.file` say where. */
export interface Layer extends Written {
  kind:
    | 'app-version' // Chart.yaml's appVersion, which most charts use when the tag is empty
    | 'chart' // values.yaml of the chart or a subchart
    | 'values-file'
    | 'inline-values' // helm.values or helm.valuesObject
    | 'parameter' // the value of an entry of helm.parameters, or the path of one of helm.fileParameters
    | 'manifest'
    | 'kustomization' // an entry of a kustomization's images: the mapping
    | 'kustomize-image'; // an entry of kustomize.images: the string
  /** The value as written. For a kustomization's entry, in the form `name=newName:newTag@digest`. */
  text: string;
  /** Set if it has no effect at all, because an override file replaces the list or text that it stands in. */
  discardedBy?: Written;
}

/** Every layer of one value, weakest first. */
export interface Layers {
  layers: Layer[];
  winner?: Layer;
}

/** `image` is a whole reference in one value. */
export type ImagePart = 'image' | 'registry' | 'repository' | 'tag' | 'digest';

export interface ImageLayer extends Layer {
  part: ImagePart;
  /** The reference that would result if no stronger layer set this part. */
  image: string;
}

/** An image of a source, found without running a tool. */
export interface TracedImage {
  source: OpenSource;
  /** The effective reference. It may not be a valid one. */
  text: string;
  /** Weakest first. */
  layers: ImageLayer[];
  /** The layers that give it a part. */
  applied: ImageLayer[];
  /** The layer that decides its version. */
  winner: ImageLayer;
  /** Helm: the value path of each part. `tag` is given even when no layer sets it. */
  valuePaths?: Partial<Record<ImagePart, Path>>;
  /** Kustomize: the name that an `images` entry of the source's own kustomization, or of the spec, must match. */
  kustomizeName?: string;
  /** Kustomize and Directory: the object, by the name in its manifest, and the container. */
  subject?: Subject;
}

export interface Trace {
  images: TracedImage[];
  /**
   * Why the images may differ from a real render's. For Kustomize and Directory, none means that they are exact.
   * For Helm it means that the values are exact: only a render shows what the templates do with them.
   */
  doubts: string[];
}
