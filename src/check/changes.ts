import type { Change } from '../findings/types.js';
import { formatReference, repositoryOf } from '../image/reference.js';
import { groupBy } from '../system/collections.js';
import { type Placement, whereOf } from './release.js';
import { lastPartOf, Lookalikes } from './same-image.js';

/** One place before and after. A place that is new, or gone, has only one side. */
export type Pair = { before?: Placement; after: Placement } | { before: Placement; after?: undefined };

interface Pairing {
  keyOf: (placement: Placement) => unknown[];
  fits?: (before: Placement, after: Placement) => boolean;
  /** Variants of a release may all have one base. */
  reuses?: boolean;
}

const objectOf = ({ manifest: { object } }: Placement): unknown[] => [object.kind, object.metadata.name];
const namespaceOf = ({ manifest }: Placement): string | undefined => manifest.object.metadata.namespace;
const placeOf = (one: Placement): unknown[] => [...objectOf(one), namespaceOf(one), one.use.slot];
const nameOf = ({ image }: Placement): string | undefined => image && lastPartOf(image);
const inOneNamespace = (a: Placement, b: Placement): boolean =>
  !namespaceOf(a) || !namespaceOf(b) || namespaceOf(a) === namespaceOf(b);

// From the surest to the loosest.
const PAIRINGS: Pairing[] = [
  { keyOf: (one) => [one.part.input, one.part.place, ...placeOf(one)] },
  { keyOf: (one) => [one.part.place, ...placeOf(one)], reuses: true },
  { keyOf: (one) => [...placeOf(one), textOf(one)] },
  { keyOf: placeOf },
  { keyOf: placeOf, reuses: true },
  { keyOf: (one) => [...objectOf(one), one.use.slot], fits: inOneNamespace },
  { keyOf: (one) => [...objectOf(one), one.use.slot], fits: inOneNamespace, reuses: true },
  // A renamed container.
  { keyOf: (one) => [...objectOf(one), nameOf(one), one.use.role === 'indirect'], fits: inOneNamespace },
];

/** Pairs each place of the upgrade with the same place of its base. */
export function pairPlacements(base: readonly Placement[], upgrade: readonly Placement[]): Pair[] {
  const partners = new Map<Placement, Placement>();
  const taken = new Set<Placement>();
  for (const { keyOf, fits = () => true, reuses } of PAIRINGS) {
    const key = (one: Placement): string => JSON.stringify(keyOf(one));
    const unpaired = upgrade.filter((after) => !partners.has(after));
    if (unpaired.length === 0) break;
    const candidates = groupBy(reuses ? base : base.filter((before) => !taken.has(before)), key);
    for (const after of unpaired) {
      const group: Placement[] = candidates.get(key(after)) ?? [];
      const index = group.findIndex((before) => fits(before, after));
      const before = group[index];
      if (!before) continue;
      if (!reuses) group.splice(index, 1);
      partners.set(after, before);
      taken.add(before);
    }
  }
  // A renamed workload must not hide a move.
  const gone = new Lookalikes<Placement>();
  for (const before of base) if (before.image && !taken.has(before)) gone.add(before.image, before);
  for (const after of upgrade) {
    const [before] = after.image && !partners.has(after) ? gone.elsewhere(after.image, 1) : [];
    if (!before?.image) continue;
    gone.delete(before.image, before);
    partners.set(after, before);
    taken.add(before);
  }
  return [
    ...upgrade.map((after) => ({ before: partners.get(after), after })),
    ...base.filter((before) => !taken.has(before)).map((before) => ({ before })),
  ];
}

/** Undefined if the image is the same, however it is spelled. */
export function changeOf({ before, after }: Pair): Change | undefined {
  if (!after) return { kind: 'removed', from: textOf(before), ...whereOf(before) };
  if (!before) return { kind: 'added', to: textOf(after), ...whereOf(after) };
  if (textOf(before) === textOf(after)) return undefined;
  const moved = before.image && after.image && repositoryOf(before.image) !== repositoryOf(after.image);
  return { kind: moved ? 'moved' : 'updated', from: textOf(before), to: textOf(after), ...whereOf(after) };
}

function textOf({ image, use }: Placement): string {
  return image ? formatReference(image) : use.text;
}
