import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Clones } from '../../../src/git/clones.js';
import { InputError, UnavailableError } from '../../../src/system/errors.js';
import { scratch, writeFiles } from '../../support/files.js';
import { commitFiles, git, newRemote, serveGit } from '../../support/git.js';

function newClones(options = {}) {
  const clones = new Clones({ cache: scratch(), allowLocal: true, ...options });
  onTestFinished(() => clones.close());
  return clones;
}
const read = (workspace, file) => readFileSync(join(workspace.root, file), 'utf8');
const change = (workspace, path, text, options) =>
  workspace.commit([{ path, content: Buffer.from(text) }], { message: `Set ${text}`, ...options });

test('many applications on one branch cost one fetch and one push, and an idle run no fetch', async () => {
  const remote = newRemote({ a: '1' });
  const server = await serveGit(remote);
  const cache = scratch();
  const clones = newClones({ cache });
  const opened = await Promise.all(['', 'HEAD', 'main', 'main'].map((revision) => clones.open(server.url, revision)));
  expect(new Set(opened).size).toBe(1);
  await change(opened[0], 'a', '2');
  await change(opened[0], 'new/b', '3');
  expect(await opened[0].push()).toEqual({ kind: 'pushed' });
  expect(remote.subjects()).toEqual(['Set 3', 'Set 2', 'Start']);
  await clones.close();

  const again = await newClones({ cache }).open(server.url, 'main');
  expect([again.root, read(again, 'new/b')]).toEqual([opened[0].root, '3']);
  expect(await change(again, 'a', '2')).toBeUndefined();
  expect(server).toMatchObject({ fetches: 1, pushes: 1 });
});

test('a tag or a commit can be read but not pushed to', async () => {
  const remote = newRemote({ a: '1' });
  const first = remote.head();
  git(remote.path, 'tag', '-a', '-m', 'Release', 'v1');
  remote.commit({ a: '2' });
  const clones = newClones();
  for (const revision of ['v1', first, first.slice(0, 8)]) {
    const workspace = await clones.open(remote.url, revision);
    expect([workspace.head, workspace.branch, read(workspace, 'a')]).toEqual([first, undefined, '1']);
    await expect(workspace.push()).rejects.toThrow('no branch to push to');
  }
  await expect(clones.open(remote.url, 'mian')).rejects.toThrow('has no branch or tag mian');
  await expect(clones.open(remote.url, 'abcdef012')).rejects.toThrow('has no commit abcdef012');
});

test.each(['before', 'during'])("someone's push %s ours is kept, and ours lands after a refresh", async (when) => {
  const remote = newRemote({ a: '1' });
  const server = await serveGit(remote);
  const workspace = await newClones().open(server.url);
  await change(workspace, 'a', '2');
  const race = () => void remote.commit({ b: 'theirs' }, { message: 'Theirs' });
  if (when === 'before') race();
  else server.onPush = (count) => count === 1 && race();
  expect(await workspace.push()).toEqual({ kind: 'behind' });
  await workspace.refresh();
  expect([read(workspace, 'a'), read(workspace, 'b')]).toEqual(['1', 'theirs']);
  await change(workspace, 'a', '2');
  expect(await workspace.push()).toEqual({ kind: 'pushed' });
  expect(remote.subjects()).toEqual(['Set 2', 'Theirs', 'Start']);
});

test('a commit that someone removed from the branch is not brought back', async () => {
  const remote = newRemote({ a: '1' });
  remote.commit({ leaked: 'x' });
  const workspace = await newClones().open(remote.url);
  git(remote.path, 'update-ref', 'refs/heads/main', 'main~');
  await change(workspace, 'a', '2');
  expect(await workspace.push()).toEqual({ kind: 'behind' });
  expect(remote.subjects()).toEqual(['Start']);
});

test('a push is refused, unknown or pushed by what the server did', async () => {
  const remote = newRemote({ a: '1' });
  const server = await serveGit(remote);
  const workspace = await newClones().open(server.url);
  await change(workspace, 'a', '2');
  const hook = join(remote.path, 'hooks/pre-receive');
  writeFiles(remote.path, { 'hooks/other': '' });
  writeFileSync(hook, '#!/bin/sh\necho main is protected; exit 1\n', { mode: 0o755 });
  expect(await workspace.push()).toEqual({ kind: 'refused', reason: expect.stringContaining('main is protected') });
  rmSync(hook);
  for (const [fault, kind] of Object.entries({ forbid: 'refused', drop: 'unknown', 'lose-reply': 'pushed' })) {
    expect(remote.read('a')).toBe('1');
    server.onPush = () => fault;
    expect((await workspace.push()).kind, fault).toBe(kind);
  }
  expect(remote.read('a')).toBe('2');
});

test('a push that landed counts as pushed when only its first reply was lost', async () => {
  const remote = newRemote({ a: '1' });
  const server = await serveGit(remote);
  const workspace = await newClones().open(server.url);
  await change(workspace, 'a', '2');
  server.onPush = (count) => count === 1 && 'lose-reply';
  expect([await workspace.push(), remote.read('a')]).toEqual([{ kind: 'pushed' }, '2']);
});

test("successive updates to a push branch both land, and others' commits there survive", async () => {
  const remote = newRemote({ a: '1' });
  const cache = scratch();
  const update = async (text) => {
    const clones = newClones({ cache });
    const updates = await (await clones.open(remote.url, 'main')).pushBranch('updates');
    await change(updates, 'a', text);
    expect(await updates.push()).toEqual({ kind: 'pushed' });
    expect(await updates.isAhead()).toBe(true);
    await clones.close();
    expect(existsSync(updates.root)).toBe(false);
  };
  await update('2');
  remote.commit({ b: 'review' }, { branch: 'updates', message: 'Theirs' });
  await update('3');
  expect(remote.subjects('updates')).toEqual(['Set 3', 'Theirs', 'Set 2', 'Start']);
  expect(remote.subjects()).toEqual(['Start']);

  git(remote.path, 'update-ref', 'refs/heads/main', 'updates');
  remote.commit({ c: 'later' }, { message: 'After the merge' });
  await update('4');
  expect(remote.subjects('updates').slice(0, 3)).toEqual(['Set 4', 'After the merge', 'Set 3']);
});

