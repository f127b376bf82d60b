// Each kind of workload, and Reloader's and Wave's annotations and flags. No pod runs.
import { createHash } from 'node:crypto';
import { afterAll, describe, test } from 'vitest';
import * as kinds from '../../src/kube/resources.js';
import { admin, defineResource, newNamespace } from '../support/cluster.js';
import { AUTO, create, mounting, reader, scene } from '../support/controller.js';
import { serve } from '../support/http.js';
import { configMap, object, secret, secretVariable } from '../support/objects.js';
import { until } from '../support/wait.js';

const { CONFIG_MAPS, CRON_JOBS, DAEMON_SETS, JOBS, ROLLOUTS, SECRETS, STATEFUL_SETS } = kinds;
const CSI = 'secrets-store.csi.x-k8s.io/v1';
const PW = secret('pw', { auth: 'one', other: 'x' });
const WAVE = { 'wave.pusher.com/update-on-config-change': 'true' };

const [MOUNTS, CLASSES] = await Promise.all([
  defineResource(CSI, 'SecretProviderClassPodStatus'),
  defineResource(CSI, 'SecretProviderClass'),
  defineResource(ROLLOUTS.apiVersion, 'Rollout'),
]);
afterAll(async () => {
  const definitions = kinds.resource('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { namespaced: false });
  const names = [MOUNTS, CLASSES, ROLLOUTS].map(({ plural, apiVersion }) => `${plural}.${apiVersion.split('/')[0]}`);
  for (const name of names) await admin.delete(definitions, { name });
  for (const name of names) await until(`${name} is gone`, async () => !(await admin.get(definitions, { name })));
});

const variablesOf = ({ spec }) => spec.template.spec.containers[0].env ?? [];
const jobSpec = { suspend: true, template: { spec: { ...reader('job').spec.template.spec, restartPolicy: 'Never' } } };
const cronJob = (name, annotations) =>
  object('batch/v1', 'CronJob', name, {
    annotations,
    spec: { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: jobSpec } },
  });

