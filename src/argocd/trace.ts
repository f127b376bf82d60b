import { documentsOfDirectory } from './directory.js';
import { traceHelm } from './helm/images.js';
import { HelmValues } from './helm/values.js';
import { traceKustomize } from './kustomize/trace.js';
import type { Trace } from './layers.js';
import { imagesInDocument, tracedFrom } from './manifest-images.js';
import type { OpenSource } from './open-source.js';

/**
 * A source's images with the layers beneath each, from its files alone.
 * @throws InputError, or UnavailableError for Jsonnet and for values at a URL
 */
export function traceImages(source: OpenSource): Trace {
  switch (source.type) {
    case 'Helm':
      return traceHelm(new HelmValues(source));
    case 'Kustomize':
      return traceKustomize(source);
    case 'Directory': {
      const found = documentsOfDirectory(source).flatMap(imagesInDocument);
      return { images: found.map((image) => tracedFrom(source, image)), doubts: [] };
    }
    case 'Plugin':
      return { images: [], doubts: ['a config management plugin renders it'] };
  }
}
