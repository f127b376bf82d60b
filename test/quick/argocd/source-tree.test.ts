import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SourceTree } from '../../../src/argocd/source-tree.js';
import { scratch } from '../../support/files.js';

function treeWithLinks(links) {
  const folder = scratch({
    'repo/app/values.yaml': 'a: 1\n',
    'repo/.git/config': 'token',
    'outside/secret.yaml': 'a: 2\n',
  });
  for (const [name, target] of Object.entries(links))
    symlinkSync(target.replace('FOLDER', folder), join(folder, 'repo', name));
  return new SourceTree(join(folder, 'repo'), { label: '' });
}

test.each(['../../outside/secret.yaml', '/../outside/secret.yaml', '../.git/config', '/.GIT/config', 'a\0b'])(
  'refuses the path %j',
  (path) => {
    expect(() => treeWithLinks({}).resolve('app', path)).toThrow(/leaves the repository/);
  },
);

test('a leading slash counts from the root of the repository', () => {
  expect(treeWithLinks({}).resolve('other', '/app/values.yaml')).toBe('app/values.yaml');
});

test.each([
  ['a relative link', { link: '../outside/secret.yaml' }, 'link'],
  ['an absolute link', { link: 'FOLDER/outside/secret.yaml' }, 'link'],
  ['a linked folder', { link: '../outside' }, 'link/secret.yaml'],
  ['a chain of links', { first: 'second', second: '../outside' }, 'first/secret.yaml'],
  ['a link to nothing, through which a write would leave', { link: '../outside/new.yaml' }, 'link'],
  ['a link into .git', { link: '.git/config' }, 'link'],
])('does not follow %s', (_, links, path) => {
  expect(() => treeWithLinks(links).read(path)).toThrow(/leaves the repository/);
});

test('follows links that stay inside, and reports a loop', () => {
  const tree = treeWithLinks({ link: 'app', one: 'two', two: 'one' });
  expect(tree.real('link/values.yaml')).toBe('app/values.yaml');
  expect(() => tree.read('one')).toThrow(/form a loop/);
  expect([...tree.walk('.')]).toEqual(['app', 'app/values.yaml', 'link', 'one', 'two']);
});

test('overlays edits without writing them, and parses an unchanged file once', () => {
  const tree = treeWithLinks({});
  const edited = tree.withEdits(new Map([['new/file.yaml', 'b: 2\n']]));
  expect(edited.documents('new/file.yaml')[0].value).toEqual({ b: 2 });
  expect([edited.kind('new'), edited.list('.'), tree.kind('new')]).toEqual(['folder', ['app', 'new'], undefined]);
  expect(existsSync(join(tree.root, 'new'))).toBe(false);
  expect(edited.documents('app/values.yaml')).toBe(tree.documents('app/values.yaml'));
});
