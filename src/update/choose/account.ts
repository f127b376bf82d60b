import type { Finding, FindingCode, Severity } from '../../findings/types.js';
import { formatReference, type ImageReference, repositoryOf, withVersion } from '../../image/reference.js';
import { groupBy } from '../../system/collections.js';
import { counted, listed } from '../../system/words.js';
import { present } from '../rules/settings.js';
import type { CurrentVersion, UpdateRule } from '../rules/types.js';
import type { Choice } from './types.js';
import { partsOf } from './variant.js';

/** What one choice has found so far, in words for people. */
export class Account {
  newest?: string;
  private readonly holds: { tag: string; reason: string; fix: string }[] = [];
  private readonly findings: Finding[] = [];

  constructor(
    private readonly rule: UpdateRule,
    private readonly current: CurrentVersion,
  ) {}

  add(...findings: Finding[]): void {
    this.findings.push(...findings);
  }

  report(code: FindingCode, severity: Severity, message: string, fix: string, tag?: string): void {
    const { image } = this.rule;
    const named = tag === undefined ? repositoryOf(image) : formatReference(withVersion(image, { tag }));
    this.add({ code, severity, message, fix, image: named });
  }

  hold(tag: string, reason: string, fix: string): void {
    this.holds.push({ tag, reason, fix });
  }

  noMatch(tags: readonly string[]): void {
    const { strategy, range, filter, ignoreGlobs = [], ignoreRegexps = [], platforms, suffix } = this.rule.policy;
    const { variant } = partsOf(this.current.tag ?? '');
    const demands = [
      `the ${strategy} strategy`,
      range !== undefined && `the range ${range}`,
      filter !== undefined && `the filter ${filter}`,
      ignoreGlobs.length + ignoreRegexps.length > 0 &&
        `the ignored tags (${[...ignoreGlobs, ...ignoreRegexps].join(', ')})`,
      platforms?.length && `the platforms ${platforms.join(', ')}`,
      variant && suffix !== 'any' && filter === undefined && `the current suffix -${variant}`,
    ].filter((demand) => typeof demand === 'string' && demand !== '') as string[];
    const message = `the repository has ${counted(tags.length, 'tag')}, and none fits ${listed(demands)}`;
    const hint = strategy === 'semver' ? ' A range takes prereleases and suffixes only if it ends in "-0".' : '';
    const sample = tags.length > 0 ? ` Some of the tags are:\n${tags.slice(-5).join(' ')}` : '';
    this.report('no-matching-tag', 'error', message, `Correct the rule, or push a tag that fits.${hint}${sample}`);
  }

  /** Without a status, it is `held` if anything was passed over or is in doubt, and else `up-to-date`. */
  close(status?: Choice['status'], next?: ImageReference): Choice {
    for (const [reason, holds] of groupBy(this.holds, (hold) => hold.reason)) {
      const tags = holds.map(({ tag }) => tag);
      const message = `${listed(tags, 3)} ${tags.length === 1 ? 'was' : 'were'} passed over: ${reason}`;
      this.report('update-held', 'info', message, holds[0].fix, holds[0].tag);
    }
    const { subject, location } = this.rule;
    const failed = this.findings.some(({ severity }) => severity === 'error');
    const waits = this.holds.length > 0 || this.findings.some(({ code }) => code === 'order-unknown');
    return present({
      status: status ?? (failed ? 'failed' : waits ? 'held' : 'up-to-date'),
      current: this.current,
      next,
      newest: this.newest,
      held: this.holds.map(({ tag, reason }) => ({ tag, reason })),
      findings: this.findings.map((finding) =>
        present({ ...finding, subject: subject ?? finding.subject, location: location ?? finding.location }),
      ),
    });
  }
}
