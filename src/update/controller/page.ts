// What the status page shows of an Application.
import type { ApplicationStatus, ImageStatus } from '../../findings/status.js';
import { repositoryOf, tryParseReference } from '../../image/reference.js';
import { subjectOf } from '../../kube/objects.js';
import { stringAt, stringsAt } from '../../system/shape.js';
import type { Managed } from './managed.js';
import { repositoryIn } from './outcome.js';

export function statusOfApplication({ object, outcome, rules }: Managed): ApplicationStatus {
  const runningIn = (repository: string): string[] | undefined => {
    const images = stringsAt(object, 'status', 'summary', 'images').filter((text) => repositoryIn(text) === repository);
    return images.length > 0 ? images.flatMap((text) => versionIn(text) ?? []) : undefined;
  };
  const judged = (outcome?.images ?? []).map(
    ({ repository, alias, choice, current, written, newest, held, pullRequest, layers }): ImageStatus => ({
      repository,
      alias,
      state: written ? 'up-to-date' : choice,
      inGit: versionIn(written ?? current),
      newest,
      held,
      pullRequest,
      // They were read before the write.
      layers: written ? undefined : layers,
    }),
  );
  const state = outcome?.findings.some(({ severity }) => severity === 'error') ? 'failed' : 'unknown';
  const others = rules
    .map(({ image, alias }): ImageStatus => ({ repository: repositoryOf(image), alias, state }))
    .filter(({ repository, alias }) => !judged.some((one) => one.repository === repository && one.alias === alias));
  return {
    subject: subjectOf(object),
    project: stringAt(object, 'spec', 'project'),
    checkedAt: outcome?.checkedAt,
    images: [...judged, ...others].map((image) => ({ ...image, running: runningIn(image.repository) })),
  };
}

function versionIn(text: string | undefined): string | undefined {
  const { tag, digest } = tryParseReference(text ?? '') ?? {};
  return [tag, digest].filter(Boolean).join('@') || undefined;
}
