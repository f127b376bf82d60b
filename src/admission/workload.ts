import { pullSecretsOf } from '../gate/pull-secrets.js';
import { reviewedImage, runsInPod, softened } from '../gate/uses.js';
import { repositoryOf, tryParseReference } from '../image/reference.js';
import { normalText } from '../argocd/observe.js';
import type { KubeObject } from '../kube/objects.js';
import { type ImageUse, imageUses } from '../workloads/images.js';
import type { Images } from './images.js';
import type { Verdict } from './verdict.js';

/** The images that the object did not name before. */
export function newImageUses(object: KubeObject, old?: KubeObject): ImageUse[] {
  const before = new Set((old ? imageUses(old) : []).map(({ text }) => normalText(text)));
  return imageUses(object).filter(({ text }) => !before.has(normalText(text)));
}

export async function judgeWorkload(
  object: KubeObject,
  old: KubeObject | undefined,
  images: Images,
  verdict: Verdict,
): Promise<void> {
  const known = new Set(
    (old ? imageUses(old) : []).flatMap(({ text }) => tryParseReference(text) ?? []).map(repositoryOf),
  );
  const judge = async (use: ImageUse): Promise<void> => {
    const image = reviewedImage(use);
    if (!('reference' in image)) return verdict.add([{ ...image, severity: 'warning', fix: undefined }]);
    const found = await images.judge(image.reference, {
      secrets: () => pullSecretsOf(use.pod?.spec ?? {}, object.metadata.namespace, images.surroundings),
      knownRepository: known.has(repositoryOf(image.reference)),
    });
    if (!found) return;
    const finding = softened(found, true, use, object);
    // An argument or a field that looks like an image may never be pulled.
    verdict.add([runsInPod(use) ? finding : { ...finding, severity: 'warning' }]);
  };
  await Promise.all(newImageUses(object, old).map(judge));
}
