// `update` against the real registry and git, judged by what Kustomize and Helm print afterwards.
import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { lockstepJson, tool } from '../support/cli.js';
import { scratch, writeFiles } from '../support/files.js';
import { git, newRemote, serveGit } from '../support/git.js';
import { programPath, startGitea } from '../support/gitea.js';
import { pushImage } from '../support/images.js';
import { newAuthority } from '../support/tls.js';
import { chart, IMAGE_TEMPLATE, kustomized, like, managed, REPO, update } from '../support/update.js';
import { until } from '../support/wait.js';

const R = `localhost:5000/update-${randomBytes(4).toString('hex')}`;
const digests = {};
for (const name of ['api', 'web']) for (const tag of ['1.0.0', '1.1.0']) await pushImage(`${R}/${name}:${tag}`);
for (const tag of ['develop', 'main']) digests[tag] = await pushImage(`${R}/svc:${tag}`);
const API = { 'image-list': `api=${R}/api:~1` };
const values = (tag = '1.0.0', name = 'api') => ({ image: { repository: `${R}/${name}`, tag } });
const rendering = { render: async () => ({}) };

/** A remote with one Application, `app`, and a checkout in which `run()` pushes. */
function project(settings, files, source) {
  const remote = newRemote(files);
  remote.commit({ 'application.yaml': managed('app', settings, source, { url: remote.url }) });
  const cwd = remote.clone();
  return { remote, run: (...flags) => lockstepJson(['update', '--push', ...flags], { cwd }) };
}

/** What the remote's `app` folder gives, with its override file applied by the tools' own commands. */
async function rendered(remote) {
  const cwd = join(remote.clone(), 'app');
  const file = join(cwd, '.argocd-source-app.yaml');
  const { helm, kustomize } = existsSync(file) ? load(readFileSync(file, 'utf8')) : {};
  if (existsSync(join(cwd, 'Chart.yaml'))) {
    const flags = (helm?.parameters ?? []).map(
      ({ name, value, forcestring }) => `--set${forcestring ? '-string' : ''}=${name}=${value}`,
    );
    return tool('helm', ['template', '.', ...flags], { cwd });
  }
  if (kustomize) await tool('kustomize', ['edit', 'set', 'image', ...kustomize.images], { cwd });
  return tool('kustomize', ['build'], { cwd });
}

const imagesOf = async (remote) =>
  [...(await rendered(remote)).matchAll(/image: "?([^"\s]+)/g)].map(([, image]) => image);

async function expectSettled({ remote, run }) {
  const head = remote.head();
  expect(await run()).toMatchObject({ status: 0, changes: [], findings: [] });
  expect(remote.head()).toBe(head);
}

const twoKeys = (one, two) =>
  chart(
    'app',
    { one, two },
    ['one', 'two'].map((key) => IMAGE_TEMPLATE.replaceAll('Values', `Values.${key}`)),
  );

describe.concurrent.each([
  ['Kustomize', 'the override file', {}],
  ['Kustomize', 'the kustomization', { 'write-back-target': 'kustomization' }],
  ['Helm', 'the override file', {}],
  ['Helm', 'the values', { 'write-back-target': 'helmvalues' }],
])('the lost image, with %s and %s', (kind, _, target) => {
  const filesOf = ([name, tag], [otherName, otherTag]) =>
    kind === 'Helm'
      ? twoKeys(values(tag, name), values(otherTag, otherName))
      : kustomized('app', { one: `${R}/${name}:${tag}`, two: `${R}/${otherName}:${otherTag}` });

  test('two images behind one host and port both update, under one alias', async () => {
    const one = project(
      { ...target, 'image-list': `app=${R}/api:~1, app=${R}/web:~1` },
      filesOf(['api', '1.0.0'], ['web', '1.0.0']),
    );
    expect(await one.run()).toMatchObject({
      status: 0,
      findings: [],
      changes: [{ status: 'pushed' }, { status: 'pushed' }],
    });
    expect(await imagesOf(one.remote)).toEqual([`${R}/api:1.1.0`, `${R}/web:1.1.0`]);
    await expectSettled(one);
  });

  test("two aliases of one repository never take each other's digest", async () => {
    const name = `moving-${randomBytes(4).toString('hex')}`;
    const pushed = async (tag, content) => `${R}/${name}:${tag}@${await pushImage(`${R}/${name}:${tag}`, { content })}`;
    const [develop, main] = [await pushed('develop', 'a'), await pushed('main', 'b')];
    const settings = {
      ...target,
      'image-list': `dev=${R}/${name}:develop, prod=${R}/${name}:main`,
      'update-strategy': 'digest',
    };
    const one = project(settings, filesOf([name, 'develop'], [name, 'main']));
    expect(await one.run()).toMatchObject({ status: 0, findings: [] });
    expect(await imagesOf(one.remote)).toEqual([develop, main]);

    const moved = await pushed('develop', 'c');
    expect((await one.run()).changes).toMatchObject([{ alias: 'dev', from: develop, to: moved }]);
    expect(await imagesOf(one.remote)).toEqual([moved, main]);
    await expectSettled(one);
  });
});

