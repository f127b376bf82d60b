import type { RotationStatus, RotationStep, SplitStatus, WorkloadProgress } from '../../../findings/status.js';
import type { Subject } from '../../../findings/types.js';
import { objectName } from '../../../findings/names.js';
import { listed } from '../../../system/words.js';
import { type Child, h, type View } from './dom.js';
import { ago, badge, type Choices, disclosure, fixOf, named, paged, span, toneOf } from './parts.js';

/** One that has ended is folded, unless the reader has watched it. */
export function rotationCard(rotation: RotationStatus, choices: Choices, now: number): View {
  const { id, sources, state, startedAt, endedAt, steps } = rotation;
  const took = endedAt && `, took ${span(Date.parse(endedAt) - Date.parse(startedAt))}`;
  const title = sources.map((source) => [named(source), keysOf(source.keys)]);
  return h(
    'article.card.rotation',
    { 'data-key': id },
    h(
      'h3',
      {},
      disclosure(id, choices, badge(state), title, h('span.when', {}, 'changed ', ago(startedAt, now), took)),
    ),
    choices.switches.has(id) &&
      h(
        'ol.steps',
        {},
        steps.map((step, index) => stepOf(step, index, rotation, choices)),
      ),
  );
}

function keysOf(keys: readonly string[]): View {
  return h('span.muted', {}, keys.length === 1 ? 'key ' : 'keys ', h('code', {}, listed(keys, 3)));
}

function stepOf({ action, workloads }: RotationStep, index: number, rotation: RotationStatus, choices: Choices): View {
  const states = new Set(workloads.map(({ state }) => state));
  const state = (['halted', 'running', 'waiting', 'dropped'] as const).find((one) => states.has(one)) ?? 'done';
  const title = action === 'overlap' ? 'Accept both values' : 'Restart';
  return h(
    `li.step.${toneOf(state)}`,
    {},
    h('h4', {}, h('span.number', {}, String(index + 1)), title),
    paged(`${rotation.id} ${index}`, workloads, 6, choices, (workload) => workloadOf(workload, rotation.namespace)),
  );
}

function workloadOf({ subject, state, detail, pods, needs = [] }: WorkloadProgress, home: string): View {
  const count = pods && `${pods.fresh}/${pods.total}`;
  const label = `${count} pods ready on the new value`;
  return h(
    `div.workload.${toneOf(state)}`,
    { 'data-key': objectName(subject) },
    h('div.line', {}, named(subject, home), badge(state)),
    pods &&
      pods.total > 0 &&
      h(
        'div.line',
        { 'data-key': 'pods', title: label },
        h('progress', { max: `${pods.total}`, value: `${pods.fresh}`, 'aria-label': label }),
        h('small', {}, count),
      ),
    detail && h('p', {}, detail),
    needs.map(({ server, evidence }) => h('p.muted', {}, 'Needs ', h('b', {}, server.name), `: ${evidence}`)),
  );
}

export function splitCard(
  { source, keys, since, stale, following, fix }: SplitStatus,
  choices: Choices,
  now: number,
): View {
  const key = objectName(source);
  const side = (tone: string, title: string, readers: Subject[]): Child =>
    h(
      `div.side.${tone}`,
      {},
      h('h4', {}, title),
      paged(`${key} ${tone}`, readers, 6, choices, (one) => h('div', {}, named(one, source.namespace))),
    );
  return h(
    'article.card.split',
    { 'data-key': key },
    h('h3.head', {}, badge('split'), named(source), keysOf(keys), h('span.when', {}, 'changed ', ago(since, now))),
    h(
      'div.body',
      {},
      h('div.sides', {}, side('bad', 'Still on the old value', stale), side('good', 'Follow the change', following)),
      fixOf(fix),
    ),
  );
}
