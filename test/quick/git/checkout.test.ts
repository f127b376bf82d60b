import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findCheckout } from '../../../src/git/checkout.js';
import { scratch, writeFiles } from '../../support/files.js';
import { commitFiles, git, newCheckout, newRemote } from '../../support/git.js';

vi.stubEnv('GIT_CONFIG_GLOBAL', devNull);
vi.stubEnv('GIT_CONFIG_NOSYSTEM', '1');

const read = (folder, file) => readFileSync(join(folder, file), 'utf8');
const open = async (folder) => (await findCheckout(folder)).workspace();
const change = (workspace, files, options) =>
  workspace.commit(
    Object.entries(files).map(([path, text]) => ({ path, content: Buffer.from(text) })),
    { message: 'Update', ...options },
  );

test('a checkout is found from a folder in it, with its remotes less their credentials', async () => {
  const root = newCheckout({ 'apps/a': '1' });
  git(root, 'remote', 'add', 'origin', 'https://robot:secret@git.example/config.git');
  git(root, 'remote', 'add', 'short', 'work:config');
  git(root, 'config', 'url.git@git.example:.insteadOf', 'work:');
  const checkout = await findCheckout(join(root, 'apps'));
  expect(checkout).toMatchObject({ root, branch: 'main' });
  expect(checkout.remotes.map(({ url }) => url)).toEqual([
    'https://git.example/config.git',
    'work:config',
    'git@git.example:config',
  ]);
  expect(await findCheckout(scratch())).toBeUndefined();
  await expect(findCheckout(join(root, 'none'))).rejects.toThrow('no such file or folder');
});

test("the user's staged and unstaged work stays out of a commit, and survives a rejected push", async () => {
  const remote = newRemote({ a: '1', staged: '1', unstaged: '1' });
  const root = remote.clone();
  writeFiles(root, { staged: '2', unstaged: '2', untracked: '2' });
  git(root, 'add', 'staged');
  const status = git(root, 'status', '--porcelain');
  const workspace = await open(root);

  await change(workspace, { a: '2', 'new/-b*': '2' });
  expect(git(root, 'show', '--name-only', '--format=')).toBe('a\nnew/-b*');
  expect([read(root, 'a'), git(root, 'status', '--porcelain')]).toEqual(['2', status]);

  const theirs = remote.commit({ c: '1' }, { message: 'Theirs' });
  expect(await workspace.push()).toEqual({ kind: 'behind' });
  await workspace.refresh();
  expect([git(root, 'rev-parse', 'HEAD'), read(root, 'a'), existsSync(join(root, 'new'))]).toEqual([
    theirs,
    '1',
    false,
  ]);

  await change(workspace, { a: '2' });
  expect(await workspace.push()).toEqual({ kind: 'pushed' });
  expect(remote.subjects()).toEqual(['Update', 'Theirs', 'Start']);
  expect(git(root, 'status', '--porcelain', '--branch')).toBe(`## main...origin/main\n${status}`);
});

test.each([
  ['uncommitted changes in the file', { b: 'mine' }, {}, 'commit or stash the changes to b first'],
  ['an untracked file in the way', { c: 'mine' }, {}, 'changes to c first'],
  ['a locked index', { '.git/index.lock': '' }, {}, 'index.lock'],
  ['a locked branch', { '.git/refs/heads/main.lock': '' }, {}, 'main.lock'],
  ['a signing key that is not there', {}, { signing: { method: 'ssh', key: '/none/key' } }, 'commit-tree failed'],
  ['an empty message', {}, { message: ' \n' }, 'message is empty'],
])('with %s nothing changes', async (_name, files, options, message) => {
  const root = newCheckout({ a: '1', b: '1' });
  writeFiles(root, files);
  const state = () => [
    git(root, 'rev-parse', 'HEAD'),
    git(root, 'diff', 'HEAD'),
    git(root, 'diff', '--cached'),
    readdirSync(root),
  ];
  const before = state();
  await expect(change(await open(root), { a: '2', b: '2', c: '2' }, options)).rejects.toThrow(message);
  expect(state()).toEqual(before);
});

test("the user's unpushed commits are neither pushed nor lost", async () => {
  const remote = newRemote({ a: '1' });
  const root = remote.clone();
  const mine = commitFiles(root, { private: '1' });
  const workspace = await open(root);
  onTestFinished(() => workspace.close());
  await change(workspace, { a: '2' });
  expect(await workspace.push()).toEqual({ kind: 'behind' });
  await expect(workspace.refresh()).rejects.toThrow('main has commits that');
  await expect(workspace.pushBranch('updates')).rejects.toThrow('main has commits that');
  expect([git(root, 'rev-parse', 'HEAD'), remote.subjects(), remote.branches()]).toEqual([mine, ['Start'], ['main']]);
});

test('a push branch leaves the checkout as it is', async () => {
  const remote = newRemote({ a: '1' });
  const root = remote.clone();
  const workspace = await open(root);
  onTestFinished(() => workspace.close());
  const updates = await workspace.pushBranch('updates');
  await change(updates, { a: '2' });
  expect(await updates.push()).toEqual({ kind: 'pushed' });
  expect([remote.read('a', 'updates'), read(root, 'a'), git(root, 'status', '--porcelain')]).toEqual(['2', '1', '']);
});

test("a commit keeps a file's mode and line endings, and takes the configured author", async () => {
  const root = newCheckout({ '.gitattributes': 'a text eol=crlf\n', a: '1\r\n' });
  chmodSync(join(root, 'a'), 0o755);
  commitFiles(root, {});
  git(root, 'config', 'user.name', 'Configured');
  git(root, 'config', 'user.email', 'configured@example.test');
  await change(await open(root), { a: '2\r\n' }, { message: '--amend $(id)\n\n# kept' });
  expect(git(root, 'ls-files', '--eol', '--stage', 'a')).toMatch(/^100755 .*i\/lf +w\/crlf/);
  expect(git(root, 'log', '-1', '--format=%an: %B')).toBe('Configured: --amend $(id)\n\n# kept\n');
});

test('the files at a revision are exported whole, and the checkout is untouched', async () => {
  const root = newCheckout({ 'apps/a': '1', '.gitattributes': 'apps export-ignore\n' });
  commitFiles(root, { 'apps/a': '2' });
  writeFiles(root, { untracked: '' });
  const checkout = await findCheckout(root);
  const exported = await checkout.exportTree('HEAD~1');
  expect([read(exported.root, 'apps/a'), git(root, 'status', '--porcelain')]).toEqual(['1', '?? untracked']);
  await exported.remove();
  expect(existsSync(exported.root)).toBe(false);
  for (const revision of ['none', '--all']) await expect(checkout.exportTree(revision)).rejects.toThrow('no revision');
});
