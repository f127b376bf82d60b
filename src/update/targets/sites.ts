// Finds the sites of each of an Application's rules, and settles which rule owns a site that several could mean.
import { parseRange } from '../../image/range.js';
import { repositoryOf } from '../../image/reference.js';
import { parseVersion } from '../../image/version.js';
import { groupBy } from '../../system/collections.js';
import { listed } from '../../system/words.js';
import type { ApplicationRule } from '../rules/types.js';
import { helmSites } from './helm.js';
import { kustomizeSites } from './kustomize.js';
import { manifestSites } from './manifests.js';
import { pluginSites } from './plugin.js';
import { currentOf, type Site, TargetFault, type Writing } from './site.js';
import type { Survey } from './survey.js';

export interface Claim {
  rule: ApplicationRule;
  site: Site;
  survey: Survey;
}

export interface Claims {
  claims: Claim[];
  /** Why each other rule has no site: a TargetFault, or what kept a source from being read. */
  faults: Map<ApplicationRule, unknown>;
}

export async function claimSites(
  surveys: readonly Survey[],
  rules: readonly ApplicationRule[],
  writing: Writing,
): Promise<Claims> {
  const faults: Claims['faults'] = new Map();
  const candidates: Claim[] = [];
  for (const rule of rules) {
    try {
      const found = await candidatesOf(surveys, rule, writing);
      if (found.length === 0) faults.set(rule, notUsed(rule, surveys));
      candidates.push(...found);
    } catch (error) {
      faults.set(rule, error);
    }
  }
  const claims = await settle(candidates, surveys);
  for (const [rule, lost] of groupBy(candidates, (claim) => claim.rule)) {
    if (!claims.some((claim) => claim.rule === rule)) faults.set(rule, unclear(rule, lost));
  }
  return { claims, faults };
}

/** Every site that the rule could mean. */
export async function candidatesOf(
  surveys: readonly Survey[],
  rule: ApplicationRule,
  writing: Writing,
): Promise<Claim[]> {
  const search = async (survey: Survey, guess: boolean): Promise<Claim[]> =>
    (await sitesIn(survey, rule, writing, guess)).map((site) => ({ rule, site, survey }));
  const known = (await Promise.all(surveys.map((survey) => search(survey, false)))).flat();
  if (known.length > 0) return known;
  const charts = surveys.filter(({ source }) => source.type === 'Helm');
  const guessed = (await Promise.all(charts.map((survey) => search(survey, true)))).flat();
  // Among several charts, only one that runs the image can be meant.
  return guessed.length > 1 ? guessed.filter(({ site }) => site.text && !currentOf(rule, site).elsewhere) : guessed;
}

function sitesIn(survey: Survey, rule: ApplicationRule, writing: Writing, guess: boolean): Site[] | Promise<Site[]> {
  switch (survey.source.type) {
    case 'Helm':
      return helmSites(survey, rule, writing, guess);
    case 'Kustomize':
      return kustomizeSites(survey, rule, writing);
    case 'Directory':
      return manifestSites(survey, rule, writing);
    case 'Plugin':
      return pluginSites(survey, rule, writing);
  }
}

async function settle(candidates: Claim[], surveys: readonly Survey[]): Promise<Claim[]> {
  if (candidates.length < 2) return candidates;
  const fits = await Promise.all(candidates.map(follows));
  const fitting = new Set(candidates.filter((_, index) => fits[index]));
  const bySite = groupBy(candidates, ({ survey, site }) => `${surveys.indexOf(survey)} ${site.id}`);
  return [...bySite.values()].flatMap((all) => {
    const rivals = all.some(({ site }) => site.named) ? all.filter(({ site }) => site.named) : all;
    const fit = rivals.filter((claim) => fitting.has(claim));
    if (fit.length > 0) return fit;
    // A version outside the rule is still the rule's, if no other could be meant.
    const isOnlyVersion = ({ rule, site }: Claim): boolean =>
      candidates.every((other) => other.rule !== rule || other.site.text === site.text);
    return rivals.length === 1 ? rivals.filter(isOnlyVersion) : [];
  });
}

/** Whether the site's present tag is one that the rule follows. */
async function follows({ rule, site }: Claim): Promise<boolean> {
  const { tag, digest } = currentOf(rule, site);
  const { strategy, range, filter } = rule.policy;
  if (strategy === 'digest') return (tag ?? (digest ? undefined : 'latest')) === (rule.image.tag ?? 'latest');
  if (tag === undefined) return false;
  if (filter !== undefined) {
    const regexp = (await import('../../patterns/regexp.js')).compileRegexp(filter);
    if ('fault' in regexp || !regexp.matcher(tag).find()) return false;
  }
  if (strategy !== 'semver' || (filter !== undefined && range === undefined)) return true;
  const [version, admitted] = [parseVersion(tag), parseRange(range ?? '*')];
  if (!version || 'fault' in admitted) return false;
  return admitted.admits(version) || admitted.admits({ ...version, prerelease: [] });
}

function notUsed(rule: ApplicationRule, surveys: readonly Survey[]): TargetFault {
  const others = [...new Set(surveys.flatMap(({ trace }) => trace.images.map(({ text }) => text)))];
  const found = others.length > 0 ? ` They name ${listed(others, 4)}.` : '';
  const fix = surveys.some(({ source }) => source.type === 'Plugin')
    ? "Name the plugin's variables in manifestTargets.plugin, or the file that it reads in write-back-target."
    : 'Correct the name in the rule. To replace another image, name its place (ALIAS.kustomize.image-name or ALIAS.helm.image-name) and set ALIAS.force-update.';
  return new TargetFault('target-ambiguous', `No place in its sources names ${repositoryOf(rule.image)}.${found}`, fix);
}

function unclear(rule: ApplicationRule, lost: readonly Claim[]): TargetFault {
  const texts = [...new Set(lost.flatMap(({ site }) => site.text ?? []))];
  const wanted = repositoryOf(rule.image) + (rule.image.tag ? `:${rule.image.tag}` : '');
  return new TargetFault(
    'target-ambiguous',
    `The rule for ${wanted} has no place of its own: the sources have ${listed(texts, 4)}, which it does not follow or another rule names.`,
    'Give each alias its own place, with ALIAS.helm.image-tag or ALIAS.kustomize.image-name.',
  );
}
