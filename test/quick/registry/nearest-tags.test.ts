import { expect, test } from 'vitest';
import { nearestTags } from '../../../src/registry/nearest-tags.js';

const TAGS = ['latest', 'main', 'v2.11.0', 'v2.11.1', 'v2.12.1', '7.0.14-alpine', '7.0.15-alpine', '1.4.9', '1.4.10'];

test.each([
  ['lastest', 'latest'],
  ['mian', 'main'],
  ['MAIN', 'main'],
  ['2.11.0', 'v2.11.0'],
  ['v2.11.7', 'v2.11.1'],
  ['7.0.14', '7.0.14-alpine'],
  ['7.0.14-alpnie', '7.0.14-alpine'],
  ['1.4.11', '1.4.10'],
])('%s suggests %s first', (typed, meant) => {
  expect(nearestTags(typed, TAGS)[0]).toBe(meant);
});

test('suggests a few, and nothing that is far off', () => {
  expect(nearestTags('v2.11.7', TAGS)).toEqual(['v2.11.1', 'v2.11.0', 'v2.12.1']);
  expect(nearestTags('production', TAGS)).toEqual([]);
  expect(nearestTags('sha256', [`sha256-${'a'.repeat(64)}.sig`])).toEqual([]);
});