test('a push branch that was squashed into its base starts from the base again', async () => {
  const remote = newRemote({ a: '1' });
  const old = remote.commit({ a: '2' }, { branch: 'updates' });
  remote.commit({ a: '2', b: 'later' }, { message: 'Squashed' });
  const updates = await (await newClones().open(remote.url)).pushBranch('updates');
  expect([await updates.isAhead(), read(updates, 'b')]).toEqual([false, 'later']);
  await change(updates, 'a', '3');
  expect(await updates.push()).toEqual({ kind: 'pushed' });
  expect(git(remote.path, 'diff', '--name-only', 'main...updates')).toBe('a');
  expect([remote.head('updates~2'), remote.head('updates~^2')]).toEqual([remote.head(), old]);
});

test.each([
  ['lock files', (folder) => writeFiles(folder, { 'index.lock': '', 'git/refs/remotes/origin/main.lock': '' })],
  ['stray and half-written files', (folder) => writeFiles(folder, { 'tree/stray': '', 'tree/same': '' })],
  ['lost objects', (folder) => rmSync(join(folder, 'git/objects'), { recursive: true })],
  ['a damaged index', (folder) => writeFiles(folder, { index: 'rubbish' })],
])('a clone recovers from %s', async (_name, damage) => {
  const remote = newRemote({ a: '1', same: 'same' });
  const cache = scratch();
  const clones = newClones({ cache });
  const { root } = await clones.open(remote.url);
  await clones.close();
  damage(dirname(root));
  remote.commit({ a: '2' });
  const workspace = await newClones({ cache }).open(remote.url);
  expect([readdirSync(root), read(workspace, 'a'), read(workspace, 'same')]).toEqual([['a', 'same'], '2', 'same']);
});

test("two runs never share a folder, and a dead process's folder is taken over", async () => {
  const remote = newRemote({ a: '1' });
  const cache = scratch();
  const open = async () => (await newClones({ cache }).open(remote.url)).root;
  const first = await open();
  const lock = join(first, '../../locks/1');
  const holder = (pid) => writeFileSync(lock, readFileSync(lock, 'utf8').replace(/^\d+/, pid));
  const second = await open();
  holder(process.ppid);
  expect(new Set([first, second, await open()]).size).toBe(3);
  holder(spawnSync('git', ['--version']).pid);
  expect(await open()).toBe(first);
});

test("links that leave the repository are dropped, and its attributes change no file's bytes", async () => {
  const outside = scratch({ secret: 'outside' });
  const remote = newRemote({ 'real/a': '$Id$\n' });
  const theirs = remote.clone();
  const links = { inside: 'real/a', out: join(outside, 'secret'), folder: outside, up: '../git', dangling: '../none' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(theirs, name));
  commitFiles(theirs, { '.gitattributes': 'real/* text eol=crlf ident filter=any\n' });
  git(theirs, 'push', '--quiet');

  const workspace = await newClones().open(remote.url);
  expect(readdirSync(workspace.root)).toEqual(['.gitattributes', 'inside', 'real']);
  expect(read(workspace, 'inside')).toBe('$Id$\n');
  for (const path of ['../index', '.git/config', join(outside, 'secret'), 'folder/secret']) {
    await expect(change(workspace, path, 'x'), path).rejects.toThrow(InputError);
  }
  await change(workspace, 'inside', 'through\r\n');
  await workspace.push();
  expect([remote.read('real/a'), remote.read('inside')]).toEqual(['through\r\n', 'real/a']);
  expect(readFileSync(join(outside, 'secret'), 'utf8')).toBe('outside');
});

test("history gives each file's versions with authors and trailers", async () => {
  const remote = newRemote({ a: '1', 'b c': 'x' });
  const workspace = await newClones().open(remote.url);
  const author = { name: 'Updater', email: 'updater@example.test' };
  const trailers = [{ key: 'Lockstep-Update', value: 'app:2' }];
  await change(workspace, 'a', '2', { message: 'Set 2\n\nRefs: 7', author, trailers, signOff: true });
  await workspace.push();
  remote.commit({ a: '1', 'b c': null }, { message: 'Roll back' });
  await workspace.refresh();

  const history = await workspace.history(['a', 'b c', 'none'], 2);
  const summary = (path) => history.get(path).map(({ author, content }) => `${author.name} ${content}`);
  expect(summary('a')).toEqual(['Operator 1', 'Updater 2']);
  expect(summary('b c')).toEqual(['Operator undefined', 'Operator x']);
  expect(summary('none')).toEqual([]);
  expect(history.get('a')[1].trailers).toEqual([
    { key: 'Refs', value: '7' },
    ...trailers,
    { key: 'Signed-off-by', value: 'Updater <updater@example.test>' },
  ]);
  expect(await workspace.isShallow()).toBe(false);
});

test('a server that is down is unavailable, and a local URL needs permission', async () => {
  const remote = newRemote();
  const server = await serveGit(remote);
  server.server.removeAllListeners('request').on('request', (_request, response) => response.writeHead(503).end());
  await expect(newClones().open(server.url)).rejects.toThrow(UnavailableError);
  await expect(newClones({ allowLocal: false }).open(remote.url)).rejects.toThrow('--allow-local-repositories');
});
