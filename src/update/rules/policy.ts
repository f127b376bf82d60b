import type { RE2JS } from 're2js';
import { parseRange } from '../../image/range.js';
import { isTag } from '../../image/reference.js';
import { compileGlob } from '../../patterns/glob.js';
import { parseDuration } from '../../system/duration.js';
import { quoted } from './faults.js';
import { booleanOf, faultIn, listOf, oneOf, type PolicySettings, present, type Setting } from './settings.js';
import { groupsIn } from './sort-key.js';
import type { Strategy, TagPolicy } from './types.js';

const STRATEGIES = ['semver', 'newest-build', 'alphabetical', 'digest', 'numeric', 'calendar', 'last-pushed'] as const;
const OTHER_NAMES = new Map<string, Strategy>([
  ['latest', 'newest-build'],
  ['name', 'alphabetical'],
  ['numerical', 'numeric'],
  ['calver', 'calendar'],
]);
export const STRATEGY_NAMES = [...STRATEGIES, ...OTHER_NAMES.keys()];
const RANKED_BY_NAME: readonly Strategy[] = ['semver', 'alphabetical', 'numeric', 'calendar'];

export function strategyOf(setting: Setting | undefined): Strategy {
  return OTHER_NAMES.get(setting?.text.toLowerCase() ?? '') ?? oneOf(setting, STRATEGIES) ?? 'semver';
}

/** @throws RuleFault for the first setting that cannot work */
export async function policyFrom(settings: PolicySettings): Promise<TagPolicy> {
  const strategy = strategyOf(settings.strategy);
  const byName = settings['sort-key'] ?? settings.order;
  if (byName && !RANKED_BY_NAME.includes(strategy)) {
    throw faultIn(byName, `has no meaning for ${strategy}`, `Remove it, or use one of: ${RANKED_BY_NAME.join(', ')}.`);
  }
  const filter = settings.filter && (await regexpOf(settings.filter));
  return present({
    strategy,
    range: settings.range && rangeOf(settings.range, strategy),
    filter: settings.filter?.text,
    sortKey: settings['sort-key'] && sortKeyOf(settings['sort-key'], filter),
    ignoreGlobs: settings.ignore && globsOf(settings.ignore),
    reversed: oneOf(settings.order, ['asc', 'desc']) === 'desc' || undefined,
    platforms: settings.platforms && platformsOf(settings.platforms),
    minimumAgeMs: settings['minimum-age'] && durationOf(settings['minimum-age']),
    allowDowngrade: booleanOf(settings['allow-downgrade']),
    suffix: settings.suffix?.text === 'drop' ? 'any' : oneOf(settings.suffix, ['keep', 'any']),
    holdRollback: booleanOf(settings['hold-rollback']),
    pinDigest: oneOf(settings['pin-digest'], ['once', 'always']),
  });
}

export async function regexpOf(setting: Setting): Promise<RE2JS> {
  const { compileRegexp } = await import('../../patterns/regexp.js');
  const regexp = compileRegexp(setting.text);
  if (!('fault' in regexp)) return regexp;
  const fix = 'Write it in RE2 syntax, as Go reads it. That has no look-around and no back-references.';
  throw faultIn(setting, `is not a regular expression: ${regexp.fault}`, fix);
}

function rangeOf(setting: Setting, strategy: Strategy): string {
  if (strategy !== 'semver') {
    throw faultIn(setting, `has no meaning for ${strategy}`, 'Remove the range, or narrow the tags with a filter.');
  }
  const range = parseRange(setting.text);
  if (!('fault' in range)) return setting.text;
  const follow = isTag(setting.text) ? ' To follow one tag as it moves, use the digest strategy.' : '';
  throw faultIn(setting, `is not a version range: ${range.fault}`, `Write one such as "~1.2" or ">=1.2 <2".${follow}`);
}

function sortKeyOf(setting: Setting, filter: RE2JS | undefined): string {
  const example = 'With the filter ^main-(?P<build>\\d+)$, the sort key is $build or $1.';
  if (!filter) throw faultIn(setting, 'needs a filter whose groups it can name', example);
  const groups = groupsIn(setting.text);
  if (groups.length === 0) throw faultIn(setting, 'names no group of the filter', example);
  const missing = groups.find((group) =>
    /^\d+$/.test(group) ? Number(group) > filter.groupCount() : !Object.hasOwn(filter.namedGroups(), group),
  );
  if (missing === undefined) return setting.text;
  const fix = `${example} Write \${1} where a letter, digit or "_" follows.`;
  throw faultIn(setting, `names the group ${quoted(missing)}, which the filter does not have`, fix);
}

function globsOf(setting: Setting): string[] {
  for (const text of listOf(setting)) {
    const glob = text.startsWith('regexp:') ? { fault: 'no tag can match it' } : compileGlob(text);
    if ('fault' in glob) {
      throw faultIn({ ...setting, text }, `is not a glob: ${glob.fault}`, 'Use "*", "?" and "[a-z]", as in "*-rc?".');
    }
  }
  return listOf(setting);
}

function platformsOf(setting: Setting): string[] {
  const text = listOf(setting).find((platform) => !/^\w+\/\w+(\/[\w.]+)?$/.test(platform));
  if (text === undefined) return listOf(setting);
  throw faultIn({ ...setting, text }, 'is not a platform', 'Write os/arch or os/arch/variant, such as linux/arm64.');
}

function durationOf(setting: Setting): number {
  const duration = parseDuration(setting.text);
  if (duration === undefined) throw faultIn(setting, 'is not a duration', 'Write one such as 30m, 12h or 3d.');
  return duration;
}