describe.concurrent('the silent typo', () => {
  test.each([
    ['Helm', chart('app', values()), (tag) => ({ helm: { parameters: [{ name: 'image.tag', value: tag }] } })],
    [
      'Kustomize',
      kustomized('app', { api: `${R}/api:1.0.0` }),
      (tag) => ({ kustomize: { images: [`${R}/api:${tag}`] } }),
    ],
  ])(
    'with %s, a tag that the override file hides and that does not exist is not "up to date"',
    async (_, files, source) => {
      const one = project(API, files, source('1.0.0'));
      await one.run();
      await expectSettled(one);
      one.remote.commit({ 'application.yaml': managed('app', API, source('1.11.0'), { url: one.remote.url }) });
      const report = await one.run();
      expect(report).toMatchObject({ status: 1, changes: [], codes: ['override-shadowed', 'image-missing'] });
      expect(report.findings[1]).toMatchObject({ image: `${R}/api:1.11.0`, location: { file: 'application.yaml' } });
      expect(await imagesOf(one.remote)).toEqual([`${R}/api:1.1.0`]);
    },
  );
});

describe.concurrent('a render confirms the edit', () => {
  const run = (settings, files, source) =>
    update(scratch({ 'a.yaml': managed('app', { ...API, ...settings }, source), ...files }), rendering);

  test("the Application's own parameter is still rendered", async () => {
    const one = project(API, chart('app', values()), {
      helm: { parameters: [{ name: 'ingress.host', value: 'shop.example' }] },
    });
    await one.run();
    expect(await rendered(one.remote)).toMatch(/host: "shop.example".*api:1.1.0/s);
  });

  test.each([
    ['a tag that the template fixes', values(), '{{ .Values.image.repository }}:1.0.0', {}],
    [
      'a tag that comes from another key',
      { ...values(), version: '1.0.0' },
      '{{ .Values.image.repository }}:{{ .Values.version }}',
      {},
    ],
    [
      'a mistyped key',
      values(),
      IMAGE_TEMPLATE,
      { 'api.helm.image-name': 'image.repository', 'api.helm.image-tag': 'image.tga' },
    ],
    ['an unused key that is up to date', values('1.1.0'), '{{ .Values.image.repository }}:1.0.0', {}],
  ])('%s is no success', async (_, given, template, settings) => {
    expect(await run(settings, chart('app', given, [template]))).toMatchObject({
      writes: [],
      codes: ['target-ambiguous'],
    });
  });

  test.each([
    [
      "the chart's appVersion",
      values(''),
      '{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}',
    ],
    ['a name in the template', { image: { tag: '1.0.0' } }, `${R}/api:{{ .Values.image.tag }}`],
    [
      'a host in another key',
      { host: R, image: { repository: 'api', tag: '1.0.0' } },
      `{{ .Values.host }}/${IMAGE_TEMPLATE}`,
    ],
  ])('an image that rests on %s is found', async (_, given, template) => {
    const report = await run({}, chart('app', given, [template], { appVersion: '1.0.0' }));
    expect(report).toMatchObject({ findings: [], changes: [{ from: `${R}/api:1.0.0`, to: `${R}/api:1.1.0` }] });
    expect(load(report.read('app/.argocd-source-app.yaml')).helm.parameters).toMatchObject([{ name: 'image.tag' }]);
  });

  test('a digest key is used, where the template then leaves out the tag', async () => {
    const template =
      '{{ .Values.image.repository }}{{ with .Values.image.digest }}@{{ . }}{{ else }}:{{ $.Values.image.tag }}{{ end }}';
    const files = chart('app', { image: { ...values('main', 'svc').image, digest: '' } }, [template]);
    const one = project({ 'image-list': `${R}/svc:main`, 'update-strategy': 'digest' }, files);
    await one.run();
    expect(await imagesOf(one.remote)).toEqual([`${R}/svc@${digests.main}`]);
    await expectSettled(one);
  });

  test('a tag that a template also gives to another image is not written', async () => {
    const report = await run({}, chart('app', values(), [IMAGE_TEMPLATE, `${R}/web:{{ .Values.image.tag }}`]));
    expect(report).toMatchObject({ writes: [], findings: [{ message: like(/would also change .*web:1.0.0/) }] });
  });

  test('with force-update, an image that only a ConfigMap names is written', async () => {
    const config = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: jobs}\ndata: {image: "${IMAGE_TEMPLATE}"}\n`;
    const files = { ...chart('app', values(), ['busybox:1']), 'app/templates/config.yaml': config };
    expect((await run({}, files)).codes).toEqual(['target-ambiguous']);
    expect((await run({ 'force-update': 'true' }, files)).to).toEqual([`${R}/api:1.1.0`]);
  });

  test('an image that a Kustomize patch sets is found, and one that a replacement overwrites is refused', async () => {
    const patch = JSON.stringify([
      { op: 'replace', path: '/spec/template/spec/containers/0/image', value: `${R}/api:1.0.0` },
    ]);
    const one = project(
      API,
      kustomized('app', { api: 'placeholder' }, { patches: [{ target: { kind: 'Deployment' }, patch }] }),
    );
    await one.run();
    expect(await imagesOf(one.remote)).toEqual([`${R}/api:1.1.0`]);
    await expectSettled(one);

    const fields = {
      configMapGenerator: [{ name: 'pin', literals: [`image=${R}/api:1.0.0`] }],
      replacements: [
        {
          source: { kind: 'ConfigMap', fieldPath: 'data.image' },
          targets: [{ select: { kind: 'Deployment' }, fieldPaths: ['spec.template.spec.containers.0.image'] }],
        },
      ],
    };
    const report = await run({}, kustomized('app', { api: `${R}/api:1.0.0` }, fields));
    expect(report).toMatchObject({ writes: [], codes: ['target-ambiguous'] });
  });

  test('like Applications share renders, and one whose values take another branch gets its own', async () => {
    const template = `{{ .Values.image.repository }}:{{ if eq .Values.mode \`frozen\` }}{{ .Values.pin }}{{ else }}{{ .Values.image.tag }}{{ end }}`;
    const modes = ['mode-a', 'mode-b', 'mode-c', 'mode-d', 'frozen', 'mode-e'];
    const applications = modes.map((mode, index) => {
      const name = index % 2 ? 'api' : 'web';
      const valuesObject = { ...values('1.0.0', name), mode };
      return managed(`app-${mode}`, { 'image-list': `${R}/${name}` }, { path: 'app', helm: { valuesObject } });
    });
    const cwd = scratch({ 'a.yaml': applications, ...chart('app', { pin: '1.0.0' }, [template]) });
    const bin = scratch();
    writeFiles(bin, { helm: `#!/bin/sh\necho >>${bin}/calls\nexec ${programPath('helm')} "$@"\n` });
    chmodSync(join(bin, 'helm'), 0o755);
    const report = await lockstepJson(['update', '--repo', `${REPO}=.`], {
      cwd,
      env: { PATH: `${bin}:${process.env.PATH}` },
    });
    expect(report.changes).toHaveLength(5);
    expect(report.findings).toMatchObject([{ code: 'target-ambiguous', subject: { name: 'app-frozen' } }]);
    expect(readFileSync(join(bin, 'calls')).length).toBeLessThanOrEqual(5);
  });

  test('without Helm nothing is written, unless the files are to be trusted', async () => {
    const cwd = scratch({ 'a.yaml': managed('app', API), ...chart('app', values()) });
    const PATH = scratch();
    symlinkSync(programPath('git'), join(PATH, 'git'));
    const without = (...flags) => lockstepJson(['update', '--repo', `${REPO}=.`, ...flags], { cwd, env: { PATH } });
    expect(await without()).toMatchObject({ status: 3, changes: [], codes: ['not-rendered'] });
    expect((await without('--no-render')).changes).toHaveLength(1);
  });
});

test.concurrent('commits are signed with an SSH key', async () => {
  const key = join(scratch(), 'key');
  await tool('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  const one = project(API, kustomized('app', { api: `${R}/api:1.0.0` }));
  await one.run(
    '--git-commit-signing-method',
    'ssh',
    '--git-commit-signing-key',
    key,
    '--git-commit-email',
    'bot@example.test',
  );
  const signers = join(scratch({ signers: `bot@example.test ${readFileSync(`${key}.pub`)}` }), 'signers');
  expect(git(one.remote.path, '-c', `gpg.ssh.allowedSignersFile=${signers}`, 'log', '-1', '--format=%G? %GS')).toBe(
    'G bot@example.test',
  );
});

test.concurrent(
  'a pull request on Gitea is opened, refreshed by a newer tag, and followed by a new one once merged',
  async () => {
    const gitea = await startGitea();
    const image = `${R}/proposed`;
    for (const tag of ['1.0.0', '1.1.0']) await pushImage(`${image}:${tag}`);
    const cwd = newRemote({ 'v.yaml': `image: ${image}:1.0.0 # lockstep: ~1\n` }).clone();
    const repository = await gitea.newRepository(cwd);
    git(cwd, 'remote', 'set-url', 'origin', repository.url.replace('//', `//${gitea.username}:${gitea.token}@`));
    const run = () =>
      lockstepJson(['update', '--push', '--pull-request', '--forge', 'gitea'], {
        cwd,
        env: { LOCKSTEP_FORGE_TOKEN: gitea.token },
      });
    const open = () => repository.api('GET', '/pulls?state=open');

    const first = await run();
    expect(first).toMatchObject({
      status: 0,
      changes: [{ status: 'proposed' }],
      writes: [{ pullRequest: { action: 'opened' } }],
    });
    expect(first.stdout + first.stderr).not.toContain(gitea.token);
    expect(await run()).toMatchObject({ status: 0, changes: [], writes: [{ pullRequest: { action: 'unchanged' } }] });
    await pushImage(`${image}:1.2.0`);
    const { writes } = await run();
    expect(writes).toMatchObject([{ pullRequest: { action: 'refreshed', url: first.writes[0].pullRequest.url } }]);
    expect(await open()).toMatchObject([
      { number: 1, title: 'build: automatic update of v.yaml', body: like(/1.2.0 \(was 1.0.0\)/) },
    ]);

    const squash = { Do: 'squash', head_commit_id: writes[0].commit };
    await until('the pull request is merged', () => repository.api('POST', '/pulls/1/merge', squash).then(() => true));
    await until('the merge is recorded', async () => (await open()).length === 0);
    expect(await run()).toMatchObject({ status: 0, changes: [], findings: [], writes: [] });
    await pushImage(`${image}:1.3.0`);
    expect((await run()).changes).toMatchObject([{ from: `${image}:1.2.0`, to: `${image}:1.3.0` }]);
    expect(await open()).toMatchObject([{ number: 2 }]);
  },
);

test('many write cycles over HTTPS leave no process behind', async () => {
  const [image, authority] = [`${R}/cycles`, await newAuthority()];
  await pushImage(`${image}:1.0.0`);
  const remote = newRemote({ 'v.yaml': `image: ${image}:1.0.0 # lockstep: ~1\n` });
  const served = await serveGit(remote, { tls: await authority.issue('127.0.0.1') });
  const folder = remote.clone(served.url);
  vi.stubEnv('GIT_SSL_CAINFO', join(scratch({ ca: authority.pem }), 'ca'));
  onTestFinished(() => vi.unstubAllEnvs());
  const isOurs = (pid) => {
    const [, name, parent] = /\((.*)\) . (\d+)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return name.startsWith('git-remote') || (name === 'git' && Number(parent) === process.pid);
  };
  const gits = () => readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && isOurs(pid));
  const before = await until('the processes can be listed', gits);
  for (let minor = 1; minor <= 8; minor++) {
    await pushImage(`${image}:1.${minor}.0`);
    expect((await update(folder, { write: { git: 'push' } })).changes).toMatchObject([{ status: 'pushed' }]);
  }
  // The test's own server ends its side of a connection a moment later.
  await until('no git process is left', () => gits().every((pid) => before.includes(pid)));
});
