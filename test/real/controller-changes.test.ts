// Which changes restart what, and when. No pod runs: the tests report their readiness.
import { describe, test } from 'vitest';
import { CONFIG_MAPS, PODS, resource, SECRETS, STATEFUL_SETS } from '../../src/kube/resources.js';
import { selfSigned } from '../support/certificates.js';
import { admin } from '../support/cluster.js';
import { create, mounting, reader, ROTATE, scene } from '../support/controller.js';
import { configMap, secret, secretVariable } from '../support/objects.js';
import { until } from '../support/wait.js';

const PW = secret('pw', { auth: 'one', other: 'x' });
const fromConfig = (key, optional) => ({
  name: key.toUpperCase(),
  valueFrom: { configMapKeyRef: { name: 'cfg', key, optional } },
});
const AFTER_DB = { ...ROTATE, 'lockstep/after': 'db' };

/** While paused, the controller sees each change and waits, however slow the machine is. */
async function pause(here, controller) {
  await create(here.namespace, configMap('lockstep-pause', {}));
  await controller.untilLogged('paused');
  return () => admin.delete(CONFIG_MAPS, { namespace: here.namespace, name: 'lockstep-pause' });
}

describe.concurrent('what restarts', () => {
  test('only the reader of the changed key, and not for metadata, an install or an opt-in', async (context) => {
    const readers = [reader('a', { env: [fromConfig('x')] }), reader('b', { env: [fromConfig('y')] })];
    const here = await scene(context, configMap('cfg', { x: '1', y: '1' }), ...readers);
    const controller = await here.start(['--reload-on-create=true']);
    await create(here.namespace, PW, reader('new', { replicas: 1 }));
    await until('the new source is recorded', async () =>
      (await here.record()).histories.get(`${here.namespace}/Secret/pw`),
    );
    await here.patch('cfg', { metadata: { labels: { edited: 'yes' } } }, CONFIG_MAPS);
    await here.setConfig({ x: '2' });
    await controller.untilLogged('restarted', { name: 'a' });
    await controller.untilIdle();
    context.expect(await Promise.all(['a', 'b', 'new'].map((name) => here.writes(name)))).toEqual([1, 0, 0]);
    context.expect(await here.untilEvent('Reloaded', 'a')).toBe('Restarting for a change in ConfigMap cfg (x)');
  });

  test('two edits make one restart, and a pause holds it back until it is lifted', async (context) => {
    const both = reader('app', { env: [fromConfig('x'), secretVariable('P', 'pw', 'auth')] });
    const here = await scene(context, PW, configMap('cfg', { x: '1' }), both);
    const controller = await here.start();
    const resume = await pause(here, controller);
    await here.setConfig({ x: '2' });
    await here.setSecret({ auth: 'two' });
    await controller.untilLogged('source changed', {}, 2);
    context.expect(await here.untilEvent('RestartPending', 'app')).toContain('paused');
    context.expect([await here.writes('app'), await controller.metric('lockstep_paused')]).toEqual([0, 1]);
    await resume();
    await controller.untilLogged('restarted');
    const { metadata, spec } = await here.get('app');
    const names = spec.template.spec.containers[0].env.map(({ name }) => name).sort();
    context
      .expect([metadata.generation, names])
      .toEqual([2, ['P', 'STAKATER_CFG_CONFIGMAP', 'STAKATER_PW_SECRET', 'X']]);
  });

  test('a writer that never rests still gets a restart, and its last value gets one too', async (context) => {
    const here = await scene(context, PW, reader('app'));
    const controller = await here.start(['--quiet-period=1s', '--max-wait=2s']);
    const began = Date.now();
    let count = 0;
    await until(
      'a restart comes',
      async () => (await here.setSecret({ auth: `v${count++}` })) && (await here.writes('app')) > 0,
    );
    await here.setSecret({ auth: 'last', other: 'marks the last' });
    await until('the last is seen', () => controller.logs('source changed').some(({ keys }) => keys.includes('other')));
    await until('it is applied', () => /"other"[^]*"restarting"[^]*"restarted"/.test(controller.running.stderr));
    context.expect(await here.writes('app')).toBeLessThanOrEqual((Date.now() - began) / 1000 + 1);
  });

  test('a release just after the change makes a second rollout needless', async (context) => {
    const here = await scene(context, PW, reader('app', { replicas: 1 }));
    const controller = await here.start();
    const [old, resume] = [await here.pods('app'), await pause(here, controller)];
    await here.setSecret({ auth: 'two' });
    await here.patch(
      'app',
      { spec: { template: { spec: { containers: [{ name: 'app', image: 'next:2' }] } } } },
      undefined,
      'strategic',
    );
    await controller.untilLogged('source changed');
    await resume();
    await until('the rollout is joined', () => controller.metric('lockstep_restarts_pending{state="restarting"}'));
    await here.makeReady('app', { except: old });
    await controller.untilIdle();
    context.expect([await here.writes('app'), controller.logs('restarting')]).toEqual([1, []]);
  });

  test('a value that changes back restarts only pods that started in between', async (context) => {
    const here = await scene(context, PW, reader('kept', { replicas: 1 }), reader('between', { replicas: 1 }));
    const controller = await here.start();
    const resume = await pause(here, controller);
    await here.setSecret({ auth: 'two' });
    await controller.untilLogged('source changed');
    const old = await here.pods('between');
    await admin.delete(PODS, old[0].metadata);
    await here.makeReady('between', { except: old });
    await here.setSecret({ auth: 'one' });
    context.expect(await controller.untilLogged('source changed', {}, 2)).toMatchObject({ workloads: 1 });
    await resume();
    await here.untilWrites('between', 1);
    context.expect(await here.writes('kept')).toBe(0);
  });

  test('a missing required source restarts nothing until it is back', async (context) => {
    const app = reader('app', { env: [fromConfig('x'), secretVariable('P', 'pw', 'auth')] });
    const here = await scene(context, PW, configMap('cfg', { x: '1' }), app, reader('other'));
    const controller = await here.start(['--reload-on-delete=true']);
    await admin.delete(SECRETS, { namespace: here.namespace, name: 'pw' });
    await controller.untilLogged('source changed', { event: 'delete' });
    await here.setConfig({ x: '2' });
    context.expect(await here.untilEvent('SourceMissing', 'app')).toContain('Secret pw, which is missing');
    context.expect(await here.writes('app')).toBe(0);
    await create(here.namespace, PW);
    await controller.untilLogged('restarted', { name: 'app' });
    context.expect([await here.writes('app'), await here.writes('other')]).toEqual([1, 0]);
  });

  test('a split is warned of where only some readers opted in', async (context) => {
    const here = await scene(context, PW, reader('in'), reader('out', { annotations: {} }));
    await here.start();
    await here.setSecret({ auth: 'two' });
    context
      .expect(await here.untilEvent('ValueSplit', 'pw'))
      .toMatch(/stays in Deployment out.*lockstep rotate secret\/pw/);
    await Promise.all([here.untilEvent('ValueSplit', 'out'), here.untilWrites('in', 1)]);
    context.expect(await here.writes('out')).toBe(0);
  });

  test('a dry run reports, and writes nothing at all', async (context) => {
    const here = await scene(context, PW, reader('app', { replicas: 1 }));
    const controller = await here.start(['--dry-run', '--leader-election']);
    await here.setSecret({ auth: 'two' });
    await controller.untilLogged('would restart', { name: 'app' });
    context.expect((await controller.kill('SIGTERM')).status).toBe(0);
    const objects = [...(await admin.list(SECRETS, here)), ...(await admin.list(CONFIG_MAPS, here))];
    context.expect(objects.filter(({ metadata }) => metadata.name.startsWith('lockstep'))).toEqual([]);
    context.expect([await here.writes('app'), await here.events('Reloaded')]).toEqual([0, []]);
  });
});

