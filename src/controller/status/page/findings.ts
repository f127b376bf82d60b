import { bySeverity } from '../../../findings/groups.js';
import { locationName } from '../../../findings/names.js';
import type { ShownFinding } from '../../../findings/status.js';
import { groupBy } from '../../../system/collections.js';
import { type Child, h, type View } from './dom.js';
import { ago, badge, type Choices, fixOf, named, paged } from './parts.js';

/** What repeats is said once, the worst first. */
export function findingList(name: string, findings: readonly ShownFinding[], choices: Choices, now: number): Child {
  const sorted = findings.toSorted((a, b) => bySeverity(a, b) || a.since.localeCompare(b.since));
  const groups = groupBy(sorted, ({ severity, code, message, fix }) => JSON.stringify([severity, code, message, fix]));
  return paged(name, [...groups], 5, choices, ([key, group]) => {
    const [{ severity, code, message, fix, since }] = group;
    return h(
      'article.finding',
      { 'data-key': key },
      h(
        'h3.head',
        {},
        badge(severity),
        h('code', {}, code),
        paged(key, group, 3, choices, placeOf),
        h('span.when', {}, 'seen ', ago(since, now)),
      ),
      h('div.body', {}, h('p', {}, message), fixOf(fix)),
    );
  });
}

function placeOf({ subject, location }: ShownFinding): View {
  return h('span', {}, subject && named(subject), location && h('code.muted', {}, ` ${locationName(location)}`));
}
