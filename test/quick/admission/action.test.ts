import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { ROOT, start } from '../../support/cli.js';
import { scratch } from '../../support/files.js';
import { imagePattern, kyvernoPolicy } from '../../support/gate.js';
import { deployment } from '../../support/objects.js';

const action = load(readFileSync(join(ROOT, 'action.yml'), 'utf8'));
const step = action.runs.steps.find(({ id }) => id === 'check');

/** Runs the step as GitHub's runner does. */
async function run(files, inputs) {
  const [cwd, temp] = [scratch(files), scratch({ summary: '', output: '', 'step.sh': step.run })];
  const given = { offline: 'true', ...inputs };
  const fill = (text) =>
    text.replace(/\$\{\{ inputs\.(\S+) \}\}/, (_, name) => given[name] ?? action.inputs[name].default ?? '');
  const env = {
    ...Object.fromEntries(Object.entries(step.env).map(([name, text]) => [name, fill(text)])),
    PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
    GITHUB_ACTION_PATH: ROOT,
    GITHUB_STEP_SUMMARY: join(temp, 'summary'),
    GITHUB_OUTPUT: join(temp, 'output'),
    RUNNER_TEMP: temp,
  };
  const result = await start('bash', ['--noprofile', '--norc', '-eo', 'pipefail', join(temp, 'step.sh')], { cwd, env })
    .ended;
  const [summary, output] = ['summary', 'output'].map((name) => readFileSync(join(temp, name), 'utf8'));
  return { ...result, cwd, summary, output };
}

const FILES = {
  'my app/shop.yaml': deployment('shop', 'moved.example/shop:1'),
  'old/shop.yaml': deployment('shop', 'approved.example/shop:1'),
  'policy.yaml': kyvernoPolicy(imagePattern('approved.example/*')),
};

test('no script holds an expression', () => {
  for (const { run: script } of action.runs.steps) expect(script).not.toContain('${{');
});

test('the report goes to the summary, and the exit status is kept', async () => {
  const { status, summary, output } = await run(FILES, { paths: ' my app \r\n\n', base: 'old', policy: 'policy.yaml' });
  expect(status).toBe(1);
  expect(summary).toContain('policy-denied');
  const [, report] = /^status=1\nreport=(.+)\n$/.exec(output);
  expect(readFileSync(report, 'utf8')).toBe(summary);
});

test('a warning fails only with strict', async () => {
  expect((await run(FILES, { paths: 'my app', args: '--base\nold' })).status).toBe(0);
  expect((await run(FILES, { paths: 'my app', base: 'old', strict: 'true' })).status).toBe(1);
  expect(await run(FILES, { strict: 'yes' })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('true or false'),
  });
});

test('an input stays text, and an unreadable one is reported', async () => {
  const { status, summary, cwd, stdout } = await run(FILES, { paths: '-x $(touch made) "*"' });
  expect(status).toBe(2);
  expect(summary).toContain('-x $(touch made) "*"');
  expect(existsSync(join(cwd, 'made'))).toBe(false);
  expect(stdout).toMatch(/^::stop-commands::(\S+)\n[^]+\n::\1::\n$/);
});
