import { expect, test, vi } from 'vitest';
import { parseYaml } from '../../../src/yaml/parse.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch } from '../../support/files.js';
import { update } from '../../support/update.js';

vi.mock('../../../src/yaml/parse.js', { spy: true });

const registry = await fakeRegistry();
const IMAGE = `${registry.host}/app`;
for (const tag of ['1.0', '1.10']) registry.push(`app:${tag}`);

const MARK = `# lockstep: 1.x image=${IMAGE}`;

async function updated(text) {
  vi.mocked(parseYaml).mockClear();
  const report = await update(scratch({ 'values.yaml': text }));
  return { ...report, text: report.read('values.yaml'), readings: vi.mocked(parseYaml).mock.calls.length };
}

test('a document is read no more often for 200 markers than for 5', async () => {
  const values = (count, tag) =>
    Array.from({ length: count }, (_, index) => `app${index}:\n  image: ${IMAGE}:${tag} ${MARK}\n`).join('');
  const [few, many] = [await updated(values(5, '1.0')), await updated(values(200, '1.0'))];
  expect([many.text, many.findings]).toEqual([values(200, '1.10'), []]);
  expect(many.changes.map(({ location }) => location.line)).toEqual(Array.from({ length: 200 }, (_, at) => 2 * at + 2));
  expect(few.readings).toBeGreaterThan(0);
  expect(many.readings).toBe(few.readings);
});

test.each(['\n', '\r\n'])('each value keeps its style, among values that are shared (%j)', async (newline) => {
  const lines = (tag, plain) =>
    [
      `first: ${plain} ${MARK}`,
      `number: ${plain} ${MARK}`,
      `single: '${tag}' ${MARK}`,
      `anchored: &tag "${tag}" ${MARK}`,
      'alias: *tag',
      'list:',
      `- "${tag}" ${MARK}`,
      `- ${IMAGE}:${tag} ${MARK}`,
      'base: &base',
      `  tag: '${tag}' ${MARK}`,
      'merged: {<<: *base}',
      `flow: {tag: "${tag}", ${MARK}`,
      '  other: 1}',
      `typed: !!str ${plain} ${MARK}`,
      `last: ${plain} ${MARK}`,
      '---',
      `next: '${tag}' ${MARK}`,
      `again: '${tag}' ${MARK}`,
    ].join(newline);
  expect(await updated(lines('1.0', '1.0'))).toMatchObject({ text: lines('1.10', '"1.10"'), findings: [] });
});
