import { describe, expect, test } from 'vitest';
import { ruleFor, rulesOf } from '../../../support/rules.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;

describe('the image list', () => {
  test.each([
    ['app', 'docker.io', 'library/app', undefined],
    ['localhost:5000/app', 'localhost:5000', 'app', undefined],
    ['web=localhost:5000/app:~1', 'localhost:5000', 'app', '~1'],
    ['registry:5000/team/app:>=1.2 <2', 'registry:5000', 'team/app', '>=1.2 <2'],
    [' web = [::1]:5000/app:=1.2.3 ', '[::1]:5000', 'app', '=1.2.3'],
    ['redis:7', 'docker.io', 'library/redis', '7'],
    [`r.example/app:1.x@${DIGEST}`, 'r.example', 'app', '1.x'],
    [`r.example:1/app@${DIGEST}`, 'r.example:1', 'app', undefined],
  ])('in %j a port is never a tag', async (entry, registry, path, range) => {
    const { image, policy } = await ruleFor(entry);
    expect([image.registry, image.path, image.tag, policy.range]).toEqual([registry, path, undefined, range]);
  });

  test('two images under one alias are two rules, and both have its settings', async () => {
    const { rules, findings } = await rulesOf({
      'image-list': 'qa=host:5000/api:dev,\nqa=host:5000/web:dev, qa=host:5000/web:dev,',
      'qa.update-strategy': 'digest',
    });
    expect(findings).toEqual([]);
    expect(rules.map(({ image, policy }) => [image.path, image.tag, policy.strategy])).toEqual([
      ['api', 'dev', 'digest'],
      ['web', 'dev', 'digest'],
    ]);
  });

  test('two aliases of one repository follow their own tags', async () => {
    const { rules } = await rulesOf({
      'image-list': 'a=r.example/app:develop,b=r.example/app:main',
      'update-strategy': 'digest',
    });
    expect(rules.map(({ alias, image }) => `${alias} ${image.tag}`)).toEqual(['a develop', 'b main']);
  });

  test.each([{}, { 'image-list': ' ' }, { 'write-back-method': 'git' }])('%j is not managed', async (annotations) => {
    expect(await rulesOf(annotations)).toBeUndefined();
  });
});

describe('settings', () => {
  test("an alias's own beat the Application's", async () => {
    const { rules, findings } = await rulesOf({
      'image-list': 'team/web=r.example/web, r.example/api',
      'update-strategy': 'Latest',
      'allow-tags': 'regexp:^main-',
      'ignore-tags': 'a*, b?',
      'force-update': 'true',
      'pull-secret': 'pullsecret:argocd/hub',
      'lockstep/minimum-age': '3d',
      'lockstep/paused': 'false',
      'team_web.update-strategy': 'name',
      'team_web.tag-match': 'RegExp:(?i)^v(?P<n>\\d+)',
      'team_web.ignore-tags': '',
      'team_web.force-update': 'False',
      'team_web.platforms': 'linux/arm64, linux/arm/v7',
      'team_web.helm.image-name': 'web.repository',
      'team_web.helm.image-tag': 'web.tag',
      'team_web.kustomize.image-name': 'web',
      'lockstep/team_web.sort-key': '$n',
      'lockstep/team_web.minimum-age': '1h',
    });
    expect(findings).toEqual([]);
    expect(rules[0]).toMatchObject({
      forceUpdate: false,
      helm: { name: 'web.repository', tag: 'web.tag' },
      kustomizeName: 'web',
    });
    expect(rules[0].policy).toEqual({
      strategy: 'alphabetical',
      filter: '(?i)^v(?P<n>\\d+)',
      sortKey: '$n',
      ignoreGlobs: [],
      platforms: ['linux/arm64', 'linux/arm/v7'],
      minimumAgeMs: 3_600_000,
    });
    expect(rules[1]).toMatchObject({
      forceUpdate: true,
      pullSecret: 'pullsecret:argocd/hub',
      policy: { strategy: 'newest-build', filter: '^main-', ignoreGlobs: ['a*', 'b?'], minimumAgeMs: 259_200_000 },
      subject: { kind: 'Application', namespace: 'argocd', name: 'shop' },
      location: { file: 'app.yaml', line: 7 },
    });
  });

  test('allow-tags beats its old name, and "any" lifts a wider filter', async () => {
    const settings = { 'allow-tags': 'regexp:x', 'a.tag-match': 'regexp:y', 'a.allow-tags': 'any' };
    expect((await ruleFor('a=app', settings)).policy).toEqual({ strategy: 'semver' });
  });

  test('a range that the strategy does not read is a warning, and a tag is passed over', async () => {
    const { rules, findings } = await rulesOf({ 'image-list': 'a:~1.2, b:latest', 'update-strategy': 'newest-build' });
    expect(rules).toHaveLength(2);
    expect(findings).toMatchObject([
      { severity: 'warning', message: 'the constraint "~1.2" has no effect on newest-build' },
    ]);
  });
});

