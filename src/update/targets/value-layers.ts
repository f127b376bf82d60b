import { whereIs } from '../../argocd/written.js';
import type { ValueLayer } from '../../findings/status.js';
import type { Site } from './site.js';

/** Where a site's value comes from. A copy, since a slice of a file's text would keep all of it in memory. */
export function valueLayersOf({ layers, winner, applied = [] }: Site): ValueLayer[] {
  const shown = layers.map((layer): ValueLayer => {
    const { kind, part, text, discardedBy } = layer;
    const inEffect = layer === winner ? 'wins' : applied.includes(layer) ? 'applies' : 'overridden';
    const state = discardedBy ? 'discarded' : inEffect;
    return { kind, ...(part !== 'image' && { key: part }), value: text, location: whereIs(layer), state };
  });
  return structuredClone(shown);
}
