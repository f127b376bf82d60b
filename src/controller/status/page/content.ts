import { objectName } from '../../../findings/names.js';
import type { ApplicationStatus, Status } from '../../../findings/status.js';
import { groupBy } from '../../../system/collections.js';
import { counted } from '../../../system/words.js';
import { applicationTable, type Fleet, needsAttention } from './applications.js';
import { type Child, h, type View } from './dom.js';
import { findingList } from './findings.js';
import { type Choices, paged, section } from './parts.js';
import { rotationCard, splitCard } from './rotations.js';
import { matching } from './search.js';

const ATTENTION = 'only those that need attention';

/** It has missed two cycles. */
export function isOld({ checkedAt }: ApplicationStatus, { time, controller }: Status): boolean {
  const limit = Math.max(3 * controller.intervalSeconds, 60) * 1000;
  return checkedAt !== undefined && Date.parse(time) - Date.parse(checkedAt) > limit;
}

/** A replica that does not lead knows nothing, and empty lists would look like good news. */
export function content(status: Status, choices: Choices): Child {
  const { controller, applications = [], rotations = [], splits = [], findings = [] } = status;
  if (controller.role !== 'leader') return undefined;
  const now = Date.parse(status.time);
  const fleet: Fleet = {
    now,
    findings: groupBy(findings, ({ subject }) => (subject ? objectName(subject) : '')),
    isOld: (application) => isOld(application, status),
  };
  const list = <Item extends object>(
    title: string,
    all: readonly Item[],
    none: string,
    show: (items: readonly Item[]) => Child,
  ): View => {
    const found = matching(all, choices.query);
    const count = found === all ? `${all.length}` : `${found.length} of ${all.length}`;
    const empty =
      all.length > 0 ? 'Nothing matches the search.' : controller.notReady.length > 0 ? 'None known yet.' : none;
    return section(title.toLowerCase(), title, count, found.length > 0 ? show(found) : h('p.empty', {}, empty));
  };
  // A split has its own card.
  const others = findings.filter(({ code }) => code !== 'value-split');
  return [
    tiles(status, fleet, others),
    controller.jobs.includes('rotate') &&
      list('Rotations', rotations, 'No restart is owed.', (found) =>
        paged('rotations', found, 5, choices, (one) => rotationCard(one, choices, now)),
      ),
    splits.length > 0 &&
      list('Splits', splits, '', (found) => paged('splits', found, 5, choices, (one) => splitCard(one, choices, now))),
    list('Findings', others, splits.length > 0 ? 'None besides the splits.' : 'No findings.', (found) =>
      h('div.card', {}, findingList('findings', found, choices, now)),
    ),
    controller.jobs.includes('update') &&
      list('Applications', applications, 'No application has an update rule.', (found) =>
        applicationList(found, fleet, choices),
      ),
  ];
}

function applicationList(found: readonly ApplicationStatus[], fleet: Fleet, choices: Choices): Child {
  const only = choices.switches.has(ATTENTION);
  const urgent = found.filter((one) => needsAttention(one, fleet));
  return [
    h(
      'button.filter',
      { 'data-switch': ATTENTION, 'aria-pressed': String(only) },
      `Needs attention (${urgent.length})`,
    ),
    applicationTable(only ? urgent : found, fleet, choices),
  ];
}

function tiles(status: Status, fleet: Fleet, findings: NonNullable<Status['findings']>): View {
  const { controller, applications = [], rotations = [], splits = [] } = status;
  const tile = (target: string, tone: string | false, figure: string, note: string): View =>
    h(`a.tile.${tone || 'plain'}`, { href: `#${target}` }, h('b', {}, figure), h('span.muted', {}, note));
  const open = rotations.filter(({ endedAt }) => !endedAt).length;
  const halted = rotations.filter(({ state }) => state === 'halted').length;
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  const urgent = applications.filter((one) => needsAttention(one, fleet)).length;
  const stale = splits.flatMap((split) => split.stale).length;
  return h(
    'nav.tiles',
    { 'aria-label': 'Sections' },
    controller.jobs.includes('rotate') && [
      tile(
        'rotations',
        halted > 0 ? 'bad' : open > 0 && 'busy',
        counted(open, 'rotation'),
        `in progress, ${halted} halted`,
      ),
      tile(
        stale > 0 ? 'splits' : 'rotations',
        stale > 0 && 'bad',
        counted(splits.length, 'split'),
        `${counted(stale, 'reader')} left behind`,
      ),
    ],
    tile('findings', errors > 0 && 'bad', counted(findings.length, 'finding'), counted(errors, 'error')),
    controller.jobs.includes('update') &&
      tile(
        'applications',
        urgent > 0 && 'warn',
        counted(applications.length, 'application'),
        `${counted(urgent, 'needs', 'need')} attention`,
      ),
  );
}
