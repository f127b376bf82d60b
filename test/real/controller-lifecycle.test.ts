// Downtime, leadership, rights and the record. No pod runs.
import { describe, test } from 'vitest';
import { CONFIG_MAPS, LEASES, SECRETS } from '../../src/kube/resources.js';
import { readProofs } from '../../src/rotate/record/proofs.js';
import { admin } from '../support/cluster.js';
import { create, reader, scene } from '../support/controller.js';
import { configMap, secret } from '../support/objects.js';
import { until } from '../support/wait.js';

const PW = secret('pw', { auth: 'one' });
const ELECTED = ['--leader-election', '--lease-duration=8s'];
const without = (name, verb) => (rules) =>
  rules.map((rule) =>
    rule.resources.includes(name) ? { ...rule, verbs: rule.verbs.filter((one) => one !== verb) } : rule,
  );
const shardsOf = ({ namespace }) => admin.list(CONFIG_MAPS, { namespace, labelSelector: 'lockstep/record=values' });

describe.concurrent('downtime and leadership', () => {
  test('a restart of the controller rolls nothing, and a change made meanwhile rolls once', async (context) => {
    const here = await scene(context, PW, reader('app', { replicas: 1 }));
    const flags = ['--reload-on-create=true', '--sync-after-restart', '--reload-strategy=annotations'];
    context.expect(await (await here.start(flags)).kill('SIGTERM')).toMatchObject({ status: 0, stdout: '' });
    const second = await here.start(flags);
    await second.untilIdle();
    await second.kill();
    context.expect(await here.writes('app')).toBe(0);

    const old = await here.pods('app');
    await here.setSecret({ auth: 'two' });
    // No timestamp says that it has changed.
    await here.patch('pw', { metadata: { managedFields: [{}] } }, SECRETS);
    const third = await here.start();
    await here.makeReady('app', { except: old });
    await third.untilLogged('restarted');
    context.expect(await here.writes('app')).toBe(1);
  });

  test('a new leader resumes a sequence, and catches a change made while nobody led', async (context) => {
    const after = { 'lockstep/rotate': 'true', 'lockstep/after': 'db' };
    const late = reader('late', { env: [], container: { envFrom: [{ configMapRef: { name: 'cfg' } }] } });
    const here = await scene(
      context,
      PW,
      configMap('cfg', { a: '1' }),
      reader('db', { replicas: 1 }),
      reader('app', { annotations: after }),
      late,
    );
    const first = await here.start(ELECTED);
    const second = await here.start(ELECTED);
    const old = await here.pods('db');
    await here.setSecret({ auth: 'two' });
    await here.untilWrites('db', 1);
    await first.kill();
    await here.setConfig({ a: '2' });
    await here.untilWrites('late', 1);
    context.expect(await here.writes('app')).toBe(0);
    await here.makeReady('db', { except: old });
    await here.untilWrites('app', 1);
    await second.untilIdle();
    context.expect(await Promise.all(['db', 'app', 'late'].map((name) => here.writes(name)))).toEqual([1, 1, 1]);
  });

  test('a deposed leader writes nothing until it leads again, and SIGTERM frees the Lease', async (context) => {
    const here = await scene(context, PW, reader('app'));
    const controller = await here.start(['--leader-election', '--lease-duration=20s']);
    await here.patch('lockstep', { spec: { holderIdentity: 'another', leaseDurationSeconds: 3600 } }, LEASES);
    await until('it stands by', async () => (await controller.fetch('/readyz')).text.includes('standing by'));
    await here.setSecret({ auth: 'two' });
    context
      .expect([await controller.metric('lockstep_leader'), (await controller.fetch('/live')).status])
      .toEqual([0, 200]);
    await here.patch('lockstep', { spec: { holderIdentity: '' } }, LEASES);
    await controller.untilLogged('restarted');
    context.expect(controller.running.stderr).toMatch(/"no longer leading"[^]*"leading"[^]*"source changed"/);
    context.expect((await controller.kill('SIGTERM')).status).toBe(0);
    context
      .expect([await here.writes('app'), (await here.get('lockstep', LEASES)).spec.holderIdentity])
      .toEqual([1, '']);
  });
});

