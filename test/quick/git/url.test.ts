import { expect, test } from 'vitest';
import { checkRefName } from '../../../src/git/names.js';
import { normalizeRepositoryUrl, parseRepositoryUrl, redactUrls, sameRepository } from '../../../src/git/url.js';
import { InputError } from '../../../src/system/errors.js';

test.each([
  [' HTTPS://Git.Example/Team/Config.git ', 'https://git.example/team/config'],
  ['https://user:secret@git.example:8443/config/', 'https://git.example:8443/config'],
  ['git@git.example:team/config.git', 'git@git.example/team/config'],
  ['ssh://git@git.example/team/config', 'git@git.example/team/config'],
  ['ssh://git@git.example:2222/config.git', 'git@git.example:2222/config'],
  ['https://other.example#@git.example/config', 'https://other.example#@git.example/config'],
])('%j is compared as %s', (url, expected) => {
  expect(normalizeRepositoryUrl(url)).toBe(expected);
});

test('one repository may be reached by SSH and by HTTPS, but not on another port or path', () => {
  expect(sameRepository('git@git.example:team/config.git', 'https://git.example/team/config')).toBe(true);
  expect(sameRepository('https://git.example:8443/config', 'https://git.example/config')).toBe(false);
  expect(sameRepository('https://git.example/config2', 'https://git.example/config')).toBe(false);
});

test('a URL gives its parts, and its text holds no credentials', () => {
  expect(parseRepositoryUrl('https://robot:p%40ss@git.example:8443/team/config.git')).toEqual({
    protocol: 'https',
    text: 'https://git.example:8443/team/config.git',
    hostname: 'git.example',
    host: 'git.example:8443',
    path: 'team/config',
    login: { username: 'robot', password: 'p@ss' },
  });
  expect(parseRepositoryUrl('git@git.example:team/config.git')).toMatchObject({ protocol: 'ssh', path: 'team/config' });
  expect(redactUrls('at https://token@a/b and ssh://git:pw@c/d')).toBe('at https://a/b and ssh://git@c/d');
});

test.each([
  '',
  '--upload-pack=true',
  'ext::true',
  'ext::sh -c true',
  'ssh://-oProxyCommand=true/config',
  '-oProxyCommand=true@git.example:config',
  'git@git.example:-config',
  'ftp://git.example/config',
  'file:///srv/config.git',
  '/srv/config.git',
  '../config',
  'https:///config',
  'https://git.example/team/%2e%2E/other',
  'https://git.example/a\nhost=other.example',
  'https://other.example\\@git.example/config',
  'https://robot:secret/word@git.example/config',
  'https://robot:secret@word@git.example/config',
])('the URL %j is refused', (url) => {
  expect(() => parseRepositoryUrl(url)).toThrow(InputError);
  expect(() => parseRepositoryUrl(url)).not.toThrow('secret');
});

test.each(['', '-f', '+main', 'a:b', 'a b', 'a..b', 'a.lock', 'a/', 'a/.b', 'a@{1}', 'a*', 'x'.repeat(256)])(
  'the branch %j is refused',
  (name) => expect(() => checkRefName(name)).toThrow('cannot be a branch or tag'),
);
