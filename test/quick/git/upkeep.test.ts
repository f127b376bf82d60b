// The cache folder must not grow without end, whatever earlier runs left in it.
import { existsSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Clones, removeUnusedClones } from '../../../src/git/clones.js';
import { removeUnusedSlots, takeSlot } from '../../../src/git/slot.js';
import { lockstep } from '../../support/cli.js';
import { scratch, writeFiles } from '../../support/files.js';
import { git, newRemote } from '../../support/git.js';
import { deployment } from '../../support/objects.js';
import { managed } from '../../support/update.js';

function newClones(cache) {
  const clones = new Clones({ cache, allowLocal: true });
  onTestFinished(() => clones.close());
  return clones;
}

/** Opens and closes a clone, and gives its folder. */
async function use(cache, remote) {
  const clones = newClones(cache);
  const { root } = await clones.open(remote.url);
  await clones.close();
  return dirname(root);
}

function age(slot, days) {
  const time = new Date(Date.now() - days * 86_400_000);
  utimesSync(join(slot, 'locks'), time, time);
}

test('a clone is removed after eight days without use, unless a run holds it', async () => {
  const cache = scratch();
  const [old, recent, reused, held] = ['1', '2', '3', '4'].map((a) => newRemote({ a }));
  const folders = await Promise.all([old, recent, reused].map((remote) => use(cache, remote)));
  folders.push(dirname((await newClones(cache).open(held.url)).root));
  [9, 7, 9, 9].forEach((days, index) => age(dirname(folders[index]), days));
  await use(cache, reused);

  await removeUnusedClones(cache);
  expect(folders.map((folder) => existsSync(join(folder, 'tree/a')))).toEqual([false, true, true, true]);
  expect(readdirSync(join(cache, 'git-v1'))).toHaveLength(3);
  expect(readFileSync(join(await use(cache, old), 'tree/a'), 'utf8')).toBe('1');
});

test('a command that uses one clone removes the unused others', async () => {
  const cache = scratch();
  const unused = await use(cache, newRemote());
  age(dirname(unused), 9);
  const { url } = newRemote({ 'shop/web.yaml': deployment('web', 'registry.example/web:1.0.0') });
  const cwd = scratch({ 'shop.yaml': managed('shop', {}, {}, { url }) });
  const { status } = await lockstep(['explain', 'shop', `--cache-dir=${cache}`], { cwd });
  expect([status, existsSync(unused)]).toEqual([0, false]);
});

test('a run that comes while a slot is being removed gets another, and keeps it', async () => {
  const parent = join(scratch(), 'slots');
  const first = takeSlot(parent);
  writeFiles(first.folder, { 'clone/file': '' });
  first.release();
  age(first.folder, 2);
  const removing = removeUnusedSlots(parent, 86_400_000);
  const second = takeSlot(parent);
  onTestFinished(second.release);
  writeFiles(second.folder, { 'clone/file': 'mine' });
  await removing;
  expect([readdirSync(parent), readFileSync(join(second.folder, 'clone/file'), 'utf8')]).toEqual([['1'], 'mine']);
});

test('loose objects are packed, and unfinished downloads are removed', async () => {
  const [cache, remote] = [scratch(), newRemote({ a: '1' })];
  const clones = newClones(cache);
  const workspace = await clones.open(remote.url);
  const edits = Array.from({ length: 300 }, (_, index) => ({ path: `f${index}`, content: Buffer.from(`${index}`) }));
  await workspace.commit(edits, { message: 'Many' });
  await workspace.push();
  await clones.close();
  const gitDir = join(workspace.root, '../git');
  writeFiles(gitDir, { 'objects/pack/tmp_pack_abc': 'half' });

  const folder = await use(cache, remote);
  expect(git(gitDir, 'count-objects', '-v')).toMatch(/^count: 0\n[^]*in-pack: 304\n[^]*\ngarbage: 0\n/);
  expect(readFileSync(join(folder, 'tree/f299'), 'utf8')).toBe('299');
});

test('a clone whose making a full disk cut short is made again', async () => {
  const [cache, remote] = [scratch(), newRemote({ a: '1\n', '.gitattributes': 'a text eol=crlf\n' })];
  writeFiles(await use(cache, remote), { 'git/info/attributes': '', 'tree/a': '' });
  expect(readFileSync(join(await use(cache, remote), 'tree/a'), 'utf8')).toBe('1\n');
});
