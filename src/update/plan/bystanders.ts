// A new entry in a shared kustomization or values file takes nobody's place, and can still move another Application.
import type { Finding } from '../../findings/types.js';
import { formatReference } from '../../image/reference.js';
import { groupBy } from '../../system/collections.js';
import { about, type Slot, type Update } from '../observe/job.js';
import { runs } from '../targets/site.js';
import { replay, replaySound } from './replay.js';

/** As `replaySound`, and also without the updates that would move what another job's rule watches. */
export async function replayHarmless(
  updates: readonly Update[],
  slots: readonly Slot[],
): Promise<ReturnType<typeof replaySound>> {
  const sound = replaySound(updates, slots);
  const harmful = await harmToOthers(sound.updates, slots, sound);
  if (harmful.size === 0) return sound;
  const rest = await replayHarmless(
    sound.updates.filter((update) => !harmful.has(update)),
    slots,
  );
  return { ...rest, refused: new Map([...sound.refused, ...harmful, ...rest.refused]) };
}

export async function harmToOthers(
  updates: readonly Update[],
  slots: readonly Slot[],
  { draft } = replay(updates),
): Promise<Map<Update, Finding>> {
  const byJob = groupBy(updates, ({ slot }) => slot.job);
  const byFile = groupBy(
    updates.filter(writesSharedFile).flatMap((update) => filesOf(update.slot).map((file) => ({ file, update }))),
    ({ file }) => file,
  );
  const harmful = new Map<Update, Finding>();
  for (const slot of slots) {
    if (!slot.reading) continue;
    const near = new Set(
      filesOf(slot).flatMap((file) => (byFile.get(file) ?? []).map(({ update }) => update.slot.job)),
    );
    near.delete(slot.job);
    if (near.size === 0) continue;

    const own = byJob.get(slot.job) ?? [];
    const next = own.find((update) => update.slot === slot)?.next;
    const text = await slot.reading.textUnder(draft);
    if (next ? runs(text, next) : text === slot.text) continue;
    const alone = await slot.reading.textUnder(replay(own).draft);
    for (const others of text === alone ? [] : [...near].map((job) => byJob.get(job) ?? [])) {
      for (const update of others.filter(writesSharedFile)) {
        const moved = await slot.reading.textUnder(replay([...own, update]).draft);
        if (moved !== alone) harmful.set(update, harm(update, slot, moved));
      }
    }
  }
  return harmful;
}

/** An override file with an Application's name is read by that one alone. */
function writesSharedFile({ assignments }: Update): boolean {
  return assignments.some(({ place }) => 'tree' in place && !/(?:^|\/)\.argocd-source-[^/]+$/.test(place.path));
}

function filesOf({ reading, files }: Slot): string[] {
  return [...new Set((reading?.files ?? files).map(({ tree, path }) => `${tree.root}/${path}`))];
}

function harm({ slot, next }: Update, other: Slot, moved: string | undefined): Finding {
  return {
    code: 'target-ambiguous',
    severity: 'error',
    message: `${formatReference(next)} was not written: ${other.job.name} reads the same file and would run ${moved ?? 'another image'}, which its rule did not choose.`,
    fix: 'Give each Application a write-back target of its own, or make the rules agree.',
    image: formatReference(next),
    ...about(slot.rule),
  };
}
