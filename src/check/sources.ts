import type { Finding } from '../findings/types.js';
import { formatReference, type ImageReference, repositoryOf } from '../image/reference.js';
import { groupBy, remember, uniqueBy } from '../system/collections.js';
import { listed } from '../system/words.js';
import { type Placement, whereOf } from './release.js';
import { isSameImageElsewhere, lastPartOf } from './same-image.js';

/** `inconsistent-source`, at each place whose image the inputs also take from another registry. */
export function inconsistentSources(placements: readonly Placement[]): Finding[] {
  const valid = placements.flatMap((placement) => (placement.image ? [{ placement, image: placement.image }] : []));
  return [...groupBy(valid, ({ image }) => lastPartOf(image))].flatMap(([name, namesakes]) => {
    if (new Set(namesakes.map(({ image }) => image.registry)).size === 1) return [];
    const images = uniqueBy(
      namesakes.map(({ image }) => image),
      formatReference,
    );
    const known = new Map<string, string[]>();
    const sourcesOf = (image: ImageReference): string[] => {
      const alike = [image, ...images.filter((other) => isSameImageElsewhere(image, other))];
      return [...new Set(alike.map(repositoryOf))].sort();
    };
    return namesakes.flatMap(({ placement, image }): Finding[] => {
      const sources = remember(known, formatReference(image), () => sourcesOf(image));
      if (sources.length === 1) return [];
      const message = `The inputs take ${name} from ${listed(sources, 5)}.`;
      const fix = 'Use one source everywhere, so that one policy and one mirror serve every variant.';
      return [
        {
          code: 'inconsistent-source',
          severity: 'warning',
          message,
          fix,
          image: formatReference(image),
          ...whereOf(placement),
        },
      ];
    });
  });
}
