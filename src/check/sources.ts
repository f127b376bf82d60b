import type { Finding } from '../findings/types.js';
import { formatReference, repositoryOf } from '../image/reference.js';
import { listed } from '../system/words.js';
import { type Placement, whereOf } from './release.js';
import { lastPartOf, Lookalikes } from './same-image.js';

const MOST_NAMED = 5;

/** `inconsistent-source`, at each place whose image the inputs also take from another registry. */
export function inconsistentSources(placements: readonly Placement[]): Finding[] {
  const repositories = new Lookalikes<string>();
  for (const { image } of placements) if (image) repositories.add(image, repositoryOf(image));
  return placements.flatMap((placement): Finding[] => {
    const { image } = placement;
    const others = image ? repositories.elsewhere(image, MOST_NAMED) : [];
    if (!image || others.length === 0) return [];
    const named = [repositoryOf(image), ...others].slice(0, MOST_NAMED).sort();
    const sources = others.length < MOST_NAMED ? named : [...named, 'others'];
    return [
      {
        code: 'inconsistent-source',
        severity: 'warning',
        message: `The inputs take ${lastPartOf(image)} from ${listed(sources, sources.length)}.`,
        fix: 'Use one source everywhere, so that one policy and one mirror serve every variant.',
        image: formatReference(image),
        ...whereOf(placement),
      },
    ];
  });
}
