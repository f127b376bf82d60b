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
  const host = writtenHost(image.name);
  const registry = host ?? defaultRegistry;
  const path = host ? image.name.slice(host.length + 1) : image.name;
  const full = registry ? `${registry}/${path}` : path;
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
