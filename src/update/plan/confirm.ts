// Reads an Application as it would be after its updates, to see that each takes effect and nothing else changes.
import { whereIs } from '../../argocd/written.js';
import type { Finding } from '../../findings/types.js';
import { formatReference, type ImageReference, tryParseReference } from '../../image/reference.js';
import { groupBy } from '../../system/collections.js';
import { nameOf } from '../observe/hidden-values.js';
import { findingFor, type Slot, type Update } from '../observe/job.js';
import { type Opened, placeOf, sourcesUnder } from '../observe/opened.js';
import { isImageOf, runs, type Site, TargetFault } from '../targets/site.js';
import { candidatesOf, type Claim } from '../targets/sites.js';
import { Survey } from '../targets/survey.js';
import { placeKey } from './draft.js';
import { replay } from './replay.js';

type Move = Update & Claim;

export async function objectionTo(
  updates: readonly Update[],
  opened: Opened,
  claims: ReadonlyMap<Slot, Claim>,
): Promise<Finding | undefined> {
  const moves = updates.flatMap((update) => {
    const claim = claims.get(update.slot);
    return claim ? [{ ...update, ...claim }] : [];
  });
  const last = moves.at(-1);
  if (!last) return undefined;
  try {
    const sources = await sourcesUnder(replay(updates).draft, opened);
    for (const [before, own] of groupBy(moves, ({ survey }) => survey)) {
      const source = sources[opened.surveys.indexOf(before)] ?? before.source;
      const after = new Survey(
        source,
        opened.writing.target,
        opened.renders,
        own.map(({ site }) => site.id),
      );
      for (const move of own) await requireEffect(move, own, after, opened);
      await requireNothingElse(own, before, after);
    }
    return undefined;
  } catch (error) {
    return { ...findingFor(error, last.rule), image: formatReference(last.next) };
  }
}

async function requireEffect(move: Move, all: readonly Move[], after: Survey, opened: Opened): Promise<void> {
  const { rule, next, survey } = move;
  const candidates = await candidatesOf([after], rule, opened.writing);
  const site = candidates.find((claim) => claim.site.id === move.site.id)?.site;
  if (!runs(site?.text, next)) throw hindrance(move, site, opened);

  const running = await after.running();
  if (!running) return;
  // Another container may have run the same image all along.
  const count = (texts: readonly (string | undefined)[]): number => texts.filter((text) => runs(text, next)).length;
  if (count(running) > Math.max(0, count((await survey.running()) ?? []) - count(all.map(({ site }) => site.text))))
    return;
  // With force-update the image may stand where no pod names it, such as in a ConfigMap.
  if (!running.some((text) => isImageOf(rule, text)) && (await mentions(after, next)) > (await mentions(survey, next)))
    return;
  throw noEffect(move);
}

async function mentions(survey: Survey, { tag, digest }: ImageReference): Promise<number> {
  return JSON.stringify((await survey.objects()).map(({ object }) => object)).split(digest ?? tag ?? '').length;
}

function hindrance(move: Move, site: Site | undefined, { writing }: Opened): TargetFault {
  const written = site?.layers.findLast(({ image }) => runs(image, move.next));
  const winnerPlace = site?.winner && placeOf(site.winner, writing);
  const isOurs = move.assignments.some(({ place }) => winnerPlace && placeKey(place) === placeKey(winnerPlace));
  const isOverridden = writing.method === 'argocd' && site?.winner?.holder.kind === 'override';
  const hider = written?.discardedBy ?? ((written ?? isOverridden) && !isOurs ? site?.winner : undefined);
  if (!hider) return noEffect(move);
  return new TargetFault(
    'override-shadowed',
    `${formatReference(move.next)} was not written: ${nameOf(hider)} would hide it, and ${site?.text} would run on.`,
    'Remove the value that hides it, or make that place the write-back target.',
    whereIs(hider),
  );
}

function noEffect({ site, next, assignments: [first] }: Move): TargetFault {
  const where = first && 'tree' in first.place ? first.place.tree.nameOf(first.place.path) : "the Application's spec";
  return new TargetFault(
    'target-ambiguous',
    `${formatReference(next)} was not written: setting ${site.setting} in ${where} would not make the source run it.`,
    'Name a file that the source reads and a value that it uses, in write-back-target and ALIAS.helm.image-tag or ALIAS.kustomize.image-name.',
  );
}

/** Images may share a value, an anchor or a Kustomize name. */
async function requireNothingElse(moves: readonly Move[], before: Survey, after: Survey): Promise<void> {
  const imagesOf = async (survey: Survey): Promise<string[]> =>
    (await survey.running()) ?? survey.trace.images.map(({ text }) => text);
  const [old, now] = await Promise.all([imagesOf(before), imagesOf(after)]);
  const isWanted = (text: string): boolean => moves.some(({ next }) => runs(text, next));
  const wasMoved = (text: string): boolean =>
    moves.some(({ site }) => {
      const image = tryParseReference(site.text ?? '');
      return !image || runs(text, image);
    });
  const gained = without(now, old).find((text) => !isWanted(text));
  const lost = without(old, now).find((text) => !wasMoved(text));
  if (!gained && !lost) return;
  const effect = lost && gained ? `change ${lost} to ${gained}` : lost ? `replace ${lost}` : `run ${gained}`;
  throw new TargetFault(
    'target-ambiguous',
    `The update was not written: it would also ${effect}, which no rule chose.`,
    'Give that image a value of its own, or a rule that moves it too.',
  );
}

/** Each of `others` takes away one equal item. */
function without(items: readonly string[], others: readonly string[]): string[] {
  const left = [...items];
  for (const other of others) if (left.includes(other)) left.splice(left.indexOf(other), 1);
  return left;
}
