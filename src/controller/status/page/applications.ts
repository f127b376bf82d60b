import { locationName, objectName } from '../../../findings/names.js';
import type { ApplicationStatus, ImageStatus, ShownFinding, ValueLayer } from '../../../findings/status.js';
import { type Child, h, type View } from './dom.js';
import { findingList } from './findings.js';
import { ago, badge, type Choices, disclosure, paged } from './parts.js';

export interface Fleet {
  now: number;
  /** By the name of their object. */
  findings: Map<string, ShownFinding[]>;
  isOld: (application: ApplicationStatus) => boolean;
}

export function needsAttention(application: ApplicationStatus, { findings, isOld }: Fleet): boolean {
  return (
    application.images.some((image) => stateOf(image) !== 'up-to-date') ||
    isOld(application) ||
    (findings.get(objectName(application.subject)) ?? []).some(({ severity }) => severity !== 'info')
  );
}

export function applicationTable(applications: readonly ApplicationStatus[], fleet: Fleet, choices: Choices): View {
  const columns = ['Image', 'Running', 'In git', 'Newest', 'State'].map((title) => h('span', {}, title));
  return h(
    'div.card',
    {},
    h('div.row.columns', { 'aria-hidden': 'true' }, h('span', {}, 'Application'), h('div.image', {}, columns)),
    paged('applications', applications, 100, choices, (application) => applicationRow(application, fleet, choices)),
  );
}

function applicationRow(application: ApplicationStatus, fleet: Fleet, choices: Choices): View {
  const { subject, images, project, checkedAt } = application;
  const key = objectName(subject);
  const findings = fleet.findings.get(key) ?? [];
  const checked = checkedAt ? ['checked ', ago(checkedAt, fleet.now)] : 'not checked yet';
  const worst = (['error', 'unknown', 'warning'] as const).find((one) =>
    findings.some(({ severity }) => severity === one),
  );
  const title = h(
    'div.title',
    {},
    disclosure(
      key,
      choices,
      h('span.name', {}, subject.namespace && h('span.muted', {}, `${subject.namespace}/`), h('b', {}, subject.name)),
    ),
    worst && badge(worst),
    fleet.isOld(application) && h('span.badge.warn', { 'data-key': 'old' }, checked),
  );
  return h(
    'div.application',
    { 'data-key': key },
    h(
      'div.row',
      {},
      title,
      h('div', {}, images.length > 0 ? images.map(imageRow) : h('span.muted', {}, 'No image is known')),
    ),
    choices.switches.has(key) &&
      h(
        'div.details',
        {},
        h('p.muted', {}, project && `Project ${project}, `, checked),
        images.map(imageDetails),
        findingList(key, findings, choices, fleet.now),
      ),
  );
}

/** A tag or a digest that only one of the two has is no difference. */
function runsAnother({ running = [], inGit }: ImageStatus): boolean {
  const covers = (one: string, other: string): boolean =>
    other.split('@').every((part) => one.split('@').includes(part));
  return inGit !== undefined && running.some((one) => !covers(one, inGit) && !covers(inGit, one));
}

/** Git being up to date does not make the cluster so. */
function stateOf(image: ImageStatus): string {
  return image.state === 'up-to-date' && runsAnother(image) ? 'deploy-pending' : image.state;
}

function imageRow(image: ImageStatus): View {
  const { repository, alias, running = [], inGit, newest, held = [] } = image;
  const cell = (label: string, versions: (string | undefined)[], differs = false): View =>
    h(`span.version${differs ? '.differs' : ''}`, {}, h('span.label', {}, `${label} `), versions.map(versionOf));
  const [why] = held;
  return h(
    'div.image',
    {},
    h('span.repository', {}, repository, alias && h('span.muted', {}, ` as ${alias}`)),
    cell('Running', running.length > 0 ? running : [undefined], runsAnother(image)),
    cell('In git', [inGit]),
    cell('Newest', [newest]),
    h('span', {}, badge(stateOf(image))),
    why && h('p.why', {}, h('code', {}, why.tag), ` is held: ${why.reason}`),
  );
}

function versionOf(version: string | undefined): View {
  if (version === undefined) return h('span.muted', { title: 'not known' }, '–');
  return h('code', { title: version }, version.replace(/sha256:([0-9a-f]{8})[0-9a-f]{56}$/, '$1…'));
}

function imageDetails({ repository, layers = [], held = [], pullRequest }: ImageStatus): Child {
  // Any other scheme could run a script.
  const link = /^https?:\/\//.test(pullRequest ?? '')
    ? h('a', { href: pullRequest, rel: 'noreferrer' }, pullRequest)
    : pullRequest;
  return [
    h(
      'h4',
      {},
      'Where ',
      h('code', {}, repository),
      ' gets its value',
      layers.length > 1 && h('span.muted', {}, ', weakest first'),
    ),
    layers.length > 0
      ? h('ol.layers', {}, layers.map(layerRow))
      : h('p.muted', {}, 'Not traced in the last check. Run ', h('code', {}, 'lockstep explain'), ' to trace it.'),
    held.slice(1).map(({ tag, reason }) => h('p', {}, h('code', {}, tag), ` is held: ${reason}`)),
    link && h('p', {}, 'Proposed in ', link),
  ];
}

function layerRow({ kind, key, value, location, state }: ValueLayer): View {
  return h(
    `li${state === 'overridden' || state === 'discarded' ? '.lost' : ''}`,
    {},
    h('span', {}, badge(state)),
    h('code.value', {}, key && `${key}: `, value),
    h('span.muted', {}, kind.replaceAll('-', ' ')),
    h('code', {}, location && locationName(location)),
  );
}