describe.concurrent('order and limits', () => {
  test('a client waits for its server, and is held back while that has failed', async (context) => {
    const [db, app] = [
      reader('db', { replicas: 1, annotations: {} }),
      reader('app', { annotations: { 'lockstep/after': 'db' } }),
    ];
    const here = await scene(context, secret('pw', { auth: 'one' }, { annotations: ROTATE }), db, app);
    const controller = await here.start(['--restart-timeout=200ms']);
    const old = await here.pods('db');
    await here.setSecret({ auth: 'two' });
    context
      .expect(await here.untilEvent('RotationHalted', 'db'))
      .toMatch(/has not finished.*holds back Deployment app/);
    context.expect(await here.untilEvent('RestartPending', 'app')).toContain('Deployment db must finish first');
    context.expect([await here.writes('db'), await here.writes('app')]).toEqual([1, 0]);
    await here.makeReady('db', { except: old });
    await controller.untilLogged('restarted', { name: 'app' });
    context.expect([await here.writes('db'), await here.writes('app')]).toEqual([1, 1]);
    context.expect(controller.logs('rotation-halted', { name: 'db' })).toHaveLength(1);
  });

  test('a client of an optional Secret that appears restarts once the server is up', async (context) => {
    const here = await scene(
      context,
      reader('app', { annotations: AFTER_DB, env: [secretVariable('P', 'pw', 'auth', true)] }),
    );
    await create(here.namespace, reader('db', { replicas: 1, annotations: ROTATE }));
    const controller = await here.start();
    await create(here.namespace, PW);
    context.expect(await here.untilEvent('RestartPending', 'app')).toContain('Deployment db, which is not ready');
    context.expect(await here.writes('app')).toBe(0);
    await here.makeReady('db');
    await controller.untilLogged('restarted', { name: 'app' });
    context.expect([await here.writes('db'), await here.writes('app')]).toEqual([0, 1]);
  });

  test('a pod stays stale until every container that reads the key has started again', async (context) => {
    const pair = reader('pair', { replicas: 1, annotations: ROTATE });
    const [first] = pair.spec.template.spec.containers;
    pair.spec.template.spec.containers.push({ ...first, name: 'second' });
    const here = await scene(context, PW, pair, reader('single', { replicas: 1, annotations: ROTATE }));
    const report = async (app, ...starts) => {
      const [{ metadata, spec }] = await here.pods(app);
      const containerStatuses = spec.containers.map(({ name, image }, index) => {
        const state = { running: { startedAt: new Date(Date.now() + (starts[index] ? 1000 : -60_000)) } };
        return { name, image, imageID: '', ready: true, restartCount: starts[index], state };
      });
      await admin.patch(PODS, { ...metadata, subresource: 'status' }, { status: { containerStatuses } });
    };
    await Promise.all([report('pair', 0, 0), report('single', 0)]);
    const controller = await here.start();
    const resume = await pause(here, controller);
    await here.setSecret({ auth: 'two' });
    await controller.untilLogged('source changed');
    await Promise.all([report('pair', 1, 0), report('single', 1)]);
    await resume();
    await Promise.all([here.untilWrites('pair', 1), controller.untilLogged('no restart needed', { name: 'single' })]);
    context.expect(await here.writes('single')).toBe(0);
  });

  test('the cap holds across namespaces, and across a crash', async (context) => {
    const objects = [PW, reader('app', { replicas: 1 })];
    const [here, there] = await Promise.all([scene(context, ...objects), scene(context, ...objects)]);
    const flags = ['--max-restarts=1', `--namespaces=${there.namespace}`];
    const first = await here.start(flags);
    const old = await here.pods('app');
    await here.setSecret({ auth: 'two' });
    await until(
      'the restart is recorded',
      async () => (await here.record()).pending.within(here.namespace)[0]?.[1].patched,
    );
    await there.setSecret({ auth: 'two' });
    await first.untilLogged('restart waits', { reason: 'capped', namespace: there.namespace });
    await first.kill();
    await (await here.start(flags)).untilLogged('restart waits', { reason: 'capped', namespace: there.namespace });
    context.expect(await there.writes('app')).toBe(0);
    await here.makeReady('app', { except: old });
    await there.untilWrites('app', 1);
    context.expect(await here.writes('app')).toBe(1);
  });

  test('of many readers that begin at once, each is patched once, and none that a release has replaced', async (context) => {
    const names = Array.from({ length: 24 }, (_, index) => `app-${index}`);
    const many = names.map((name, index) => reader(name, { kind: index % 2 ? 'Deployment' : 'StatefulSet' }));
    const here = await scene(context, PW, ...many, reader('released', { replicas: 1 }));
    const controller = await here.start(['--max-restarts=100']);
    const resume = await pause(here, controller);
    const old = await here.pods('released');
    await here.setSecret({ auth: 'two' });
    await controller.untilLogged('restart waits', { reason: 'paused', name: 'released' });
    await here.patch('released', { spec: { template: { metadata: { annotations: { release: '2' } } } } });
    await here.makeReady('released', { except: old });
    await resume();
    await controller.untilLogged('restarted', {}, names.length);
    await controller.untilIdle();
    const writes = many.map(({ kind, metadata }) => here.writes(metadata.name, resource('apps/v1', kind)));
    context.expect(await Promise.all([...writes, here.writes('released')])).toEqual(Array(25).fill(1));
  });

  test('a restart waits for its window, also across a restart of the controller', async (context) => {
    const hour = (offset) => `${(new Date().getUTCHours() + offset) % 24}:00`;
    const here = await scene(context, PW, reader('app'));
    const closed = `--restart-window=${hour(12)}-${hour(13)}`;
    const first = await here.start([closed]);
    await here.setSecret({ auth: 'two' });
    context.expect(await here.untilEvent('RestartPending', 'app')).toContain('window is closed');
    await first.kill('SIGTERM');
    const second = await here.start([closed]);
    await until('it is pending', () => second.metric('lockstep_restarts_pending{state="window"}'));
    context.expect(await here.writes('app')).toBe(0);
    await here.patch('app', { metadata: { annotations: { 'lockstep/restart-window': `${hour(23)}-${hour(2)}` } } });
    await second.untilLogged('restarted');
    context.expect(second.logs('restarting')).toHaveLength(1);
  });

  test('a template that another writer restores is reported, not patched again', async (context) => {
    const app = reader('app', { replicas: 1 });
    const here = await scene(context, PW, app);
    const controller = await here.start();
    const old = await here.pods('app');
    await here.setSecret({ auth: 'two' });
    await here.untilWrites('app', 1);
    await here.patch('app', { spec: app.spec });
    context
      .expect(await here.untilEvent('RotationHalted', 'app'))
      .toContain('another writer has restored its pod template');
    context.expect([await here.writes('app'), controller.logs('restarted')]).toEqual([2, []]);
    await here.patch('app', { metadata: { annotations: { 'lockstep/restart': 'evict' } } });
    await here.makeReady('app', { except: old });
    await controller.untilLogged('restarted');
    context.expect((await here.get('app')).spec.template.spec.containers[0].env).toHaveLength(1);
  });

  test('a replicated Redis without an overlap holds back every reader', async (context) => {
    const container = { command: ['redis-server', '--requirepass', '$(P)', '--masterauth', '$(P)'] };
    const here = await scene(
      context,
      PW,
      reader('redis', { kind: 'StatefulSet', replicas: 2, container }),
      reader('app'),
    );
    await here.start();
    await here.setSecret({ auth: 'two' });
    context.expect(await here.untilEvent('RotationHalted', 'redis')).toContain('lockstep/overlap: redis');
    await here.untilEvent('RestartPending', 'app');
    context.expect([await here.writes('redis', STATEFUL_SETS), await here.writes('app')]).toEqual([0, 0]);
  });

  test('a bundle that is cut off is held back until it is whole', async (context) => {
    const [first, second] = ['one.test', 'two.test'].map((host) => selfSigned(host).cert);
    const proxy = reader('proxy', { annotations: ROTATE, ...mounting({ configMap: { name: 'cfg' } }) });
    const here = await scene(context, configMap('cfg', { 'ca.crt': first }), proxy);
    const controller = await here.start();
    await here.setConfig({ 'ca.crt': second.slice(0, 200) });
    context
      .expect(await here.untilEvent('BundleInvalid', 'proxy'))
      .toMatch(/^bundle-invalid: .*ConfigMap cfg, ca\.crt /);
    context.expect(await here.writes('proxy')).toBe(0);
    await here.setConfig({ 'ca.crt': second });
    await controller.untilLogged('restarted');
    context.expect(await here.writes('proxy')).toBe(1);
  });
});
