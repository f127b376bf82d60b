// The manual's examples that need a cluster or a renderer. Their namespaces are replaced by a test's own.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { application, chartAt, parameters, pinning, REPO } from '../support/applications.js';
import { allowing } from '../support/check.js';
import { ROOT, start, tool } from '../support/cli.js';
import { apply, newNamespace, REGISTRY } from '../support/cluster.js';
import { argo, newConfig, newImage } from '../support/continuous.js';
import { handleOf, reader, scene } from '../support/controller.js';
import { scratch, writeFiles } from '../support/files.js';
import { git, newCheckout } from '../support/git.js';
import { startGitea } from '../support/gitea.js';
import { pushImage } from '../support/images.js';
import { commandsOf, example, runLine, startLine } from '../support/manual.js';
import { deployment, secret, secretVariable } from '../support/objects.js';
import { restarts, setPassword, startStack, untilPodsAreOld, untilServed, wrongPasswords } from '../support/redis.js';
import { project } from '../support/update-git.js';

/** A checkout whose `deploy/` has moved from 1.0.0 on `origin/main` to a tag that does not exist. */
async function upgrade() {
  const image = await newImage();
  const { folder: cwd } = await project({ 'deploy/web.yaml': deployment('web', `${image}:1.0.0`) });
  const next = deployment('web', `${image}:1.0.1`);
  const policy = allowing('approved.example/');
  const policies = { 'policies/sources.yaml': policy, 'new.yaml': policy };
  writeFiles(cwd, { 'deploy/web.yaml': next, 'install.yaml': next, ...policies, ...chartAt('1.0.0', image) });
  symlinkSync('app', join(cwd, 'chart'));
  return { cwd, image };
}

const failsWith = (text) => ({ status: 1, stdout: expect.stringContaining(text) });

test.concurrent('check', async (context) => {
  const [{ cwd, image }, namespace] = await Promise.all([upgrade(), newNamespace(context)]);
  await apply(deployment('web', `${image}:1.0.0`, { spec: { replicas: 0 } }), namespace);
  const lines = [...commandsOf('check', 'git:origin/main --policy'), ...commandsOf('policies', '--policy cluster')];
  const results = await Promise.all(lines.map((line) => runLine(line.replace('argocd', namespace), { cwd })));
  const expected = [
    `${image}:1.0.0 → `,
    'platform-missing',
    `${image}:1.0.0`,
    'policy-denied',
    'image-missing',
    'policy-denied',
  ];
  expect(results).toMatchObject(expected.map(failsWith));

  writeFiles(cwd, { 'main.mjs': example('check', 'exitStatus') });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/kube-lockstep'));
  expect(await start(process.execPath, ['main.mjs'], { cwd }).ended).toMatchObject({ status: 1, stderr: '' });
});

test.concurrent('explain', async () => {
  const source = { helm: { valueFiles: ['prod.yaml'], ...parameters({ 'image.tag': '1.3.0' }).helm } };
  const files = { ...chartAt('1.0.0'), 'app/prod.yaml': { image: { tag: '1.1.0' } }, ...pinning('1.2.0') };
  const cwd = newCheckout({ ...files, 'apps/shop.yaml': application('shop', source) });
  git(cwd, 'remote', 'add', 'origin', REPO);
  const [line, ...shown] = example('explain', '$ lockstep').split('\n');
  const { status, stdout } = await runLine(line.slice(2), { cwd });
  expect(status).toBe(1);
  const withoutLines = (text) => text.replace(/\.yaml:\d+/g, '.yaml');
  expect(withoutLines(stdout).replace(cwd, '/src/config')).toContain(withoutLines(shown.join('\n')));
});

