import type { KubeObject } from '../kube/objects.js';
import { at, type Fields, isFields, listAt, type Path, stringAt } from '../system/shape.js';
import { indirectImages, isPlaceholder } from './indirect.js';
import { containersOf, isBuiltInWorkload, isCustomResource, type PodTemplate, podTemplates } from './pods.js';

/** One place in an object that names an image. */
export interface ImageUse {
  /** As written. It may not be a valid reference. */
  text: string;
  /** The path of the scalar that holds it; for an image split into parts, of its tag. */
  path: Path;
  /**
   * `containers`, `initContainers`, `ephemeralContainers` and `volumes` are parts of a pod. A `field` is a custom
   * resource's `image`. An `indirect` image is passed in an argument, a command or a variable.
   */
  role: 'containers' | 'initContainers' | 'ephemeralContainers' | 'volumes' | 'field' | 'indirect';
  container?: string;
  /** Tells this place from the object's others, and stays the same when lists are reordered. */
  slot: string;
  pod?: PodTemplate;
}

export function imageUses(object: KubeObject): ImageUse[] {
  const inPods = podTemplates(object).flatMap(imagesOfPod);
  if (isBuiltInWorkload(object) || !isCustomResource(object)) return inPods;
  const taken = new Set(inPods.map(({ path }) => path.join('/')));
  const inFields = imageFields(object.spec, ['spec'], 'spec').filter(({ path }) => !taken.has(path.join('/')));
  // Operators fill in blanks and their own variables, such as `$(params.image)`.
  return [...inPods, ...inFields].filter(({ text }) => text.trim() !== '' && !isPlaceholder(text));
}

function imagesOfPod(pod: PodTemplate): ImageUse[] {
  const prefix = pod.path.join('.');
  const inContainers = containersOf(pod).flatMap((container): ImageUse[] => {
    const { name, list, path, fields } = container;
    const slot = `${prefix}/container/${name}`;
    const passed = indirectImages(container).map((use): ImageUse => ({
      ...use,
      role: 'indirect',
      container: name,
      slot: `${slot}/${use.slot}`,
      pod,
    }));
    // A patch, or an operator's template, may leave the image out.
    if (!Object.hasOwn(fields, 'image')) return passed;
    return [
      { text: textOf(fields.image), path: [...path, 'image'], role: list, container: name, slot, pod },
      ...passed,
    ];
  });
  const inVolumes = listAt(pod.spec, 'volumes').flatMap((volume, index): ImageUse[] => {
    const text = stringAt(volume, 'image', 'reference');
    const path = [...pod.path, 'volumes', index, 'image', 'reference'];
    return text ? [{ text, path, role: 'volumes', slot: `${prefix}/volume/${stringAt(volume, 'name')}`, pod }] : [];
  });
  return [...inContainers, ...inVolumes];
}

function textOf(value: unknown): string {
  if (value === null) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function imageFields(value: unknown, path: Path, slot: string): ImageUse[] {
  if (Array.isArray(value)) {
    return value.flatMap((item, index) =>
      imageFields(item, [...path, index], `${slot}/${stringAt(item, 'name') ?? index}`),
    );
  }
  if (!isFields(value)) return [];
  return Object.entries(value).flatMap(([key, item]): ImageUse[] => {
    const found = namedImage(key, item, value);
    if (!found) return imageFields(item, [...path, key], `${slot}/${key}`);
    return [{ text: found.text, path: [...path, key, ...found.path], role: 'field', slot: `${slot}/${key}` }];
  });
}

/** `image` is also what machines and web pages have, so a bare name counts only in something like a container. */
function namedImage(key: string, value: unknown, holder: Fields): { text: string; path: Path } | undefined {
  if (!/^image$|^imageName$|[a-z]Image$/.test(key)) return undefined;
  if (typeof value === 'string') {
    const foreign = /:\/\/|^(?:data:|ami-|projects\/|\/)|\s/.test(value);
    const versioned = value.lastIndexOf(':') > value.lastIndexOf('/');
    const runs = ['command', 'args', 'script', 'imagePullPolicy'].some((field) => Object.hasOwn(holder, field));
    return !foreign && (versioned || (key === 'image' && (runs || value.includes('/'))))
      ? { text: value, path: [] }
      : undefined;
  }
  const [registry, repository, digest] = ['registry', 'repository', 'digest'].map((part) => stringAt(value, part));
  const tag = at(value, 'tag');
  // Without a version the operator chooses one; a number has lost its spelling.
  if (!repository || !(digest || (typeof tag === 'string' && tag))) return undefined;
  const name = registry ? `${registry}/${repository}` : repository;
  const text = name + (typeof tag === 'string' && tag ? `:${tag}` : '') + (digest ? `@${digest}` : '');
  return { text, path: [digest ? 'digest' : 'tag'] };
}
