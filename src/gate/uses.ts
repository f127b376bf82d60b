// How the place that names an image bears on its findings.
import type { Finding } from '../findings/types.js';
import { formatReference, InvalidReferenceError, parseReference, tryParseReference } from '../image/reference.js';
import { type KubeObject, subjectOf } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { at } from '../system/shape.js';
import type { ImageUse } from '../workloads/images.js';
import type { ReviewedImage } from './admission/review.js';

/** False for an image that some other pod will run later. */
export function runsInPod({ role, pod }: ImageUse): boolean {
  return pod !== undefined && role !== 'indirect';
}

/** The image as admission will meet it, or why it is not one. */
export function reviewedImage(use: ImageUse): ReviewedImage | Finding {
  const { text, role, path, pod } = use;
  try {
    const reference = parseReference(text);
    if (!pod || role === 'field' || role === 'indirect') return { text, reference, list: 'containers', index: 0 };
    return { text, reference, list: role, index: Number(path[pod.path.length + 1]) };
  } catch (error) {
    if (!(error instanceof InvalidReferenceError)) throw error;
    const fix = /\$[({]|\{\{/.test(text)
      ? 'Render the template before checking it.'
      : 'Write it as [host[:port]/]path[:tag][@digest].';
    return {
      code: 'invalid-reference',
      severity: role === 'field' ? 'warning' : 'error',
      message: `${error.message}.`,
      fix,
    };
  }
}

/** An image that cannot be pulled is only a warning where it may never be pulled, or not with these credentials. */
export function softened(finding: Finding, certain: boolean, use: ImageUse, object: KubeObject): Finding {
  const because = (reason: string): Finding => ({
    ...finding,
    severity: 'warning',
    message: `${finding.message} ${reason}`,
  });
  if (runsInPod(use) && at(object, ...use.path.slice(0, -1), 'imagePullPolicy') === 'Never') {
    return because('With imagePullPolicy: Never it must be on the nodes already.');
  }
  if (use.text === 'auto' && use.container === 'istio-proxy')
    return because("Istio's injector is expected to replace it.");
  if (finding.severity !== 'error' || (use.role !== 'field' && use.role !== 'indirect')) return finding;
  if (!/[:@][^/]*$/.test(use.text)) return because('It names no tag, so the operator may add one.');
  if (finding.code === 'platform-missing') return because('The pod that will run it may keep to other nodes.');
  return certain ? finding : because('The pod that will run it may have other credentials.');
}

export function placed(finding: Finding, use: ImageUse, manifest: Manifest): Finding {
  const reference = tryParseReference(use.text);
  const location = manifest.locate(use.path);
  return {
    ...finding,
    image: reference ? formatReference(reference) : use.text,
    subject: subjectOf(manifest.object, use.container),
    ...(location && { location }),
    ...((use.role === 'indirect' || use.role === 'field') && { indirect: true }),
  };
}