describe.concurrent('kinds', () => {
  test('StatefulSets, DaemonSets and subPath readers roll; Rollouts restart, also by workloadRef', async (context) => {
    const rollout = (name, annotations, spec) => object(ROLLOUTS.apiVersion, 'Rollout', name, { annotations, spec });
    const here = await scene(
      context,
      PW,
      reader('set', { kind: 'StatefulSet' }),
      reader('daemon', { kind: 'DaemonSet', pod: { nodeSelector: { none: 'none' } } }),
      reader('file', mounting({ secret: { secretName: 'pw' } }, { subPath: 'auth' })),
      reader('lender'),
      rollout('borrower', AUTO, {
        replicas: 0,
        workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'lender' },
      }),
      rollout('rolls', AUTO, reader('rolls').spec),
      rollout('restarts', { ...AUTO, 'reloader.stakater.com/rollout-strategy': 'restart' }, reader('restarts').spec),
    );
    const controller = await here.start();
    await here.setSecret({ auth: 'two' });
    await controller.untilLogged('restarted', {}, 6);
    const [borrower, rolls, restarts] = await Promise.all(
      ['borrower', 'rolls', 'restarts'].map((name) => here.get(name, ROLLOUTS)),
    );
    context
      .expect([borrower, rolls, restarts].map(({ metadata, spec }) => [metadata.generation, 'restartAt' in spec]))
      .toEqual([
        [2, true],
        [2, false],
        [2, true],
      ]);
    context.expect(variablesOf(rolls).map(({ name }) => name)).toEqual(['P', 'STAKATER_PW_SECRET']);
    const writes = [
      here.writes('set', STATEFUL_SETS),
      here.writes('daemon', DAEMON_SETS),
      here.writes('file'),
      here.writes('lender'),
    ];
    context.expect(await Promise.all(writes)).toEqual([1, 1, 1, 0]);
  });

  test('the pods of an OnDelete StatefulSet are evicted one at a time', async (context) => {
    const here = await scene(
      context,
      PW,
      reader('set', { kind: 'StatefulSet', replicas: 2, spec: { updateStrategy: { type: 'OnDelete' } } }),
    );
    const controller = await here.start();
    const old = await here.pods('set');
    const uids = async () => (await here.pods('set')).map(({ metadata }) => metadata.uid);
    await here.setSecret({ auth: 'two' });
    await until('the last pod is replaced', async () => ![undefined, old[1].metadata.uid].includes((await uids())[1]));
    const passes = () => controller.metric('reloader_reconcile_total{result="success"}');
    const before = await passes();
    await until('it has looked again', async () => (await passes()) > before + 2);
    context.expect([(await uids())[0], controller.logs('restarted')]).toEqual([old[0].metadata.uid, []]);
    await here.makeReady('set', { count: 2, except: old });
    await controller.untilLogged('restarted');
    context.expect([await here.writes('set', STATEFUL_SETS), controller.logs('restarting').length]).toEqual([0, 1]);
  });

  test("an operator's Deployment is evicted, within its disruption budget", async (context) => {
    const annotations = { ...AUTO, 'reloader.stakater.com/rollout-strategy': 'restart' };
    const budgets = kinds.resource('policy/v1', 'PodDisruptionBudget');
    const budget = object('policy/v1', budgets.kind, 'app', {
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'app' } } },
    });
    const here = await scene(context, PW, reader('app', { replicas: 1, annotations }), budget);
    const { uid } = (await here.get('pw', SECRETS)).metadata;
    await here.patch('app', {
      metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Secret', name: 'pw', uid, controller: true }] },
    });
    await here.start(['--restart-timeout=200ms']);
    const old = await here.pods('app');
    await here.setSecret({ auth: 'two' });
    context.expect(await here.untilEvent('RotationHalted', 'app')).toContain('has not finished');
    context.expect((await here.pods('app'))[0].metadata.uid).toBe(old[0].metadata.uid);
    await admin.delete(budgets, { namespace: here.namespace, name: 'app' });
    await here.makeReady('app', { except: old });
    context.expect(await here.writes('app')).toBe(0);
  });

  test('a suspended CronJob runs only by its own annotation', async (context) => {
    const here = await scene(
      context,
      PW,
      cronJob('asked', AUTO),
      cronJob('unasked'),
      reader('plain', { annotations: {} }),
    );
    const controller = await here.start(['--auto-reload-all']);
    await here.setSecret({ auth: 'two' });
    context.expect(await controller.untilLogged('source changed')).toMatchObject({ workloads: 2 });
    await controller.untilLogged('restarted', {}, 2);
    const { uid } = (await here.get('asked', CRON_JOBS)).metadata;
    context
      .expect(await admin.list(JOBS, here))
      .toMatchObject([
        { metadata: { ownerReferences: [{ uid }], annotations: { 'cronjob.kubernetes.io/instantiate': 'manual' } } },
      ]);
    context.expect(await here.writes('plain')).toBe(1);
  });

  test('a Job is not lost when the controller dies between its deletion and its creation', async (context) => {
    const job = object('batch/v1', 'Job', 'migrate', { annotations: AUTO, labels: { team: 'a' }, spec: jobSpec });
    job.metadata.finalizers = ['example.com/hold'];
    const here = await scene(context, PW, job);
    const [first, old] = [await here.start(), await here.get('migrate', JOBS)];
    await here.setSecret({ auth: 'two' });
    await until('it is being deleted', async () => (await here.get('migrate', JOBS)).metadata.deletionTimestamp);
    await first.kill();
    await here.patch('migrate', { metadata: { finalizers: null } }, JOBS);
    await until('it is gone', async () => !(await here.get('migrate', JOBS)));
    await here.start();
    const { metadata } = await until('it is back', () => here.get('migrate', JOBS));
    context.expect(metadata).toMatchObject({ labels: { team: 'a' }, annotations: AUTO });
    context.expect(metadata.uid).not.toBe(old.metadata.uid);
    await until('its copy is gone', async () => !(await here.get(`lockstep-job-${old.metadata.uid}`, SECRETS)));
  });
});

