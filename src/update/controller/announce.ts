// The Event of an update, with argocd-image-updater's reason and annotations.
import { tryParseReference } from '../../image/reference.js';
import type { KubeEvent } from '../../kube/events.js';
import type { UpdateChange } from '../report.js';

/** As argocd-image-updater prints it: the digest if there is one. */
export function shortVersion(image: string | undefined): string {
  const parsed = tryParseReference(image ?? '');
  return parsed?.digest ?? parsed?.tag ?? '';
}

export function updateEvent(application: string, changes: readonly UpdateChange[], landed: boolean): KubeEvent {
  const annotations = changes.flatMap(({ from, to }, index) => {
    const { registry = '', path = '' } = tryParseReference(to ?? '') ?? {};
    const fields = {
      'full-image-name': `${registry}/${path}`,
      'image-name': path,
      'old-tag': shortVersion(from),
      'new-tag': shortVersion(to),
    };
    return Object.entries(fields).map(([key, value]) => [`argocd-image-updater.image-${index}/${key}`, value] as const);
  });
  const images = changes.map(({ to }) => to).join(', ');
  return {
    type: 'Normal',
    reason: landed ? 'ImagesUpdated' : 'ImagesProposed',
    message: landed
      ? `Successfully updated application '${application}': ${images}`
      : `Pushed to a separate branch, which is not merged yet: ${images}`,
    component: 'ArgocdImageUpdater',
    annotations: Object.fromEntries(annotations),
  };
}
