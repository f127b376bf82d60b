// `lockstep update --push` in a user's checkout, stopped at its worst moments by git's own hooks and filters.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startLockstep } from '../../support/cli.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch, writeFiles } from '../../support/files.js';
import { commitFiles, git, newRemote } from '../../support/git.js';
import { until } from '../../support/wait.js';

const registry = await fakeRegistry();
for (const tag of ['1.0.0', '1.1.0']) registry.push(`team/api:${tag}`);
const marked = (tag) => `image: ${registry.host}/team/api:${tag} # lockstep: semver ~1\n`;

function project() {
  const remote = newRemote({ 'a.yaml': marked('1.0.0'), 'b.yaml': marked('1.0.0'), notes: 'old' });
  const cwd = remote.clone();
  writeFiles(cwd, { notes: 'unsaved work' });
  const start = () => startLockstep(['update', '--push'], { cwd });
  return {
    remote,
    cwd,
    update: () => start().ended,
    /** Kills a run while git waits in a hook, which then refuses. */
    async killIn(hook, condition = 'true') {
      const [file, signs] = [join(cwd, '.git/hooks', hook), scratch()];
      const script = `${condition} || exit 0; echo $PPID >${signs}/git; until test -e ${signs}/go; do sleep 0.05; done`;
      writeFiles(cwd, { '.git/hooks/none': '' });
      writeFileSync(file, `#!/bin/sh\n${script}; exit 1\n`, { mode: 0o755 });
      const { child, ended } = start();
      await until('git waits', () => readFileSync(join(signs, 'git'), 'utf8'));
      child.kill('SIGKILL');
      await ended;
      rmSync(file);
      writeFiles(signs, { go: '' });
      const files = () => readdirSync(join(cwd, '.git'), { recursive: true });
      await until('git has let go', () => !files().some((name) => name.endsWith('.lock')));
    },
    async expectRecovery() {
      expect(await start().ended).toMatchObject({ status: 0 });
      expect([remote.read('a.yaml'), remote.read('b.yaml')]).toEqual([marked('1.1.0'), marked('1.1.0')]);
      expect(git(cwd, 'status', '--porcelain', '--branch')).toBe('## main...origin/main\n M notes');
      expect(readFileSync(join(cwd, 'notes'), 'utf8')).toBe('unsaved work');
    },
  };
}
const WHEN_BRANCH_MOVES = ['reference-transaction', 'test $1 = prepared && grep -q " refs/heads/main"'];

test('a commit that a killed run did not push is planned again', async () => {
  const { remote, cwd, killIn, expectRecovery } = project();
  await killIn('pre-push');
  expect(git(cwd, 'rev-list', '--count', 'origin/main..')).toBe('1');
  remote.commit({ theirs: '' }, { message: 'Theirs' });
  await expectRecovery();
  expect(remote.subjects().slice(1)).toEqual(['Theirs', 'Start']);
});

test("a user's commit on top of it is neither pushed nor lost", async () => {
  const { remote, cwd, killIn, update } = project();
  await killIn('pre-push');
  const mine = commitFiles(cwd, { mine: '' });
  expect(await update()).toMatchObject({ status: 1, stdout: expect.stringContaining('push') });
  expect([git(cwd, 'rev-parse', 'HEAD'), remote.subjects()]).toEqual([mine, ['Start']]);
});

test('files that a killed run changed before the branch moved are put back', async () => {
  const { cwd, killIn, expectRecovery } = project();
  await killIn(...WHEN_BRANCH_MOVES);
  expect(git(cwd, 'status', '--porcelain')).toBe('M  a.yaml\nM  b.yaml\n M notes');
  await expectRecovery();
});

test('one that the user has edited since is left to them', async () => {
  const { remote, cwd, killIn, update } = project();
  await killIn(...WHEN_BRANCH_MOVES);
  const edited = `${marked('1.1.0')}mine: true\n`;
  writeFiles(cwd, { 'b.yaml': edited });
  expect(await update()).toMatchObject({ status: 1, stdout: expect.stringContaining('b.yaml') });
  expect([readFileSync(join(cwd, 'b.yaml'), 'utf8'), remote.read('b.yaml')]).toEqual([edited, marked('1.0.0')]);
});

test.each([
  ['staged and edited again', { 'b.yaml': 'staged: 1\n' }, { 'b.yaml': 'edited: 1\n' }, 'MM b.yaml'],
  ['cut short', {}, { 'b.yaml': 'image: ' }, ' M b.yaml'],
  ['deleted', {}, { 'b.yaml': null }, ' D b.yaml'],
])('a file that the user has reset, and then %s, is left so', async (_, staged, edited, status) => {
  const { cwd, killIn, update } = project();
  await killIn(...WHEN_BRANCH_MOVES);
  git(cwd, 'reset', '--hard');
  writeFiles(cwd, staged);
  git(cwd, 'add', '.');
  if (edited['b.yaml']) writeFiles(cwd, edited);
  else rmSync(join(cwd, 'b.yaml'));
  await update();
  expect(git(cwd, 'status', '--porcelain')).toBe(status);
});

test.each([
  ['a sparse checkout', ['sparse-checkout', 'set', 'kept'], { 'other/f': 'new', 'other/g': null }],
  ['a file that became a folder', ['status'], { 'other/f': null, 'other/f/x': '' }],
])("a run that is killed as it takes in someone's push recovers: %s", async (_, prepare, pushed) => {
  const { remote, cwd, killIn, expectRecovery } = project();
  remote.commit({ 'other/f': 'old', 'other/g': '' });
  git(cwd, 'pull', '--ff-only');
  git(cwd, ...prepare);
  remote.commit(pushed);
  await killIn(...WHEN_BRANCH_MOVES);
  await expectRecovery();
});

test("a pushed commit that the user merges into another branch is the user's there", async () => {
  const { remote, cwd, update } = project();
  git(cwd, 'push', 'origin', 'main:release');
  expect((await update()).status).toBe(0);
  git(cwd, 'checkout', '-b', 'release');
  git(cwd, 'branch', '--set-upstream-to=origin/release');
  expect((await update()).status).toBe(1);
  expect([git(cwd, 'rev-parse', 'HEAD'), remote.subjects('release')]).toEqual([remote.head(), ['Start']]);
});

test('if git cannot write the second file, as on a full disk, both are put back', async () => {
  const { cwd, update, expectRecovery } = project();
  writeFiles(cwd, { '.git/info/attributes': 'b.yaml filter=full\n' });
  for (const [key, value] of Object.entries({ clean: 'cat', smudge: 'false', required: 'true' }))
    git(cwd, 'config', `filter.full.${key}`, value);
  expect(await update()).toMatchObject({ status: 1, stdout: expect.stringContaining('write-failed') });
  expect(git(cwd, 'status', '--porcelain', '--branch')).toBe('## main...origin/main\n M notes');
  rmSync(join(cwd, '.git/info/attributes'));
  await expectRecovery();
});
