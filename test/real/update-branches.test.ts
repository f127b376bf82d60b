import { describe, expect, test } from 'vitest';
import { fakeRegistry } from '../support/fake-registry.js';
import { scratch } from '../support/files.js';
import { git, newRemote } from '../support/git.js';
import { following, project, push } from '../support/update-git.js';
import { kustomized, like, managed, update } from '../support/update.js';

const registry = await fakeRegistry();
const R = registry.host;
for (const tag of ['app:1.0.0', 'app:1.1.0', 'app:2.0.0']) registry.push(tag);
const marked = (tag, name = 'app', range = '~1') => `image: ${R}/${name}:${tag} # lockstep: ${range}\n`;
const application = (name, url, settings, image = `${R}/app`) => following(image, name, url, settings);

describe('branches', () => {
  test("two updates to a push branch both land, and others' commits on it survive", async () => {
    for (const tag of ['1.0.0', '1.1.0']) registry.push(`branched:${tag}`);
    const { remote, folder } = await project((url) =>
      application('web', url, { 'git-branch': 'main:updates' }, `${R}/branched`),
    );
    const main = remote.head();
    expect((await push(folder)).changes).toMatchObject([{ status: 'proposed' }]);
    expect(await push(folder)).toMatchObject({
      changes: [],
      findings: [{ code: 'update-held', message: like(/updates is ahead/) }],
    });

    remote.commit({ review: 'x' }, { branch: 'updates', message: 'Review' });
    registry.push('branched:1.2.0');
    expect((await push(folder)).to).toEqual([`${R}/branched:1.2.0`]);
    expect(remote.subjects('updates').slice(0, 3)).toEqual([
      'build: automatic update of web',
      'Review',
      'build: automatic update of web',
    ]);
    expect(remote.read('web/.argocd-source-web.yaml', 'updates')).toContain('1.2.0');
    expect(remote.head()).toBe(main);
  });

  test('a template names the branch, and a bad name stops only its own Application', async () => {
    const { remote, folder } = await project((url) => ({
      ...application('web', url, { 'git-branch': ':up{{ range .Images }}-{{ .Alias }}-{{ .NewTag }}{{ end }}' }),
      ...application('bad', url, { 'git-branch': ':--delete' }),
    }));
    expect((await push(folder)).findings).toMatchObject([{ code: 'write-failed', subject: { name: 'bad' } }]);
    expect(remote.branches()).toEqual(['main', 'up-app-1.1.0']);
  });

  test("a base branch other than the checkout's is the one that is pushed to", async () => {
    const { remote, folder } = await project((url) => application('web', url, { 'git-branch': 'prod' }));
    remote.commit({}, { branch: 'prod' });
    const main = remote.head();
    expect((await update(folder, { write: { dryRun: true } })).findings).toMatchObject([
      { severity: 'warning', message: like(/is on main/) },
    ]);
    expect(await push(folder)).toMatchObject({
      findings: [],
      writes: [{ branch: 'prod', commit: remote.head('prod') }],
    });
    expect(remote.head()).toBe(main);
  });

  test('a source that follows a tag has no branch to write to', async () => {
    const source = await project(kustomized('web', { web: `${R}/app:1.0.0` }));
    git(source.remote.path, 'tag', 'v1');
    const pinned = managed(
      'web',
      { 'image-list': `${R}/app:~1` },
      { targetRevision: 'v1' },
      { url: source.served.url },
    );
    const { folder } = await project({ 'apps.yaml': pinned });
    expect(await push(folder)).toMatchObject({ writes: [], findings: [{ message: like(/no branch to write to/) }] });
  });

  test("Flux's automation gives the branch, the author and the message", async () => {
    const flux = (kind, spec) => ({
      apiVersion: 'image.toolkit.fluxcd.io/v1',
      kind,
      metadata: { name: 'app', namespace: 'flux' },
      spec,
    });
    const messageTemplate = '{{ .AutomationObject }}{{ range .Changed.Changes }} {{ .NewValue }}{{ end }}';
    const { remote, folder } = await project({
      'v.yaml': 'tag: 1.0.0 # {"$imagepolicy": "flux:app:tag"}\n',
      'flux.yaml': [
        flux('ImageRepository', { image: `${R}/app` }),
        flux('ImagePolicy', { imageRepositoryRef: { name: 'app' }, policy: { semver: { range: '1.x' } } }),
        flux('ImageUpdateAutomation', {
          git: {
            commit: { author: { name: 'Bot', email: 'b@example.test' }, messageTemplate },
            push: { branch: 'auto' },
          },
        }),
      ],
    });
    expect((await push(folder)).findings).toEqual([]);
    expect(git(remote.path, 'log', '-1', '--format=%an: %s', 'auto')).toBe(`Bot: flux/app ${R}/app:1.1.0`);
    expect(remote.read('v.yaml', 'auto')).toMatch(/^tag: 1.1.0 #/);
  });
});

describe("a person's rollback", () => {
  const OVERRIDE = 'web/.argocd-source-web.yaml';
  const rollbacks = {
    'in the override file': (image) => ({ [OVERRIDE]: { kustomize: { images: [`${image}:1.0.3`] } } }),
    'that deletes the override file': () => ({ [OVERRIDE]: null }),
  };

  test.each(Object.keys(rollbacks))('%s holds until a newer tag appears', async (kind) => {
    const name = `rolled-${kind.length}`;
    for (const tag of ['1.0.0', '1.0.3', '1.0.6']) registry.push(`${name}:${tag}`);
    const { remote, folder } = await project((url) => application('web', url, {}, `${R}/${name}`));
    await push(folder);
    remote.commit(rollbacks[kind](`${R}/${name}`));
    const held = await push(folder);
    expect(held.to).not.toContain(`${R}/${name}:1.0.6`);
    expect(held.findings).toMatchObject([{ code: 'update-held', message: like(/rolled back from 1.0.6/) }]);
    expect((await push(folder)).to).not.toContain(`${R}/${name}:1.0.6`);
    registry.push(`${name}:1.0.7`);
    expect((await push(folder)).to).toEqual([`${R}/${name}:1.0.7`]);
  });

  test('holds only its own image, also after others in the file have moved on', async () => {
    for (const tag of ['one:1.0.0', 'one:1.1.0', 'two:1.0.0']) registry.push(tag);
    const file = (one, two) => ({ 'v.yaml': `${marked(one, 'one')}---\n${marked(two, 'two')}` });
    const { remote, folder } = await project(file('1.1.0', '1.0.0'));
    remote.commit(file('1.0.0', '1.0.0'));
    registry.push('two:1.1.0');
    expect((await push(folder)).to).toEqual([`${R}/two:1.1.0`]);
    expect(await push(folder)).toMatchObject({ changes: [], codes: ['update-held'] });
  });

  test('a shallow checkout says that it may hide one', async () => {
    const [remote, folder] = [newRemote(), scratch()];
    remote.commit({ 'v.yaml': marked('1.0.0') });
    git(folder, 'clone', '--quiet', '--depth=1', remote.url, '.');
    expect((await update(folder)).codes).toEqual(['history-incomplete']);
  });
});
