import { escapeMarkdown, inlineCode } from '../../findings/markdown.js';
import { locationName, objectName, subjectName } from '../../findings/names.js';
import type { Paint, Style } from '../../findings/paint.js';
import { listed } from '../../system/words.js';
import type { ExplainedImage, ExplainedLayer, ExplainedSource, Explanation } from './explanation.js';

const KINDS: Record<ExplainedLayer['kind'], string> = {
  'app-version': 'chart',
  chart: 'chart',
  'values-file': 'values file',
  'inline-values': 'values',
  parameter: 'parameter',
  manifest: 'manifest',
  kustomization: 'kustomization',
  'kustomize-image': 'images',
};
const STYLES: Record<ExplainedLayer['state'], Style> = {
  wins: 'green',
  applies: 'plain',
  overridden: 'dim',
  discarded: 'yellow',
};
const MOST_USERS = 6;

export function explanationText({ subject, location, applicationSet, sources }: Explanation, paint: Paint): string {
  const heading = [paint('bold', objectName(subject)) + (location ? `  ${paint('dim', locationName(location))}` : '')];
  if (applicationSet)
    heading.push(paint(applicationSet.specEdit === 'no' ? 'plain' : 'yellow', madeBy(applicationSet)));
  const blocks = sources.flatMap((source) => [
    paint('cyan', sourceName(source)),
    ...(source.images.length > 0 ? source.images.map((image) => imageText(image, paint)) : ['  It renders no image.']),
  ]);
  return [heading.join('\n'), ...blocks].join('\n\n');
}

function imageText(image: ExplainedImage, paint: Paint): string {
  const rows = image.layers.map((layer) => ({ state: layer.state, cells: cellsOf(layer) }));
  // One long digest must not push every other row's location off the screen.
  const widths = [0, 1, 2].map((column) =>
    Math.max(0, ...rows.map(({ cells }) => cells[column]?.length ?? 0).filter((width) => width < 72)),
  );
  const lines = rows.map(({ state, cells }) =>
    paint(STYLES[state], cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ')),
  );
  const note = image.note ? [paint('yellow', image.note)] : [];
  const beneath = [paint('plain', `in ${listed(usersOf(image), MOST_USERS)}`), ...lines, ...note];
  return [`  ${paint('bold', image.image)}`, ...beneath.map((line) => `    ${line}`)].join('\n');
}

export function explanationMarkdown({ subject, applicationSet, sources }: Explanation): string {
  return [
    `### ${inlineCode(objectName(subject))}`,
    ...(applicationSet ? [escapeMarkdown(madeBy(applicationSet))] : []),
    ...sources.flatMap((source) => [escapeMarkdown(sourceName(source)), ...source.images.flatMap(imageMarkdown)]),
  ].join('\n\n');
}

function imageMarkdown(image: ExplainedImage): string[] {
  const rows = image.layers.map((layer) => {
    const [state, name, value, where] = cellsOf(layer);
    const cells = [state === 'wins' ? '**wins**' : state, name, inlineCode(value), inlineCode(where)];
    return `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  });
  return [
    `#### ${inlineCode(image.image)}`,
    `In ${listed(usersOf(image).map(inlineCode), MOST_USERS)}.`,
    ...(rows.length > 0
      ? [['| State | Layer | Value | Where |', '| --- | --- | --- | --- |', ...rows].join('\n')]
      : []),
    ...(image.note ? [escapeMarkdown(image.note)] : []),
  ];
}

function cellsOf({ state, origin, kind, key, value, location }: ExplainedLayer): [string, string, string, string] {
  const name = origin === 'file' ? KINDS[kind] : `${origin} ${KINDS[kind]}`;
  return [
    state,
    name,
    key ? `${key}: ${value || '""'}` : value,
    location ? locationName(location) : 'the live Application',
  ];
}

function usersOf({ usedBy }: ExplainedImage): string[] {
  return [...new Set(usedBy.map((user) => subjectName(user) + (user.indirect ? ' (indirect)' : '')))];
}

function madeBy({ name, reason }: NonNullable<Explanation['applicationSet']>): string {
  return `Made by the ApplicationSet ${name}. ${reason.replace(`The ApplicationSet ${name}`, 'It')}`;
}

function sourceName({ type, repoURL, targetRevision, path, chart, readFrom }: ExplainedSource): string {
  return `${type}: ${chart ?? path ?? '.'} in ${repoURL} at ${targetRevision}${readFrom ? `, read from ${readFrom}` : ''}`;
}