describe('write-back', () => {
  const writeBack = async (settings) => (await rulesOf({ 'image-list': 'app', ...settings })).writeBack;

  test.each([
    [{}, { method: 'argocd', explicit: false }],
    [{ 'write-back-method': 'git:repocreds' }, { method: 'git', explicit: true }],
    [{ 'write-back-method': 'git:secret:argocd/creds' }, { gitSecret: { namespace: 'argocd', name: 'creds' } }],
    [{ 'write-back-method': 'git:secret:creds' }, { gitSecret: { name: 'creds' } }],
    [
      { 'git-branch': 'main:up-{{$i := .SHA256}}{{$i}}' },
      { baseBranch: 'main', pushBranch: 'up-{{$i := .SHA256}}{{$i}}' },
    ],
    [{ 'git-repository': 'git@git.example:a/b.git' }, { repository: 'git@git.example:a/b.git' }],
    [{ 'write-back-target': 'kustomization' }, { target: { kind: 'kustomization', path: '.' } }],
    [{ 'write-back-target': 'kustomization:../base' }, { target: { kind: 'kustomization', path: '../base' } }],
    [{ 'write-back-target': 'helmvalues' }, { target: { kind: 'helm-values', path: 'values.yaml' } }],
    [{ 'write-back-target': 'helmvalues:/env/v.yaml' }, { target: { kind: 'helm-values', path: '/env/v.yaml' } }],
    [{ 'write-back-target': 'env/v.yml' }, { target: { kind: 'helm-values', path: '/env/v.yml' } }],
    [
      { 'write-back-target': 'a/.argocd-source-x.yaml' },
      { target: { kind: 'override', path: '/a/.argocd-source-x.yaml' } },
    ],
    [
      { 'write-back-method': 'git', 'lockstep/pull-request': 'gitea', 'lockstep/pull-request-labels': 'a, b,a' },
      { pullRequest: { forge: 'gitea', labels: ['a', 'b'] } },
    ],
  ])('%j', async (settings, expected) => expect(await writeBack(settings)).toMatchObject(expected));

  test('a push branch needs no base', async () => {
    expect(await writeBack({ 'git-branch': ':updates' })).toEqual({
      method: 'argocd',
      explicit: false,
      pushBranch: 'updates',
    });
  });
});

