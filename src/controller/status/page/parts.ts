// What the sections share.
import { partsOfFix } from '../../../findings/groups.js';
import type { Subject } from '../../../findings/types.js';
import { type Child, h, type View } from './dom.js';

/** What the reader has chosen. A button with `data-switch` adds its name to `switches`, or takes it out. */
export interface Choices {
  query: string;
  switches: Set<string>;
  /** How often more of a list was asked for, by the `data-more` of its button. */
  more: Map<string, number>;
}

const TONES: Record<string, string> = {
  error: 'bad',
  failed: 'bad',
  halted: 'bad',
  split: 'bad',
  warning: 'warn',
  unknown: 'warn',
  held: 'warn',
  running: 'busy',
  update: 'busy',
  'deploy-pending': 'busy',
  done: 'good',
  wins: 'good',
  'up-to-date': 'good',
};

export function toneOf(state: string): string {
  return TONES[state] ?? 'plain';
}

export function badge(state: string): View {
  return h(`span.badge.${toneOf(state)}`, {}, state.replaceAll('-', ' '));
}

export function named({ kind, namespace, name, container }: Subject, home?: string): View {
  const place = namespace && namespace !== home && h('span.muted', {}, `${namespace}/`);
  return h('span.name', {}, h('span.muted', {}, `${kind} `), place, h('b', {}, name), container && ` (${container})`);
}

/** `now` is by the controller's clock. */
export function ago(time: string, now: number): View {
  return h('time', { datetime: time, title: time }, `${span(now - Date.parse(time))} ago`);
}

export function span(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

export function fixOf(fix: string | undefined): Child {
  if (!fix) return undefined;
  const { sentence, code } = partsOfFix(fix);
  return h('div.fix', {}, h('b', {}, 'Fix '), sentence, code.length > 0 && h('pre', {}, code.join('\n')));
}

export function disclosure(name: string, { switches }: Choices, ...label: Child[]): View {
  return h('button.disclosure', { 'data-switch': name, 'aria-expanded': String(switches.has(name)) }, label);
}

/** The start of a long list, and a button for more. Each press doubles it. */
export function paged<Item>(
  name: string,
  items: readonly Item[],
  first: number,
  choices: Choices,
  show: (item: Item) => Child,
): Child {
  const most = first * 2 ** (choices.more.get(name) ?? 0);
  const rest = items.length - most;
  return [
    items.slice(0, most).map(show),
    rest > 0 && h('button.more', { 'data-more': name }, `Show more (${rest} left)`),
  ];
}

export function section(id: string, title: string, count: string, ...content: Child[]): View {
  return h('section', { id, 'data-key': id }, h('h2', {}, title, h('span.count', {}, count)), content);
}
