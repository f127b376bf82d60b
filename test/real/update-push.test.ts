import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fakeRegistry } from '../support/fake-registry.js';
import { git } from '../support/git.js';
import { following, project, push } from '../support/update-git.js';
import { kustomized, like, managed, update } from '../support/update.js';

const registry = await fakeRegistry();
const R = registry.host;
for (const tag of ['app:1.0.0', 'app:1.1.0', 'app:2.0.0']) registry.push(tag);
const marked = (tag, name = 'app', range = '~1') => `image: ${R}/${name}:${tag} # lockstep: ${range}\n`;
const application = (name, url, settings, image = `${R}/app`) => following(image, name, url, settings);

test('a hundred Applications take one fetch, one commit and one push, and a second run none', async () => {
  const names = Array.from({ length: 100 }, (_, index) => `web-${index}`);
  const { remote, served, folder } = await project((url) =>
    Object.assign({}, ...names.map((name) => application(name, url))),
  );
  remote.commit({ other: 'x' }, { message: 'Other' });
  const report = await push(folder);
  expect(report.changes.map(({ status }) => status)).toEqual(names.map(() => 'pushed'));
  expect(report.writes).toMatchObject([{ commit: remote.head(), repository: served.url, branch: 'main' }]);
  expect(remote.subjects().slice(0, 2)).toEqual([
    'build: automatic update of web-0, web-1, web-10 and 97 more',
    'Other',
  ]);
  expect(await push(folder)).toMatchObject({ changes: [], findings: [], writes: [] });
  expect(served).toMatchObject({ fetches: 1, pushes: 1 });
});

describe('a push that loses a race', () => {
  test("is planned again, so the other's edit of the same file survives", async () => {
    const { remote, served, folder } = await project({ 'v.yaml': marked('1.0.0') });
    served.onPush = (count) =>
      void (count === 1 && remote.commit({ 'v.yaml': `a: 1\n---\n${marked('1.0.0', 'app', '>=1')}` }));
    expect((await push(folder)).to).toEqual([`${R}/app:2.0.0`]);
    expect(remote.read('v.yaml')).toBe(`a: 1\n---\n${marked('2.0.0', 'app', '>=1')}`);
  });

  test('reports no change if the other has removed the rule', async () => {
    const { remote, served, folder } = await project((url) => application('web', url));
    served.onPush = () => void remote.commit({ 'apps/web.yaml': null }, { message: 'Retire' });
    expect(await push(folder)).toMatchObject({ changes: [], findings: [] });
    expect(remote.subjects()[0]).toBe('Retire');
  });

  test('gives up after five attempts', async () => {
    const { remote, served, folder } = await project({ 'v.yaml': marked('1.0.0') });
    served.onPush = (count) => void remote.commit({ other: `${count}` });
    expect(await push(folder)).toMatchObject({
      changes: [],
      findings: [{ code: 'write-failed', message: like(/each of 5 attempts/) }],
    });
  });
});

test.each([
  ['forbid', 'error'],
  ['drop', 'unknown'],
])('a push that meets "%s" is no change, and leaves no commit or edit behind', async (fault, severity) => {
  const { remote, served, folder } = await project({ 'v.yaml': marked('1.0.0') });
  served.onPush = () => fault;
  expect(await push(folder)).toMatchObject({ changes: [], writes: [], findings: [{ code: 'write-failed', severity }] });
  expect(git(folder, 'rev-parse', 'HEAD')).toBe(remote.head());
  expect(readFileSync(join(folder, 'v.yaml'), 'utf8')).toBe(marked('1.0.0'));
});

test('a checkout that is current does not pass while its remote cannot be read', async () => {
  const { served, folder } = await project({ 'v.yaml': marked('1.1.0') });
  served.login = 'someone:else';
  expect((await push(folder)).codes).toEqual(['write-failed']);
});

test('an earlier edit that was never committed does not pass as pushed', async () => {
  const { served, folder } = await project({ 'v.yaml': marked('1.0.0') });
  await update(folder);
  expect((await push(folder)).findings).toMatchObject([
    { code: 'write-failed', message: like(/commit or stash the changes to v.yaml/) },
  ]);
  expect(served.pushes).toBe(0);
});

test('a repository that refuses does not stop another, and a clone is written only by a push', async () => {
  const [good, bad] = await Promise.all([0, 1].map(() => project(kustomized('web', { web: `${R}/app:1.0.0` }))));
  bad.served.onPush = () => 'forbid';
  const applications = Object.entries({ bad, good }).map(([name, { served }]) =>
    managed(name, { 'image-list': `${R}/app:~1` }, { path: 'web' }, { url: served.url }),
  );
  const { folder } = await project({ 'apps.yaml': applications });
  expect((await update(folder)).changes.map(({ status }) => status)).toEqual(['planned', 'planned']);
  expect(await push(folder)).toMatchObject({
    changes: [{ status: 'pushed', subject: { name: 'good' } }],
    findings: [{ code: 'write-failed', subject: { name: 'bad' } }],
  });
  expect(good.remote.read('web/.argocd-source-good.yaml')).toContain('1.1.0');
});
