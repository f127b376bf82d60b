// Makes updates in a draft, and finds those that want different values in one place.
import type { Finding, Location } from '../../findings/types.js';
import { formatReference } from '../../image/reference.js';
import type { Path } from '../../system/shape.js';
import { about, findingFor, type Slot, type Update } from '../observe/job.js';
import { Draft, isSet, type Place, placeKey } from './draft.js';

export interface Replay {
  draft: Draft;
  /** Updates that cannot be made. The draft is sound only if there are none. */
  refused: Map<Update, Finding>;
  /** Updates that an earlier one has already made, as they share its place. */
  riders: Map<Update, Update>;
  /** Where each update's version is written. Ask once all are made, since additions move lines. */
  locations: Map<Update, () => Location | undefined>;
}

/** Who depends on the value at a place: an update, or a slot that stays as it is. */
type Holder = { update: Update; slot: Slot } | { update?: undefined; slot: Slot };

export function replay(updates: readonly Update[], staying: readonly Slot[] = []): Replay {
  const result: Replay = { draft: new Draft(), refused: new Map(), riders: new Map(), locations: new Map() };
  const holders = new Holders();
  for (const slot of staying) if (slot.anchor) holders.add(slot.anchor.place, slot.anchor.path, { slot });
  for (const update of updates) {
    try {
      make(update, holders, result);
    } catch (error) {
      result.refused.set(update, findingFor(error, update.slot.rule));
    }
  }
  return result;
}

/** Replays until all that cannot be made is left out. A refused update's slot then holds its present value. */
export function replaySound(updates: readonly Update[], slots: readonly Slot[]): Replay & { updates: Update[] } {
  const refused = new Map<Update, Finding>();
  for (;;) {
    const left = updates.filter((update) => !refused.has(update));
    const moving = new Set(left.map(({ slot }) => slot));
    const result = replay(
      left,
      slots.filter((slot) => !moving.has(slot)),
    );
    if (result.refused.size === 0) return { ...result, refused, updates: left };
    for (const [update, finding] of result.refused) refused.set(update, finding);
  }
}

function make(update: Update, holders: Holders, { draft, refused, riders, locations }: Replay): void {
  let [changes, leader]: [boolean, Update | undefined] = [false, undefined];
  for (const { place, edits } of update.assignments) {
    const document = draft.document(place);
    for (const edit of edits(document.value)) {
      const isNeeded = !isSet(document.value, edit);
      const paths = [edit.path, ...(isNeeded ? document.set(edit) : [])];
      if (edit.carried) continue;
      const others = paths.flatMap((path) => holders.at(place, path)).filter(({ slot }) => slot !== update.slot);
      if (isNeeded) {
        if (!changes || typeof edit.value === 'string') locations.set(update, () => document.locate(edit.path));
        for (const other of others) {
          const location = document.locate(edit.path);
          refused.set(update, conflict(update, other, location));
          if (other.update) refused.set(other.update, conflict(other.update, { update, slot: update.slot }, location));
        }
        changes = true;
      } else leader ??= others.find((other) => other.update && !riders.has(other.update))?.update;
      for (const path of paths) holders.add(place, path, { update, slot: update.slot });
    }
  }
  if (changes || !leader) return;
  riders.set(update, leader);
  locations.set(update, () => locations.get(leader)?.());
}

function conflict({ slot, next }: Update, other: Holder, location: Location | undefined): Finding {
  const whose = other.slot.job === slot.job ? 'another rule' : `a rule of ${other.slot.job.name}`;
  const wish = other.update ? `wants ${formatReference(other.update.next)}` : `keeps ${other.slot.text}`;
  return {
    code: 'target-ambiguous',
    severity: 'error',
    message: `${formatReference(next)} was not written, because ${whose} ${wish} in the same place.`,
    fix: 'Give each image a value of its own, or make the rules agree.',
    image: formatReference(next),
    ...about({ ...slot.rule, ...(location && { location }) }),
  };
}

class Holders {
  private readonly byPlace = new Map<string, Holder[]>();

  add(place: Place, path: Path, holder: Holder): void {
    const key = keyOf(placeKey(place), path);
    this.byPlace.set(key, [...(this.byPlace.get(key) ?? []), holder]);
  }

  /** Those that hold the path, or an entry that it is a field of. */
  at(place: Place, path: Path): Holder[] {
    const document = placeKey(place);
    return path.flatMap((_, depth) => this.byPlace.get(keyOf(document, path.slice(0, depth + 1))) ?? []);
  }
}

function keyOf(document: string, path: Path): string {
  return [document, ...path].join('\0');
}
