import type { KubeObject } from '../../kube/objects.js';
import { fieldsAt, listAt } from '../../system/shape.js';
import { CONTAINER_LISTS } from '../../workloads/pods.js';
import type { Outcome } from './outcome.js';
import { type AdmissionRequest, replaceAt, type ReviewedImage } from './review.js';
import { eachImage, type Objection } from './rule.js';

/**
 * For rules that judge a whole object. The object's own outcome decides; if it does not pass, the pod is tried with
 * one container at a time to learn which are at fault.
 */
export async function blame(
  request: AdmissionRequest,
  images: readonly ReviewedImage[],
  test: (object: KubeObject) => Outcome,
): Promise<Objection[]> {
  const whole = test(request.object);
  if (whole.status === 'pass') return [];
  const alone = await eachImage(images, (image) => test(withOnly(request, image)));
  const guilty = alone.filter(
    ({ status, culprit, image }) =>
      (culprit === undefined || culprit === image.text) &&
      status === whole.status &&
      // A volume is at fault only if the pod would pass without it.
      (image.list !== 'volumes' || test(withOnly(request)).status === 'pass'),
  );
  const first = images.find(({ list }) => list === 'containers') ?? images.find(({ list }) => list !== 'volumes');
  const { object, podPath } = request;
  // A review may hold only some of an object's images, and the culprit may be among the others.
  if (guilty.length > 0 || !first || !podPath) return guilty;
  const another = CONTAINER_LISTS.some((list) =>
    listAt(object, ...podPath, list).some(
      (_, index) => test(withOnly(request, { list, index })).status === whole.status,
    ),
  );
  return another ? [] : [{ ...whole, image: first }];
}

function withOnly({ object, podPath }: AdmissionRequest, image?: Pick<ReviewedImage, 'list' | 'index'>): KubeObject {
  if (!podPath) return object;
  const spec = { ...fieldsAt(object, ...podPath) };
  for (const list of CONTAINER_LISTS) {
    if (list in spec)
      spec[list] = listAt(spec, list).filter((_, index) => list === image?.list && index === image.index);
  }
  if ('volumes' in spec) {
    spec.volumes = listAt(spec, 'volumes').filter(
      (volume, index) => !('image' in fieldsAt(volume)) || (image?.list === 'volumes' && index === image.index),
    );
  }
  return replaceAt(object, podPath, spec) as KubeObject;
}
