import type { Finding } from '../findings/types.js';
import { groupOf, subjectOf } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { at } from '../system/shape.js';
import { containersOf, isBuiltInWorkload, podTemplates } from '../workloads/pods.js';

/** The API server refuses a container without an image, which is what a patch for a misspelt container leaves. */
export function imagelessContainers(manifest: Manifest): Finding[] {
  const { object } = manifest;
  const isPatch = groupOf(object) === 'apps' && !at(object.spec, 'selector');
  if (!isBuiltInWorkload(object) || isPatch) return [];
  return podTemplates(object)
    .flatMap(containersOf)
    .filter(({ fields }) => !Object.hasOwn(fields, 'image'))
    .map(({ name, path }) => ({
      code: 'invalid-reference',
      severity: 'error',
      message: 'The container has no image.',
      fix: "Give it one. If a patch made this container, correct the container's name there.",
      subject: subjectOf(object, name),
      location: manifest.locate(path),
    }));
}
