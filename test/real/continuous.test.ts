// The controller's update job, with a real API server, registry and git.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CONFIG_MAPS, LEASES } from '../../src/kube/resources.js';
import { admin } from '../support/cluster.js';
import { APPLICATIONS, argo, barrier, newConfig, newImage } from '../support/continuous.js';
import { create } from '../support/controller.js';
import { basicAuth, fakeRegistry } from '../support/fake-registry.js';
import { scratch } from '../support/files.js';
import { serve } from '../support/http.js';
import { pushImage } from '../support/images.js';
import { deployment, object } from '../support/objects.js';
import { until } from '../support/wait.js';

const RULES = 'argocd-image-updater.argoproj.io';
const listings = (registry, path) => registry.requests.filter(({ url }) => url.startsWith(`/v2/${path}/tags/`)).length;

test.concurrent('polls turn a pushed tag into one commit for each repository, from one kept clone', async (context) => {
  const [here, image] = await Promise.all([argo(context), newImage()]);
  const config = await newConfig({ shop: image, www: image });
  // The job may not read this Secret, and a public image does not need it.
  const pod = { imagePullSecrets: [{ name: 'pull' }] };
  config.remote.commit({ 'www/workloads.yaml': deployment('www', `${image}:1.0.0`, { pod }) });
  await here.add(config);
  await pushImage(`${image}:1.1.0`);
  const cache = scratch();
  const job = await here.start(['--interval=1s', `--cache-dir=${cache}`]);
  await Promise.all(['shop', 'www'].map((name) => job.untilUpdated(name, `${image}:1.1.0`)));
  expect([config.pushes, config.commits()]).toEqual([1, 2]);
  await pushImage(`${image}:1.2.0`);
  await Promise.all(['shop', 'www'].map((name) => job.untilUpdated(name, `${image}:1.2.0`)));
  expect(config.written('www')).toContain(`${image}:1.2.0`);

  const [pushes, checks] = [config.pushes, job.checks('shop').length];
  await job.untilChecked('shop', checks + 3);
  expect(config.pushes).toBe(pushes);
  expect(await job.metric('argocd_image_updater_images_updated_total{application="shop"}')).toBe(2);
  expect(await job.metric('argocd_image_updater_applications_watched_total')).toBe(2);
  const events = await until('all are announced', async () => {
    const all = await here.events('ImagesUpdated');
    return all.length === 4 && all;
  });
  expect(events.map(({ metadata }) => metadata.annotations)).toContainEqual({
    'argocd-image-updater.image-0/full-image-name': image,
    'argocd-image-updater.image-0/image-name': image.replace(/^[^/]+\//, ''),
    'argocd-image-updater.image-0/old-tag': '1.1.0',
    'argocd-image-updater.image-0/new-tag': '1.2.0',
  });
  const { listen } = await job.untilLogged('serving the status page');
  const { applications } = await (await fetch(`http://${listen}/status.json`)).json();
  expect(applications[0].images).toMatchObject([{ repository: image, state: 'up-to-date', inGit: '1.2.0' }]);
  const clones = join(cache, 'git-v1');
  expect(readdirSync(clones).flatMap((name) => readdirSync(join(clones, name)))).toEqual(['0']);
  expect((await job.kill('SIGTERM')).status).toBe(0);
});

test.concurrent(
  'a hint checks only its image; a change of rules is seen at once, and one of status is not',
  async (context) => {
    const [here, api, db] = await Promise.all([argo(context), newImage(), newImage()]);
    const config = await newConfig({ shop: [api, db], store: db, late: db, other: db });
    const ours = { labels: { shard: 'a' } };
    await here.add(config, ['shop', 'store'], {}, ours);
    await here.add(config, ['other']);
    const job = await here.start(['--match-application-label=shard=a']);
    await Promise.all([job.untilChecked('shop'), job.untilChecked('store')]);
    await Promise.all([pushImage(`${api}:1.1.0`), pushImage(`${db}:1.1.0`), pushImage(`${api}:2.0.0`)]);

    expect(await job.hint(db, 'wrong')).toBe(401);
    await here.patch('store', { status: { sync: { status: 'Synced' } }, metadata: { annotations: { seen: 'now' } } });
    expect(await job.hint(api)).toBe(200);
    await job.untilUpdated('shop', `${api}:1.1.0`);
    expect(config.written('shop')).not.toContain(db);

    await here.patch('shop', { metadata: { annotations: { [`${RULES}/image-list`]: `${api}:2.x` } } });
    await job.untilUpdated('shop', `${api}:2.0.0`);
    await here.add(config, ['late'], { 'write-back-method': 'argocd' }, ours);
    await job.untilUpdated('late', `${db}:1.1.0`);
    const { spec } = await admin.get(APPLICATIONS, { namespace: here.namespace, name: 'late' });
    expect(spec.source.kustomize.images).toEqual([`${db}:1.1.0`]);
    expect([job.checks('store').length, job.checks('other').length, config.commits()]).toEqual([1, 0, 2]);
  },
);

test.concurrent('a registry or a git server that hangs holds only the Applications that need it', async (context) => {
  const [here, image, slow] = await Promise.all([argo(context), newImage(), fakeRegistry()]);
  const [registryHangs, gitHangs] = [barrier(), barrier()];
  for (const tag of ['1.0.0', '1.1.0']) slow.push(`team/db:${tag}`);
  slow.intercept = registryHangs.wait;
  const db = `${slow.host}/team/db`;
  const many = Array.from({ length: 40 }, (_, index) => `db-${index}`);
  const dead = await serve(gitHangs.wait);
  const config = await newConfig({
    ...Object.fromEntries(many.map((name) => [name, db])),
    shop: image,
    www: [image, db],
    never: `${dead.host}/team/api`,
  });
  await Promise.all([
    here.add(config),
    here.add({ images: { stuck: image }, url: `${dead.url}/config.git` }),
    pushImage(`${image}:1.1.0`),
  ]);
  const job = await here.start(['--batch-wait=1s', '--max-concurrent-apps=1']);

  await job.untilUpdated('shop', `${image}:1.1.0`);
  await pushImage(`${image}:1.2.0`);
  await job.hint(image);
  await Promise.all(['shop', 'www'].map((name) => job.untilUpdated(name, `${image}:1.2.0`)));
  await until('both have been asked', () => registryHangs.waiting > 0 && gitHangs.waiting > 1);
  expect(job.checks('db-0')).toEqual([]);

  registryHangs.open();
  await Promise.all([...many, 'www'].map((name) => job.untilUpdated(name, `${db}:1.1.0`)));
  expect(config.written('www')).toContain(`${image}:1.2.0`);
  expect(listings(slow, 'team/db')).toBeLessThanOrEqual(2);
  expect((await job.kill('SIGTERM')).status).toBe(0);
});

test.concurrent(
  'a hint overtakes a poll that began before the push, and the older answer is never written',
  async (context) => {
    const [here, registry] = await Promise.all([argo(context), fakeRegistry()]);
    const image = `${registry.host}/team/api`;
    const config = await newConfig({ shop: image });
    await here.add(config, ['shop'], { 'image-list': `${image}:1.0.0`, 'update-strategy': 'digest' });
    const older = registry.push('team/api:1.0.0', { content: 'older' });
    const held = barrier();
    config.onPush = (count) => count === 1 && held.wait();
    const job = await here.start();
    await until('the poll is pushing', () => held.waiting);

    const newer = registry.push('team/api:1.0.0', { content: 'newer' });
    expect(await Promise.all([1, 2, 3, 4, 5].map(() => job.hint(image)))).toEqual([200, 200, 200, 200, 200]);
    await job.untilUpdated('shop', `${image}:1.0.0@${newer}`);
    held.open();
    await until('the poll has ended', () => job.checks('shop').some(({ images }) => images.length === 0));
    expect(config.written('shop')).not.toContain(older);
    expect(config.commits()).toBe(1);
  },
);

test.concurrent(
  'rules that disagree about a shared value are both held, also when only one is checked',
  async (context) => {
    const [here, image] = await Promise.all([argo(context), newImage()]);
    const config = await newConfig({ shop: image, copy: image });
    const shared = { 'write-back-target': 'kustomization' };
    config.remote.commit({
      'shop/kustomization.yaml': { resources: ['workloads.yaml'], images: [{ name: image, newTag: '1.0.0' }] },
    });
    await here.add(config, ['shop'], { ...shared, 'image-list': `${image}:1.0.x` });
    await pushImage(`${image}:1.1.0`);
    const job = await here.start();
    await job.untilChecked('shop');
    const spec = {
      project: 'default',
      source: { repoURL: config.url, path: 'shop' },
      destination: { name: 'in-cluster' },
    };
    await here.add(config, ['copy'], shared, { spec });
    await job.untilLogged('found', { application: `${here.namespace}/copy`, code: 'target-ambiguous' });
    await until('its owner is told', async () => (await here.events('TargetAmbiguous')).length > 0);
    expect(config.pushes).toBe(0);
  },
);

test.concurrent('a dry run and a pause write nothing, and the work is done when the pause ends', async (context) => {
  const [here, image] = await Promise.all([argo(context), newImage()]);
  const config = await newConfig({ a: image, b: image });
  await Promise.all([here.add(config), pushImage(`${image}:1.1.0`)]);
  const dry = await here.start(['--dry-run']);
  await dry.untilLogged('would update', {}, 2);
  await dry.kill();

  await create(here.namespace, object('v1', 'ConfigMap', 'lockstep-pause'));
  const job = await here.start(['--max-changes=1']);
  await job.untilLogged('would update');
  expect([config.pushes, await here.events('ImagesUpdated')]).toEqual([0, []]);
  await here.patch('lockstep-pause', { data: { paused: 'false' } }, CONFIG_MAPS);
  await job.untilUpdated('a', `${image}:1.1.0`);

  await job.untilChecked('b', 2);
  const checks = job.checks('b').length;
  await job.hint(image);
  await job.untilChecked('b', checks + 1);
  expect(job.logs('updated')).toHaveLength(1);
  expect(config.commits()).toBe(1);
});

test.concurrent(
  'a standby passes hints on, and a leader that is killed in its push loses and repeats nothing',
  async (context) => {
    const [here, image] = await Promise.all([argo(context), newImage()]);
    const [landing, lost] = await Promise.all([newConfig({ shop: image }), newConfig({ www: image })]);
    await Promise.all([here.add(landing), here.add(lost)]);
    const flags = ['--leader-election', '--lease-duration=10m'];
    const leader = await here.start(flags, { POD_NAME: 'first' });
    const standby = await here.start(flags, { POD_NAME: 'second' });
    await Promise.all([leader.untilChecked('shop'), leader.untilChecked('www')]);

    const held = barrier();
    landing.onPush = held.wait;
    lost.onPush = (count) => count === 1 && held.wait().then(() => 'drop');
    await pushImage(`${image}:1.1.0`);
    expect(await standby.hint(image)).toBe(200);
    await until('both pushes are under way', () => held.waiting === 2);
    const box = { namespace: here.namespace, name: 'lockstep-hints' };
    await until('the box is empty', async () => !(await admin.get(CONFIG_MAPS, box)).data);
    expect(standby.logs('checked')).toEqual([]);
    // Its git processes outlive it here, as they would not in a pod.
    leader.running.child.kill('SIGKILL');
    held.open();
    await until('one push has landed', () => landing.commits() === 1);

    await standby.kill();
    await admin.delete(LEASES, { namespace: here.namespace, name: 'lockstep' });
    const next = await here.start(flags, { POD_NAME: 'third' });
    await Promise.all([next.untilChecked('shop'), next.untilChecked('www')]);
    expect([landing.commits(), lost.commits(), landing.pushes]).toEqual([1, 1, 1]);
    expect(lost.written('www')).toContain(`${image}:1.1.0`);
  },
);

test.concurrent('a leader that is deposed while it asks the registry writes nothing', async (context) => {
  const [here, registry] = await Promise.all([argo(context), fakeRegistry()]);
  for (const tag of ['1.0.0', '1.1.0']) registry.push(`team/api:${tag}`);
  const held = barrier();
  registry.intercept = held.wait;
  const config = await newConfig({ shop: `${registry.host}/team/api` });
  await here.add(config);
  const job = await here.start(['--leader-election', '--lease-duration=30s']);
  await until('it is asking', () => held.waiting);
  const spec = { holderIdentity: 'another', leaseDurationSeconds: 3600 };
  await here.patch('lockstep', { spec }, LEASES);
  await job.untilLogged('no longer leading');
  held.open();
  await until('its pass has ended', async () => (await job.metric('lockstep_update_pass_seconds_count')) > 0);
  expect(config.pushes).toBe(0);
});

test.concurrent('its own login serves only where it is lent, and registries.conf is read again', async (context) => {
  const [here, registry] = await Promise.all([argo(context), fakeRegistry({ login: 'robot:pass-1', auth: 'basic' })]);
  const [lent, kept] = ['lent', 'kept'].map((name) => `${registry.host}/${name}/api`);
  for (const name of ['lent/api:1.0.0', 'lent/api:1.1.0', 'kept/api:1.0.0', 'kept/api:1.1.0']) registry.push(name);
  await here.add(await newConfig({ lent, kept }));
  const auths = { [registry.host]: { auth: basicAuth('robot:pass-1').slice('Basic '.length) } };
  const folder = scratch({ 'config.json': JSON.stringify({ auths }), 'registries.conf': 'registries: []\n' });
  const conf = join(folder, 'registries.conf');
  const flags = [`--lend-registry-credentials=${registry.host}/lent/*`, `--registries-conf-path=${conf}`];
  const job = await here.start(flags, { DOCKER_CONFIG: folder, LOGIN: 'robot:pass-1' });
  await job.untilUpdated('lent', `${lent}:1.1.0`);
  expect(await job.untilChecked('kept')).toMatchObject({ errors: 1 });
  expect(registry.requests.filter(({ url, headers }) => url.includes('/kept/') && headers.authorization)).toEqual([]);

  writeFileSync(conf, 'registries: [');
  await job.hint(lent);
  await job.untilLogged('registries.conf is not usable; the last good one stays');
  const entry = { name: 'own', prefix: registry.host, api_url: registry.url, credentials: 'env:LOGIN' };
  writeFileSync(conf, JSON.stringify({ registries: [entry] }));
  await job.hint(kept);
  await job.untilUpdated('kept', `${kept}:1.1.0`);
  expect(job.running.stderr).not.toContain('pass-1');
});
