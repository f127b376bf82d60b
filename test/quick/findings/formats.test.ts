import { expect, test } from 'vitest';
import { exitStatus } from '../../../src/findings/exit-status.js';
import { escapeMarkdown, reportMarkdown } from '../../../src/findings/markdown.js';
import { paintFor, unpainted } from '../../../src/findings/paint.js';
import { reportSarif } from '../../../src/findings/sarif.js';
import { reportText } from '../../../src/findings/text.js';

const at = (container, line) => ({
  subject: { kind: 'Deployment', name: 'cache', container },
  location: { file: 'my app.yaml', line },
});
const denied = { code: 'policy-denied', severity: 'error', message: 'It is refused.', fix: 'Add:\n- a.example/*' };
const moved = { code: 'registry-moved', severity: 'warning', message: 'It moved.', ...at('redis', 9) };
const report = {
  version: 1,
  changes: [
    { kind: 'moved', from: 'a.example/redis:7', to: 'b.example/redis:7', sameContent: true, ...at('redis', 9) },
  ],
  findings: [moved, { ...denied, ...at('redis', 9) }, { ...denied, ...at('sentinel', 12) }],
};

test.each([
  [[], false, 0],
  [['info', 'warning'], false, 0],
  [['info'], true, 0],
  [['warning'], true, 1],
  [['warning', 'unknown'], false, 3],
  [['unknown', 'error'], false, 1],
])('findings %j (strict: %s) give exit status %i', (severities, strict, status) => {
  expect(
    exitStatus(
      severities.map((severity) => ({ severity })),
      { strict },
    ),
  ).toBe(status);
});

test('text says once what repeats, the worst first', () => {
  expect(reportText(report, unpainted)).toBe(`moved   a.example/redis:7 → b.example/redis:7 (same content)
    Deployment cache (redis)  my app.yaml:9

error policy-denied
  It is refused.
    Deployment cache (redis, sentinel)  my app.yaml:9,12
  fix: Add:
    - a.example/*

warning registry-moved
  It moved.
    Deployment cache (redis)  my app.yaml:9

1 error, 1 warning; 1 change.`);
});

test("colour is for a terminal, and a user's text cannot add any", () => {
  expect(paintFor({ isTTY: true }, {})('red', 'a\x1b[2J')).toBe('\x1b[31ma\\u001b[2J\x1b[0m');
  expect([paintFor({}, {}), paintFor({ isTTY: true }, { NO_COLOR: '1' })]).toEqual([unpainted, unpainted]);
});

test('Markdown has the moves as breaking changes, and fixes as code', () => {
  const markdown = reportMarkdown(report);
  expect(markdown).toContain('### Breaking changes\n\n**warning** `registry-moved`: It moved.');
  expect(markdown).toContain('Fix: Add:\n\n```\n- a.example/*\n```');
  expect(markdown).toContain(
    '| moved | `a.example/redis:7` | `b.example/redis:7` | `Deployment cache (redis)` at `my app.yaml:9` |',
  );
});

test("a user's text makes no markup, link or mention", () => {
  expect(escapeMarkdown('ask @team, (see #1) <img>\n# [a](b) x`y')).toBe(
    'ask `@team`, (see `#1`) `<img>` `#` `[a](b`) `` x`y ``',
  );
});

test('SARIF has a rule for each code, and a place for each result', () => {
  const [{ tool, results }] = reportSarif(report).runs;
  expect(tool.driver.rules.map(({ id }) => id)).toEqual(['registry-moved', 'policy-denied']);
  expect(results[2]).toMatchObject({
    ruleIndex: 1,
    level: 'error',
    locations: [{ physicalLocation: { artifactLocation: { uri: 'my%20app.yaml' }, region: { startLine: 12 } } }],
  });
});

test('in SARIF, what has no place is a notification', () => {
  const [{ results, invocations }] = reportSarif({ ...report, findings: [denied, moved] }).runs;
  expect(results.map(({ ruleId }) => ruleId)).toEqual(['registry-moved']);
  expect(invocations[0].toolExecutionNotifications).toMatchObject([
    { descriptor: { id: 'policy-denied' }, level: 'error' },
  ]);
});

test('Markdown fits in a comment, and says what it leaves out', () => {
  const many = (item, key) => Array.from({ length: 2000 }, (_, index) => ({ ...item, [key]: `number${index}` }));
  const findings = [...many(denied, 'message'), ...many(moved, 'message')];
  const text = reportMarkdown({ version: 1, changes: many(report.changes[0], 'to'), findings });
  expect(text.length).toBeLessThan(65_536);
  expect(text.match(/^And \d+ more/gm)).toHaveLength(3);
});