describe('what is malformed', () => {
  const expectFault = (findings, text, line) => {
    expect(findings).toMatchObject([
      { code: 'invalid-config', severity: 'error', location: { file: 'app.yaml', line } },
    ]);
    expect(`${findings[0].message} | ${findings[0].fix}`).toContain(text);
  };

  test.each([
    ['qa=image: host/app:dev', 'starts with "image: "'],
    ['qa=', 'it is empty'],
    ['qa=https://r.example/app', 'URL scheme'],
    ['qa=r.example/App', 'lower case'],
    ['qa=r.example/app@sha256:12', 'does not name an image'],
    ['qa=r.example/app:latest', 'use the digest strategy'],
    ['qa=r.example/app:~1.2.3.4', 'is not a version range'],
    ['qa=r.example/app:>=1.2, <2', 'with a space:\nr.example/app:>=1.2 <2'],
    ['qa=r.example/app:>1,<=2,!=1.5', 'r.example/app:>1 <=2 !=1.5'],
  ])('the entry %j stops only itself', async (entry, text) => {
    const { rules, findings } = await rulesOf({ 'image-list': `${entry}, ok=r.example/ok` });
    expect(rules.map(({ alias }) => alias)).toEqual(['ok']);
    expectFault(findings, text, 7);
  });

  test.each([
    ['web.update-strategy', 'newest-biuld', 'Write "newest-build"'],
    ['web.update-stratgy', 'digest', 'Write "update-strategy"'],
    ['wbe.update-strategy', 'digest', 'names no image | Write "web"'],
    ['web.allow-tags', '^v1', 'Write regexp:PATTERN'],
    ['web.allow-tags', 'regexp:(?=v)', 'is not a regular expression'],
    ['web.ignore-tags', 'v[1', 'is not a glob'],
    ['web.ignore-tags', 'regexp:rc', 'no tag can match'],
    ['web.force-update', 'yes', 'neither true nor false'],
    ['web.platforms', 'arm64', 'is not a platform'],
    ['web.pull-secret', 'hub', 'none of the known forms'],
    ['lockstep/web.minimum-age', '3 days', 'is not a duration'],
    ['lockstep/web.minimum-ago', '3d', 'Write "minimum-age"'],
    ['lockstep/web.sort-key', '$1', 'needs a filter'],
  ])('%s: %s stops only its rule', async (key, value, text) => {
    const { rules, findings } = await rulesOf({ 'image-list': 'web=r.example/web, ok=r.example/ok', [key]: value });
    expect(rules.map(({ alias }) => alias)).toEqual(['ok']);
    expectFault(findings, text, 8);
  });

  test.each([
    ['update-strategy', 'newest', 'is not known'],
    ['write-back-methd', 'git', 'Write "write-back-method"'],
    ['write-back-method', 'github', 'is not a write-back method'],
    ['write-back-target', 'helmvalue:v.yaml', 'Write "helmvalues"'],
    ['write-back-target', 'a/kustomization.yaml', 'kustomization:FOLDER'],
    ['git-branch', 'a:b:c', 'more than one'],
    ['helm.image-tag', 'tag', 'needs an alias'],
    ['lockstep/minimum_age', '3d', 'Write "minimum-age"'],
    ['lockstep/pull-request', 'github', 'method is not git'],
  ])('%s: %s is said once, and stops every rule that it was for', async (key, value, text) => {
    const { rules, findings } = await rulesOf({ 'image-list': 'web=r.example/web, r.example/ok', [key]: value });
    expect(rules).toEqual([]);
    expectFault(findings, text, 8);
  });

  test('settings for an alias that is gone stop nothing', async () => {
    const { rules, findings } = await rulesOf({ 'image-list': 'web=r.example/web', 'worker.allow-tags': 'any' });
    expect(rules).toHaveLength(1);
    expectFault(findings, 'the alias "worker", which names no image', 8);
  });

  test('a misspelt image-list is noticed', async () => {
    expectFault((await rulesOf({ 'images-list': 'app' })).findings, 'Write "image-list"', 7);
  });

  test('the digest strategy needs a tag', async () => {
    expectFault(
      (await rulesOf({ 'image-list': 'host:5000/app', 'update-strategy': 'digest' })).findings,
      'names no tag',
      7,
    );
  });

  test("a sort key names only the filter's groups", async () => {
    const settings = { 'image-list': 'app', 'allow-tags': 'regexp:(a)', 'lockstep/sort-key': '$1x' };
    expectFault((await rulesOf(settings)).findings, 'the group "1x"', 9);
  });

  test.each(['pull-secret', 'write-back-method'])('a password in %s is not repeated', async (key) => {
    const { findings } = await rulesOf({ 'image-list': 'app', [key]: 'git:hunter2' });
    expect(findings).toHaveLength(1);
    expect(JSON.stringify(findings)).not.toContain('hunter2');
  });
});
