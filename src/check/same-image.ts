import { type ImageReference, versionOf } from '../image/reference.js';
import { remember } from '../system/collections.js';

export function lastPartOf({ path }: ImageReference): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/**
 * Finds what looks like one image in two registries. A mirror keeps the path, perhaps under a prefix of its own;
 * otherwise the last part and a telling version must both agree, since many teams have an `api`.
 */
export class Lookalikes<Item> {
  private readonly byTrait = new Map<string, Map<string, Set<Item>>>();

  add(image: ImageReference, item: Item): void {
    for (const trait of traitsOf(image, 'is', 'ends in')) {
      const byRegistry = remember(this.byTrait, trait, () => new Map<string, Set<Item>>());
      remember(byRegistry, image.registry, () => new Set()).add(item);
    }
  }

  delete(image: ImageReference, item: Item): void {
    for (const trait of traitsOf(image, 'is', 'ends in')) {
      const byRegistry = this.byTrait.get(trait);
      const items = byRegistry?.get(image.registry);
      if (items?.delete(item) && items.size === 0) byRegistry?.delete(image.registry);
    }
  }

  /** Up to `most` of the items whose image is this one, in another registry. */
  elsewhere(image: ImageReference, most: number): Item[] {
    const found = new Set<Item>();
    for (const trait of traitsOf(image, 'ends in', 'is')) {
      for (const [registry, items] of this.byTrait.get(trait) ?? []) {
        if (registry === image.registry) continue;
        for (const item of items) if (found.add(item).size === most) return [...found];
      }
    }
    return [...found];
  }
}

/** One path is the end of another, or the reverse: so a search swaps the two words under which an image is filed. */
function traitsOf(image: ImageReference, whole: string, end: string): string[] {
  const parts = image.path.split('/');
  return [
    `${whole} ${image.path}`,
    ...parts.map((_, index) => `${end} ${parts.slice(index).join('/')}`),
    ...(versionOf(image) === 'latest' ? [] : [`${lastPartOf(image)} at ${versionOf(image)}`]),
  ];
}