describe.concurrent('rights', () => {
  test('a kind that it may not watch keeps it unready, with the rule to add', async (context) => {
    const controller = await (await scene(context)).launch([], { rules: without('cronjobs', 'list') });
    const rule = '{apiGroups: ["batch"], resources: ["cronjobs"], verbs: ["list"]}';
    const { status } = await until('the rule is named', async () => {
      const reply = await controller.fetch('/readyz');
      return reply.text.includes(rule) && reply;
    });
    context.expect([status, (await controller.fetch('/healthz')).status]).toEqual([503, 200]);
  });

  test('a write that is refused stays owed, with the rule to add', async (context) => {
    const here = await scene(context, PW, reader('app'));
    const controller = await here.start([], { rules: without('deployments', 'patch') });
    await here.setSecret({ auth: 'two' });
    context
      .expect(await here.untilEvent('ReloadFail', 'app'))
      .toContain('resources: ["deployments"], verbs: ["patch"]');
    await until(
      'it has tried again',
      async () => (await controller.metric('reloader_reload_executed_total{success="false"}')) > 1,
    );
    context.expect(controller.logs('restart-failed')).toHaveLength(1);
    await controller.kill();
    await here.start();
    await here.untilWrites('app', 1);
  });
});

describe.concurrent('the record', () => {
  const harms = {
    'its key is lost': (here) => admin.delete(SECRETS, { namespace: here.namespace, name: 'lockstep-key' }),
    'it is damaged': async (here) =>
      here.patch((await shardsOf(here))[0].metadata.name, { binaryData: { entries: 'AAAA' } }, CONFIG_MAPS),
  };
  test.for(Object.keys(harms))('nothing restarts when %s, and later changes count', async (harm, context) => {
    const here = await scene(context, PW, reader('app'));
    await (await here.start()).kill();
    await harms[harm](here);
    const controller = await here.start();
    context.expect(await here.untilEvent('RecordLost', 'lockstep-key')).toContain('lockstep stale -A');
    await controller.untilIdle();
    context.expect([await here.writes('app'), (await here.record()).losses()]).toEqual([0, []]);
    await here.setSecret({ auth: 'two' });
    await here.untilWrites('app', 1);
  });

  test('a newer format ends the controller, running or starting, and is left as it is', async (context) => {
    const here = await scene(context, PW, reader('app'));
    const running = await here.start();
    const newer = await here.patch((await shardsOf(here))[0].metadata.name, { data: { version: '2' } }, CONFIG_MAPS);
    await here.setSecret({ auth: 'two' });
    const refusal = { status: 2, stderr: context.expect.stringContaining('has record format 2') };
    context.expect(await running.running.ended).toMatchObject(refusal);
    context.expect(await (await here.launch()).running.ended).toMatchObject(refusal);
    context
      .expect([(await shardsOf(here))[0].metadata.resourceVersion, await here.writes('app')])
      .toEqual([newer.metadata.resourceVersion, 0]);
  });

  test('it covers sources beyond the first page, holds only those that are read, and gives proofs', async (context) => {
    const here = await scene(context, PW, reader('app', { annotations: {} }));
    await Promise.all(
      Array.from({ length: 260 }, (_, index) => create(here.namespace, secret(`a-${index}`, { a: 'x'.repeat(2000) }))),
    );
    const controller = await here.start();
    context
      .expect((await here.record()).histories.within(here.namespace))
      .toMatchObject([[`${here.namespace}/Secret/pw`, { keys: [['auth', [{}]]] }]]);
    const before = Date.now();
    const changed = await here.setSecret({ auth: 'two' });
    const { time } = await controller.untilLogged('source changed');
    const judge = async (readAt) => (await readProofs(admin, here.namespace)).judge(changed, 'auth', readAt);
    const fresh = await until('the record has the change', () => judge(Date.parse(time) + 10_000));
    context
      .expect([fresh, await judge(before - 10_000)])
      .toMatchObject([{ verdict: 'fresh', proven: true }, { verdict: 'stale' }]);
  });
});
