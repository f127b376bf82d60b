// Mutations of valid inputs, for the parsers that several fuzzers share.
import fc from 'fast-check';
import { mutated } from './fuzz.js';
import { RENDERINGS } from './go-templates.js';

export const DIGEST = `sha256:${'ab'.repeat(32)}`;

export const references = mutated(
  [
    'redis',
    'Mirror/app',
    'team/app:1.2',
    'host:5000/a/b_c:v1-rc.1',
    `a.example/x--y@${DIGEST}`,
    `[::1]:5000/app:1@${DIGEST}`,
  ],
  ['localhost/', 'docker.io/', 'index.docker.io/', 'library/', ':latest', '__', ':5000', '/', '.', '-', 'A'],
);

export const VERSIONS = [
  ...['0.0.0', '0.0.3', '0.1.0', '0.2.3', '0.2.4-a', '1', '1.0.0-0', '1.2', 'v1.2.3', '1.2.3-rc.1', '1.2.3-rc.10'],
  ...['1.2.3-beta+7', '1.2.4', '1.3.0-rc.1', '1.3.0', '1.10.0', '2.0.0-rc.1', '2.0.0', '2024.01.05'],
];
export const versions = mutated(VERSIONS, ['.0', '-rc', '-0', '+b', 'v', '18446744073709551616']);

export const ranges = mutated(
  ['~1.2', '^0.2.3', '>=1.2, <2', '1.x || 2.*', '1.2 - 1.3.0', '!=1.2.x', '> 1.2.3-rc.1', '*', '<=v1', '^0.0', '~0'],
  ['||', ' - ', ', ', '>=', '<', '!=', '~', '^', '.x', '.*', '-0', '-rc.1', '+b', '.0', '1', '2', ' '],
);

const GLOBS = [
  '*-rc?',
  'v[0-9].*',
  '[^a-c]*',
  '[!a]b',
  'a/**/*.yaml',
  '{a,b/*}.yaml',
  '**',
  'a\\*b',
  '*/b',
  'a/**',
  'ab',
];
const NAMES = ['1-rc1', 'v1.2', 'd', 'bb', 'a/b.yaml', 'a/b/c.yaml', 'a.yaml', 'b/c.yaml', 'a*b', 'a/b', 'a', 'ab', ''];
export const globsAndNames = fc.tuple(
  mutated(GLOBS, ['*', '**', '?', '/', '[a-b]', '{a,}', 'a', 'b'], { longestRepeat: 300 }),
  fc.oneof(fc.constantFrom(...NAMES), mutated(NAMES, ['/', 'a', 'b'], { longestRepeat: 100 })),
);

export const templates = mutated(
  RENDERINGS.flatMap(([text]) => [text, ...(/end|\$/.test(text) ? [] : (text.match(/\{\{.*?\}\}/gs) ?? []))]),
  [
    ...['{{', '}}', '{{ end }}', '{{ else }}', '{{ range .list }}', '{{ with .map }}', '{{- ', ' -}}', '/*', '*/'],
    ...[' | ', ' .name ', ' .list ', ' .map ', ' .none ', ' $ ', ' nil ', ' -1 ', ' 1.5 ', ' 1e9 ', ' "" ', ' true '],
    ...[' | toJson ', ' | quote ', ' | len ', ' | int ', ' | repeat 9999 ', ' | printf "%5.2v" ', ' | first '],
  ],
);

export const durations = mutated(['30m', '1h30m', '1.5h', '250ms', '0', '3d'], ['s', 'us', '.', '9999999999']);
