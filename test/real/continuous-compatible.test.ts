// argocd-image-updater's commands, ports and ImageUpdater status.
import { Agent, fetch } from 'undici';
import { expect, test } from 'vitest';
import { admin } from '../support/cluster.js';
import { argo, IMAGE_UPDATERS, newConfig, newImage, tokenFor, WEBHOOK } from '../support/continuous.js';
import { create } from '../support/controller.js';
import { git } from '../support/git.js';
import { pushImage } from '../support/images.js';
import { object } from '../support/objects.js';
import { until } from '../support/wait.js';

const QUIET = ['--status-listen=off', '--batch-wait=1h', '--registry-timeout=5m'];
const LOG = { IMAGE_UPDATER_LOGFORMAT: 'json', IMAGE_UPDATER_LOGLEVEL: 'trace' };
const REVIEWS = [
  { apiGroups: ['authentication.k8s.io'], resources: ['tokenreviews'], verbs: ['create'] },
  { apiGroups: ['authorization.k8s.io'], resources: ['subjectaccessreviews'], verbs: ['create'] },
];

test.concurrent(
  "`run` works with version 1's arguments and variables, and keeps an ImageUpdater's status",
  async (context) => {
    const [here, image] = await Promise.all([argo(context, REVIEWS), newImage()]);
    const { namespace } = here;
    const config = await newConfig({ shop: image, www: image });
    await Promise.all([here.add(config, undefined, {}, { annotations: {} }), pushImage(`${image}:1.1.0`)]);
    const refsFor = (range) => [{ namePattern: '*', images: [{ alias: 'api', imageName: `${image}:${range}` }] }];
    const spec = { writeBackConfig: { method: 'git' }, applicationRefs: refsFor('1.0.x') };
    const updater = object(IMAGE_UPDATERS.apiVersion, 'ImageUpdater', 'all', { spec });
    updater.metadata.finalizers = ['resources-finalizer.argocd-image-updater.argoproj.io'];
    await create(namespace, updater);
    const args = ['--metrics-bind-address=127.0.0.1:0', 'run', '--health-probe-bind-address=127.0.0.1:0', ...QUIET];
    const env = { ...LOG, IMAGE_UPDATER_INTERVAL: '1h', GIT_COMMIT_USER: '', ENABLE_WEBHOOK: 'false' };
    const job = here.launch(
      [...args, '--leader-election=false', '--warmup-cache=false', '--git-commit-sign-off=true'],
      env,
    );
    const read = () => admin.get(IMAGE_UPDATERS, { namespace, name: 'all' });
    const statusAt = (generation, isComplete = () => true) =>
      until(`generation ${generation} is observed`, async () => {
        const { status } = await read();
        return status.observedGeneration === generation && isComplete(status) && status;
      });
    const reasons = ({ conditions }) =>
      conditions.map(({ type, status, reason }) => `${type}=${status} ${reason}`).sort();
    const first = await statusAt(1);
    expect(first).toMatchObject({ applicationsMatched: 2, imagesManaged: 2 });
    expect(reasons(first)).toEqual(['Error=False NoErrors', 'Ready=True ReconcileSucceeded', 'Reconciling=False Idle']);
    expect(first.lastUpdatedAt).toBeUndefined();

    await here.patch('all', { spec: { applicationRefs: refsFor('1.x') } }, IMAGE_UPDATERS);
    expect((await statusAt(2)).recentUpdates).toMatchObject([
      { alias: 'api', image, newVersion: '1.1.0', applicationsUpdated: 2, message: 'Updated from 1.0.0 to 1.1.0.' },
    ]);
    expect(git(config.remote.path, 'log', '-1')).toMatch(/Signed-off-by: argocd-image-updater <noreply@argoproj.io>/);
    await here.patch('all', { spec: { applicationRefs: refsFor('9.x') } }, IMAGE_UPDATERS);
    const failing = await statusAt(3);
    expect(reasons(failing)).toContain('Error=True PartialErrors');
    expect(failing.recentUpdates).toHaveLength(1);

    expect(job.logs('a flag has no effect')).toMatchObject([{ flag: '--warmup-cache' }]);
    expect([(await job.fetch('/readyz')).status, (await job.fetch('/metrics')).status]).toEqual([200, 404]);
    const { listen } = await job.untilLogged('serving', { path: '/metrics' });
    const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
    const scrape = (token) =>
      fetch(`https://${listen}/metrics`, { dispatcher, headers: { authorization: `Bearer ${token}` } });
    const readers = await Promise.all([
      tokenFor(namespace),
      tokenFor(namespace, [{ nonResourceURLs: ['/metrics'], verbs: ['get'] }]),
    ]);
    const replies = await Promise.all(['nobody', ...readers].map(scrape));
    expect(replies.map(({ status }) => status)).toEqual([401, 403, 200]);
    expect(await replies[2].text()).toContain(
      `argocd_image_updater_images_updated_total{image_updater_cr_name="all",image_updater_cr_namespace="${namespace}"} 2`,
    );
    await dispatcher.destroy();

    await admin.delete(IMAGE_UPDATERS, { namespace, name: 'all' });
    await until('it is gone', async () => !(await read()));
  },
);

test.concurrent(
  "`run --once` takes version 0's flags and tells the result, and `webhook` waits for a hint",
  async (context) => {
    const [here, image] = await Promise.all([argo(context), newImage()]);
    const config = await newConfig({ shop: image, www: image, typo: image });
    await here.add(config, ['shop', 'www']);
    await here.add(config, ['typo'], { 'image-list': `${image}:9.x` });
    await pushImage(`${image}:1.1.0`);
    const once = (...flags) => here.launch(['run', '--once', ...QUIET, ...flags], LOG).running.ended;
    const old = ['--match-application-name=s*', '--max-concurrency=2', '--argocd-auth-token=not-shown'];
    const [named, forbidden] = await Promise.all([once(...old), once('--application-namespace=default')]);
    expect([named.status, forbidden.status, config.commits()]).toEqual([0, 3, 1]);
    expect(named.stderr).toContain('"flag":"--argocd-auth-token"');
    expect(named.stderr).not.toContain('not-shown');
    expect(forbidden.stderr).toMatch(/lockstep: .*applications/);
    expect(await here.events('ImagesUpdated')).toHaveLength(1);
    expect((await once('--dry-run=true')).status).toBe(1);

    const job = here.launch(['webhook', ...WEBHOOK.slice(1), ...QUIET], LOG);
    await job.untilLogged('polling');
    await pushImage(`${image}:1.2.0`);
    await job.hint(image);
    await job.untilUpdated('www', `${image}:1.2.0`);
    expect(job.logs('updated', { to: `${image}:1.1.0` })).toEqual([]);

    await job.kill();
    await create(here.namespace, object('v1', 'ConfigMap', 'lockstep-pause'));
    expect(await once()).toMatchObject({ status: 3, stderr: expect.stringContaining('nothing was written') });
  },
);