describe.concurrent('Reloader', () => {
  test('a malformed annotation is warned of once, and the rest still works', async (context) => {
    const here = await scene(
      context,
      secret('good', { a: '1' }),
      reader('app', { env: [], annotations: { 'secret.reloader.stakater.com/reload': 'cfg[,good' } }),
      reader('idle', {
        env: [secretVariable('A', 'good', 'a')],
        annotations: { 'deployment.reloader.stakater.com/pause-period': '5m' },
      }),
    );
    const controller = await here.start(['--interval=100ms']);
    context.expect(await here.untilEvent('InvalidAnnotation', 'app')).toContain('"cfg[" is not a pattern');
    context
      .expect(await here.untilEvent('InvalidAnnotation', 'idle'))
      .toContain('no annotation such as reloader.stakater.com/auto');
    await here.setSecret({ b: 'a key that nothing reads' }, 'good');
    await controller.untilLogged('restarted', { name: 'app' });
    const [{ name, value }] = variablesOf(await here.get('app'));
    context.expect([name, value]).toEqual(['STAKATER_GOOD_SECRET', context.expect.stringMatching(/^[0-9a-f]{40}$/)]);
    context.expect(value).not.toBe(createHash('sha1').update('a=1;b=a key that nothing reads').digest('hex'));
    context.expect([await here.writes('idle'), controller.logs('invalid-config').length]).toEqual([0, 2]);
  });

  test('the flags for creation and deletion work, also with Secrets ignored', async (context) => {
    const app = reader('app', { env: [], container: { envFrom: [{ configMapRef: { name: 'cfg', optional: true } }] } });
    const here = await scene(context, app);
    const controller = await here.start([
      '--reload-on-create=true',
      '--reload-on-delete',
      'true',
      '--resources-to-ignore=secrets',
    ]);
    await create(here.namespace, configMap('cfg', { a: '1' }));
    await controller.untilLogged('restarted');
    await admin.delete(CONFIG_MAPS, { namespace: here.namespace, name: 'cfg' });
    await controller.untilLogged('restarted', {}, 2);
    context.expect(await here.writes('app')).toBe(2);
  });

  test('a renamed annotation, the annotations strategy, an alert and the metrics', async (context) => {
    const sink = await serve((request, response) => response.end());
    const here = await scene(context, PW, reader('app', { annotations: { 'example.com/auto': 'true' } }));
    const alerts = {
      ALERT_ON_RELOAD: 'true',
      ALERT_WEBHOOK_URL: sink.url,
      ALERT_SINK: 'slack',
      ALERT_ADDITIONAL_INFO: 'lab',
    };
    const env = { ...alerts, KUBERNETES_NAMESPACE: here.namespace, METRICS_COUNT_BY_NAMESPACE: 'enabled' };
    const controller = await here.start(['--reload-strategy=annotations', '--auto-annotation=example.com/auto'], {
      env,
      all: true,
    });
    await here.setSecret({ auth: 'two' });
    const { body } = await until('the alert has come', () => sink.requests[0]);
    context
      .expect(JSON.parse(body).attachments[0].text)
      .toMatch(/^lab : .* \*pw\* of type \*SECRET\* .* \*app\* of type \*Deployment\*/);
    const { annotations } = (await here.get('app')).spec.template.metadata;
    const from = JSON.parse(annotations['reloader.stakater.com/last-reloaded-from']);
    context
      .expect(from)
      .toMatchObject({ type: 'SECRET', name: 'pw', namespace: here.namespace, containerRefs: ['app'] });
    const series = [
      '{success="true"}',
      `_by_namespace{success="true",namespace="${here.namespace}"}`,
      '{success="false"}',
    ];
    context
      .expect(await Promise.all(series.map((end) => controller.metric(`reloader_reload_executed_total${end}`))))
      .toEqual([1, 1, 0]);
  });

  test('with a webhook it posts each change, also after a failure, and restarts nothing', async (context) => {
    const sink = await serve((request, response) => response.writeHead(sink.requests.length > 1 ? 200 : 500).end());
    const here = await scene(context, PW, reader('app'));
    const controller = await here.start([`--webhook-url=${sink.url}/hook`]);
    await here.setSecret({ auth: 'two' });
    await controller.untilLogged('source changed', { source: 'Secret pw', workloads: 0 });
    context
      .expect(sink.requests.map(({ body }) => String(body)))
      .toEqual(Array(2).fill('{"webhook":"update successful"}'));
    context.expect(await here.writes('app')).toBe(0);
  });

  test('a pause period ends after a crash', async (context) => {
    const [period, since] = ['pause-period', 'paused-at'].map((name) => `deployment.reloader.stakater.com/${name}`);
    const here = await scene(context, PW, reader('app', { replicas: 1, annotations: { ...AUTO, [period]: '1h' } }));
    const [first, old] = [await here.start(), await here.pods('app')];
    await here.setSecret({ auth: 'two' });
    await first.untilLogged('restarting');
    await first.kill();
    const paused = await here.get('app');
    context.expect([paused.spec.paused, Date.parse(paused.metadata.annotations[since]) > 0]).toEqual([true, true]);
    await here.patch('app', { metadata: { annotations: { [since]: '2020-01-01T00:00:00Z' } } });
    const second = await here.start();
    await here.makeReady('app', { except: old });
    await second.untilIdle();
    const { spec, metadata } = await here.get('app');
    context
      .expect([spec.paused, metadata.annotations[since], spec.template])
      .toEqual([undefined, undefined, paused.spec.template]);
  });

  test('new versions that the CSI driver mounts in two pods make one restart', async (context) => {
    const status = (version) => ({ secretProviderClassName: 'vault', objects: [{ id: 'secret/db', version }] });
    const mounts = ['a', 'b'].map((name) => object(CSI, MOUNTS.kind, name, { status: status('1') }));
    const csi = { driver: 'secrets-store.csi.k8s.io', volumeAttributes: { secretProviderClass: 'vault' } };
    const here = await scene(context, object(CSI, CLASSES.kind, 'vault'), ...mounts, reader('app', mounting({ csi })));
    const controller = await here.start(['--enable-csi-integration']);
    await here.patch('a', { status: status('2') }, MOUNTS);
    await controller.untilLogged('restarted');
    await here.patch('b', { status: status('2') }, MOUNTS);
    await until('the second is seen', () => controller.metric('reloader_skipped_total{reason="no_data_change"}'));
    context
      .expect([await here.writes('app'), variablesOf(await here.get('app'))[0].name])
      .toEqual([1, 'STAKATER_VAULT_SECRETPROVIDERCLASS']);
  });

  test('selectors limit the namespaces and the sources', async (context) => {
    const env = [secretVariable('P', 'pw', 'auth'), secretVariable('Q', 'unlabelled', 'auth')];
    const objects = [
      secret('pw', { auth: 'one' }, { labels: { watch: 'yes' } }),
      secret('unlabelled', { auth: 'one' }),
      reader('app', { env }),
    ];
    const [here, there] = await Promise.all([scene(context, ...objects), scene(context, ...objects)]);
    const flags = [
      `--namespace-selector=kubernetes.io/metadata.name:${here.namespace}`,
      '--resource-label-selector=watch:*',
    ];
    const controller = await here.start([...flags, '--namespaces-to-ignore=kube-system'], { all: true });
    await there.setSecret({ auth: 'two' });
    await here.setSecret({ auth: 'two' }, 'unlabelled');
    await here.setSecret({ auth: 'two' });
    await controller.untilLogged('restarted');
    context
      .expect(controller.logs('source changed'))
      .toMatchObject([{ namespace: here.namespace, source: 'Secret pw' }]);
    context.expect([await here.writes('app'), await there.writes('app')]).toEqual([1, 0]);
  });
});

test("Wave's annotations stamp nothing at first, and follow an extra source in another namespace", async (context) => {
  const far = await newNamespace(context);
  await create(far, configMap('shared', { 'private-name': '1' }));
  const here = await scene(
    context,
    PW,
    reader('app', { annotations: { ...WAVE, 'wave.pusher.com/extra-configmaps': `${far}/shared` } }),
  );
  const controller = await here.start([
    `--namespaces=${far}`,
    '--sync-period=10h',
    '--update-rate=1',
    '--update-burst=1',
    '--enable-webhooks=true',
  ]);
  await controller.untilIdle();
  context.expect(await here.writes('app')).toBe(0);
  await admin.patch(CONFIG_MAPS, { namespace: far, name: 'shared' }, { data: { 'private-name': '2' } });
  context
    .expect(await here.untilEvent('ConfigChanged', 'app'))
    .toBe(`Restarting for a change in ConfigMap ${far}/shared`);
  const hash = async () => (await here.get('app')).spec.template.metadata.annotations['wave.pusher.com/config-hash'];
  const first = await hash();
  context.expect(first).toMatch(/^[0-9a-f]{64}$/);
  await here.setSecret({ auth: 'two' });
  await until('the hash is new', async () => (await hash()) !== first);
});
