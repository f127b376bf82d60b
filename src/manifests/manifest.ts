import type { Location } from '../findings/types.js';
import { hasKind, type KubeObject } from '../kube/objects.js';
import { InputError } from '../system/errors.js';
import { at, type Fields, fieldsAt, isFields, type Path, stringAt, stringMapAt } from '../system/shape.js';
import { locate, type YamlDocument } from '../yaml/nodes.js';
import { parseYaml } from '../yaml/parse.js';

/** A Kubernetes object, and where its parts were written. */
export interface Manifest {
  object: KubeObject;
  /** Undefined for an object from a cluster. */
  locate(path: Path): Location | undefined;
}

export function liveManifest(object: KubeObject): Manifest {
  return { object, locate: () => undefined };
}

export function parseManifests(text: string, file: string): Manifest[] {
  return parseYaml(text, file).flatMap(manifestsIn);
}

/** The objects of one document: itself, or the items of a `List` or a JSON array. Anything else gives none. */
export function manifestsIn(document: YamlDocument): Manifest[] {
  return objectsOf(document, () => []);
}

/** kubectl refuses an object that lost its `apiVersion` or `kind`; passing over it would hide an image or a policy. */
export function wholeManifestsIn(document: YamlDocument): Manifest[] {
  return objectsOf(document, (value, path) => {
    const absent = ['apiVersion', 'kind'].filter((field) => typeof at(value, field) !== 'string');
    const runsPods = at(value, 'spec', 'containers') ?? at(value, 'spec', 'template', 'spec', 'containers');
    if (!isFields(at(value, 'metadata')) || (absent.length === 2 && !runsPods)) return [];
    throw new InputError(`this object has no ${absent.join(' and no ')}`, locate(document, path));
  });
}

function objectsOf(document: YamlDocument, other: (value: unknown, path: Path) => []): Manifest[] {
  const collect = (value: unknown, prefix: Path): Manifest[] => {
    if (Array.isArray(value)) return value.flatMap((item, index) => collect(item, [...prefix, index]));
    if (!hasKind(value)) return other(value, prefix);
    if (value.kind.endsWith('List') && Array.isArray(value.items)) {
      // The API's own lists leave the kind out of their items.
      const implied = value.kind === 'List' ? {} : { apiVersion: value.apiVersion, kind: value.kind.slice(0, -4) };
      return value.items.flatMap((item, index) =>
        collect({ ...implied, ...fieldsAt(item) }, [...prefix, 'items', index]),
      );
    }
    return [{ object: withSoundMetadata(value), locate: (path) => locate(document, [...prefix, ...path]) }];
  };
  return collect(document.value, []);
}

/** Nothing has validated a file, yet the rest of the code relies on the types of its metadata. */
function withSoundMetadata(value: Fields & { apiVersion: string; kind: string }): KubeObject {
  const { name, namespace, labels, annotations, ownerReferences, ...rest } = fieldsAt(value, 'metadata');
  const text = (scalar: unknown): string =>
    typeof scalar === 'string' || typeof scalar === 'number' ? `${scalar}` : '';
  const metadata: KubeObject['metadata'] = { ...rest, name: text(name) || (stringAt(rest, 'generateName') ?? '') };
  if (text(namespace)) metadata.namespace = text(namespace);
  if (labels) metadata.labels = stringMapAt(labels);
  if (annotations) metadata.annotations = stringMapAt(annotations);
  if (Array.isArray(ownerReferences)) {
    metadata.ownerReferences = ownerReferences.filter((owner) => hasKind(owner) && at(owner, 'name')) as [];
  }
  return { ...value, metadata };
}
