import { withVersion } from '../../image/reference.js';
import { nearestTags } from '../../registry/nearest-tags.js';
import type { Failure } from '../../registry/types.js';
import { UnavailableError } from '../../system/errors.js';
import { listed } from '../../system/words.js';
import type { CurrentVersion, UpdateRule } from '../rules/types.js';
import { Account } from './account.js';
import { offersOf } from './offers.js';
import { type ChoiceContext, Trial, type Verdict } from './trial.js';
import type { Choice, Ranking } from './types.js';
import { partsOf } from './variant.js';

/** A policy that refuses a whole repository would otherwise be asked about every tag, in every run. */
export const MAX_REFUSALS = 20;

/** What one rule should write now, if anything, and why. It reads from the registry, and writes nothing. */
export async function chooseUpdate(rule: UpdateRule, current: CurrentVersion, context: ChoiceContext): Promise<Choice> {
  const account = new Account(rule, current);
  try {
    const choose = rule.policy.strategy === 'digest' ? followTag : chooseTag;
    return await choose(rule, current, context, account);
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    const fix =
      'Run again later. If the registry limits requests, narrow the filter or set a limit in registries.conf.';
    account.report('scan-incomplete', 'unknown', `nothing was chosen, because ${error.message}`, fix);
    return account.close('unknown');
  }
}

async function followTag(
  rule: UpdateRule,
  current: CurrentVersion,
  context: ChoiceContext,
  account: Account,
): Promise<Choice> {
  const { tag = 'latest' } = rule.image;
  const verdict = await new Trial(rule, current, context).of(tag);
  if (verdict.verdict === 'missing') {
    const message = `the registry has no tag ${tag} for the digest strategy to follow`;
    account.report('no-matching-tag', 'error', message, 'Correct the tag in the rule, or push it.', tag);
    return account.close();
  }
  account.newest = tag;
  if (verdict.verdict === 'held') account.hold(tag, verdict.reason, verdict.fix);
  return conclude(verdict, account);
}

async function chooseTag(
  rule: UpdateRule,
  current: CurrentVersion,
  context: ChoiceContext,
  account: Account,
): Promise<Choice> {
  const { scanner, credentials, now = Date.now() } = context;
  const listing = await scanner.registry.tags(rule.image, { credentials });
  if (listing.status !== 'found') return unlisted(listing, account);
  const ranking = await scanner.rank(rule, listing.tags, current, { credentials, now });
  const gone = await isGone(rule, current, listing.tags, context);
  const offers = offersOf(ranking, current, rule.policy);
  explainRanking(ranking, offers, current, account);
  if (ranking.tags.length === 0 && ranking.doubts.length === 0) account.noMatch(listing.tags);

  const verdict = await firstToPass(offers, new Trial(rule, current, context, ranking), account);
  if (gone !== undefined) {
    const similar = nearestTags(gone, listing.tags);
    const fix = `Name a tag that exists${similar.length > 0 ? `; the nearest: ${listed(similar)}` : ''}.`;
    const harmless = verdict?.verdict === 'take' || current.digest !== undefined;
    const message = `the registry does not have the current tag, ${gone}`;
    account.report('image-missing', harmless ? 'warning' : 'error', message, fix, gone);
  }
  return conclude(verdict, account);
}

function unlisted({ status, reason }: Failure, account: Account): Choice {
  if (status === 'unknown') throw new UnavailableError(`the tags could not be listed: ${reason}`);
  if (status === 'missing') {
    const message = `the registry does not have the repository: ${reason}`;
    account.report('image-missing', 'error', message, "Correct the image's name in the rule.");
    return account.close();
  }
  const fix = "Check the image's name, and give credentials that may list its tags.";
  account.report('image-unverifiable', 'unknown', `the tags could not be listed: ${reason}`, fix);
  return account.close('unknown');
}

/** The current tag, if the registry lacks it. A mirror may serve tags that it does not list, so the tag is asked for. */
async function isGone(
  { image }: UpdateRule,
  { tag, elsewhere }: CurrentVersion,
  tags: readonly string[],
  { scanner, credentials }: ChoiceContext,
): Promise<string | undefined> {
  if (tag === undefined || elsewhere || tags.includes(tag)) return undefined;
  const answer = await scanner.registry.resolve(withVersion(image, { tag }), { credentials });
  if (answer.status === 'found') return undefined;
  if (answer.status === 'missing') return tag;
  throw new UnavailableError(`the current tag, ${tag}, is not listed and could not be read: ${answer.reason}`);
}

function explainRanking(ranking: Ranking, offers: string[], current: CurrentVersion, account: Account): void {
  const [best] = ranking.tags;
  account.newest = best;
  for (const { message, fix } of ranking.doubts) account.report('order-unknown', 'warning', message, fix);
  if (ranking.otherVariant !== undefined) {
    const { variant } = partsOf(current.tag ?? '');
    const reason = `that version has no tag with the current suffix${variant && `, -${variant}`}`;
    account.hold(ranking.otherVariant, reason, 'Commit a tag with another suffix once, or set suffix to "any".');
  }
  if (best !== undefined && offers.length === 0 && (ranking.compare(best, current) ?? 0) < 0) {
    const reason = `it is the best match, but not newer than the current ${current.tag ?? 'image'}`;
    account.hold(best, reason, 'To take it all the same, set allow-downgrade to "true".');
  }
}

async function firstToPass(offers: readonly string[], trial: Trial, account: Account): Promise<Verdict | undefined> {
  let refusals = 0;
  for (const tag of offers) {
    if (refusals === MAX_REFUSALS) {
      account.hold(tag, `the search stops after ${MAX_REFUSALS} refused tags`, 'Mend what refuses the newer tags.');
      return undefined;
    }
    const verdict = await trial.of(tag);
    if (verdict.verdict === 'missing') {
      account.hold(tag, 'the registry lists the tag but does not have its image', 'Push it again, or delete the tag.');
    } else if (verdict.verdict === 'held') {
      account.hold(tag, verdict.reason, verdict.fix);
      if (verdict.judged) refusals++;
    } else return verdict;
  }
  return undefined;
}

function conclude(verdict: Verdict | undefined, account: Account): Choice {
  if (verdict?.verdict !== 'take' && verdict?.verdict !== 'unknown') return account.close();
  account.add(...verdict.findings);
  return verdict.verdict === 'take' ? account.close('update', verdict.image) : account.close('unknown');
}
