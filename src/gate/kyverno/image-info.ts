import { type ImageReference, writtenHost } from '../../image/reference.js';

/** An entry of Kyverno's `images` variable. */
export interface ImageInfo {
  registry: string;
  path: string;
  name: string;
  tag?: string;
  digest?: string;
  /** What `imageReferences` are tested on: with a digest, no tag. */
  reference: string;
  referenceWithTag: string;
}

/** Kyverno adds its default registry, and unlike a runtime adds no `library/`. */
export function imageInfo(image: ImageReference, defaultRegistry: string): ImageInfo {
  const full = writtenHost(image.name) === undefined ? `${defaultRegistry}/${image.name}` : image.name;
  const registry = full.slice(0, full.indexOf('/'));
  const path = full.slice(registry.length + 1);
  const { digest, tag = digest ? undefined : 'latest' } = image;
  return {
    registry,
    path,
    name: path.slice(path.lastIndexOf('/') + 1),
    ...(tag && { tag }),
    ...(digest && { digest }),
    reference: digest ? `${full}@${digest}` : `${full}:${tag}`,
    referenceWithTag: `${full}:${tag ?? ''}`,
  };
}