test.concurrent('update', async (context) => {
  const [dryRun, edit, push, propose, live, ...untested] = commandsOf('update', '--dry-run');
  const [image, here, gitea] = await Promise.all([newImage(), argo(context), startGitea()]);
  const marked = (tag) => `image: ${image}:${tag} # lockstep: ~1\n`;
  const { remote, folder: cwd } = await project({ 'values.yaml': marked('1.0.0') });
  const inTree = () => readFileSync(join(cwd, 'values.yaml'), 'utf8');
  const run = async (line, env) => {
    const result = await runLine(line, { cwd, env });
    expect(result, result.stdout + result.stderr).toMatchObject({ status: 0 });
    return result.stdout;
  };
  await pushImage(`${image}:1.1.0`);
  expect([await run(dryRun), inTree(), untested]).toEqual([
    expect.stringContaining(`+${marked('1.1.0')}`),
    marked('1.0.0'),
    [],
  ]);
  await run(edit);
  expect([inTree(), remote.read('values.yaml')]).toEqual([marked('1.1.0'), marked('1.0.0')]);
  git(cwd, 'restore', '.');
  await run(push);
  expect(remote.read('values.yaml')).toBe(marked('1.1.0'));

  await pushImage(`${image}:1.2.0`);
  const hosted = await gitea.newRepository(cwd);
  git(cwd, 'remote', 'set-url', 'origin', hosted.url.replace('//', `//${gitea.username}:${gitea.token}@`));
  await run(`${propose} --forge gitea`, { LOCKSTEP_FORGE_TOKEN: gitea.token });
  expect(await hosted.api('GET', '/pulls')).toHaveLength(1);

  const config = await newConfig({ shop: image });
  await here.add(config);
  await run(live.replace('#', `--watch-namespaces ${here.namespace} #`), { ARGOCD_NAMESPACE: here.namespace });
  expect(config.written('shop')).toContain(`${image}:1.2.0`);
});

test.concurrent('stale and rotate', async (context) => {
  const namespace = await newNamespace(context);
  const lines = commandsOf('rotate', 'lockstep stale -A').map((line) => line.replace('shop', namespace));
  const [stale, dryRun, rotate, ...withOverlap] = lines;
  await startStack(namespace);
  await setPassword(namespace, 'second-password');
  expect((await runLine(stale)).stdout).toContain(`${namespace}/api`);
  expect([(await runLine(dryRun)).status, await restarts(namespace)]).toEqual([0, { api: 0, cache: 0 }]);
  expect([(await runLine(rotate)).status, await restarts(namespace)]).toEqual([0, { api: 1, cache: 1 }]);

  await untilServed(namespace, ['api']);
  await untilPodsAreOld(namespace);
  const refused = wrongPasswords(namespace);
  for (const line of withOverlap) expect(await runLine(line)).toMatchObject({ status: 0 });
  await untilServed(namespace, ['api']);
  expect([await restarts(namespace), wrongPasswords(namespace)]).toEqual([{ api: 2, cache: 2 }, refused]);
});

test.concurrent('the controller', async (context) => {
  const [annotate, dryRun] = commandsOf('controller', 'lockstep/rotate=true');
  const [pause, resume] = commandsOf('controller', '# go on');
  const app = reader('app', { annotations: {}, env: [secretVariable('P', 'cache-auth', 'auth')] });
  const here = await scene(context, secret('cache-auth', { auth: 'one' }), app);
  const kubectl = (line) => tool('sh', ['-c', line.replace(/^kubectl( -n lockstep)?/, `kubectl -n ${here.namespace}`)]);
  await kubectl(annotate);

  const line = dryRun.replace('#', `--namespaces ${here.namespace} --listen 127.0.0.1:0 --quiet-period 0s #`);
  const dry = handleOf(startLine(line, { exec: true, env: { POD_NAMESPACE: here.namespace } }));
  context.onTestFinished(() => dry.kill());
  await dry.untilIdle();
  await here.setSecret({ auth: 'two' }, 'cache-auth');
  await dry.untilLogged('would restart');
  await dry.kill();

  await kubectl(pause);
  const controller = await here.start();
  await controller.untilIdle();
  await here.setSecret({ auth: 'three' }, 'cache-auth');
  await here.untilEvent('RestartPending', 'app');
  expect(await here.writes('app')).toBe(0);
  await kubectl(resume);
  await here.untilWrites('app', 1);
});

test.concurrent.each([
  ['priorityClassName', '--max-changes=20'],
  ['argocdCredentials', 'lockstep-presync'],
  ['shards:', 'team=payments'],
])("the chart's values with %s", async (text, rendered) => {
  const cwd = scratch({ 'values.yaml': example('install', text) });
  const args = ['template', 'lockstep', join(ROOT, 'charts/lockstep'), '--values=values.yaml'];
  expect(await tool('helm', [...args, `--set=image.repository=${REGISTRY}/lockstep`], { cwd })).toContain(rendered);
});
