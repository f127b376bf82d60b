// The controller with a real Redis and a client that logs in all the time.
import { describe, test } from 'vitest';
import { DEPLOYMENTS, EVENTS, PODS } from '../../src/kube/resources.js';
import { admin } from '../support/cluster.js';
import { create, reader, ROTATE, scene } from '../support/controller.js';
import {
  PASSWORD,
  podsOfApp,
  restarts,
  setPassword,
  startStack,
  untilServed,
  wrongPasswords,
} from '../support/redis.js';
import { rotate } from '../support/rotation.js';
import { until } from '../support/wait.js';

const OVERLAP = { annotations: { 'lockstep/overlap': 'redis' } };

async function stack(context, options) {
  const here = await scene(context);
  await startStack(here.namespace, { secretMetadata: { annotations: ROTATE }, ...options });
  return here;
}

/** Kills each controller as soon as it has logged the next step, or has nothing left to do. The last one finishes. */
async function crashAtEachStep(here, first, steps) {
  const controllers = [first];
  for (const [message, name] of steps) {
    const controller = controllers.at(-1);
    const reached = () => controllers.some((one) => one.logs(message, name && { name }).length > 0);
    controller.running.child.stderr.on('data', () => reached() && controller.running.child.kill('SIGKILL'));
    // An earlier controller may have taken the step just before it was killed, and not logged it.
    await until(`${message} ${name}`, async () => reached() || (await hasRotated(here, 1)));
    await controller.kill();
    controllers.push(await here.launch());
  }
  await untilRotated(here, 1);
  return controllers;
}

async function hasRotated(here, times) {
  const counts = Object.values(await restarts(here.namespace));
  return counts.every((count) => count >= times) && (await here.record()).pending.within(here.namespace).length === 0;
}

function untilRotated(here, times) {
  return until('the rotation has ended', () => hasRotated(here, times));
}

describe.concurrent('with real pods', () => {
  test('killed at each step, it restarts the server and then the client, once each', async (context) => {
    const here = await stack(context);
    const first = await here.start();
    await setPassword(here.namespace, 'second-password');
    await crashAtEachStep(here, first, [
      ['source changed'],
      ['restarting', 'cache'],
      ['restarted', 'cache'],
      ['restarting', 'api'],
    ]);
    await untilServed(here.namespace, ['api']);
    context.expect(await restarts(here.namespace)).toEqual({ api: 1, cache: 1 });
    const [[server], [client]] = await Promise.all(['cache', 'api'].map((app) => podsOfApp(here.namespace, app)));
    context
      .expect(client.metadata.creationTimestamp >= server.status.containerStatuses[0].state.running.startedAt)
      .toBe(true);
  });

  test('with the overlap no login fails, through crashes and awkward passwords, and no value shows anywhere', async (context) => {
    const here = await stack(context, { server: OVERLAP });
    const passwords = ['second pass word', `it's "the" $third`, '$(FOURTH) \\ `pw`'];
    const first = await here.start();
    await setPassword(here.namespace, passwords[0]);
    const steps = [
      ['source changed'],
      ['overlap confirmed'],
      ['restarting', 'api'],
      ['restarted', 'api'],
      ['restarting', 'cache'],
    ];
    const controllers = await crashAtEachStep(here, first, steps);
    for (const [index, password] of passwords.slice(1).entries()) {
      await setPassword(here.namespace, password);
      await untilRotated(here, index + 2);
    }
    await untilServed(here.namespace, ['api']);
    context.expect([await restarts(here.namespace), wrongPasswords(here.namespace)]).toEqual([{ api: 3, cache: 3 }, 0]);

    const { histories, pending } = await here.record();
    const objects = await Promise.all([EVENTS, DEPLOYMENTS, PODS].map((kind) => admin.list(kind, here)));
    const written = JSON.stringify([objects, histories.within(here.namespace), pending.within(here.namespace)]);
    const text = [
      written,
      (await controllers.at(-1).fetch('/metrics')).text,
      ...controllers.map(({ running }) => running.stderr),
    ].join();
    context.expect(text).toContain('Restarting for a change in Secret cache-auth (auth)');
    const forms = ['first-password', ...passwords].flatMap((value) => [
      value,
      JSON.stringify(value).slice(1, -1),
      btoa(value),
    ]);
    context.expect(forms.filter((form) => text.includes(form))).toEqual([]);
  });

  test('a value that breaks the server leaves the client untouched, and so does taking it back', async (context) => {
    const command = [
      'sh',
      '-c',
      '[ "$REDIS_PASSWORD" != breaks ] && exec redis-server --save "" --requirepass "$REDIS_PASSWORD"',
    ];
    const here = await stack(context, { server: { container: { command } } });
    const controller = await here.start(['--restart-timeout=3s']);
    await setPassword(here.namespace, 'breaks');
    context.expect(await here.untilEvent('RotationHalted', 'cache')).toContain('holds back Deployment api');
    await untilServed(here.namespace, ['api']);
    await setPassword(here.namespace, 'first-password');
    await controller.untilLogged('restarted', { name: 'cache' });
    await untilServed(here.namespace, ['api']);
    context.expect([await here.writes('api'), wrongPasswords(here.namespace)]).toEqual([0, 0]);
  });

  test('if the overlap fails, no client restarts', async (context) => {
    const here = await stack(context, {
      clients: [],
      server: { annotations: { 'lockstep/overlap-command': 'exit 3' } },
    });
    await create(here.namespace, reader('api', { env: [PASSWORD] }));
    await here.start();
    await setPassword(here.namespace, 'second-password');
    context.expect(await here.untilEvent('RotationHalted', 'cache')).toMatch(/the overlap failed.*status 3/);
    await here.untilEvent('RestartPending', 'api');
    context.expect([await here.writes('cache'), await here.writes('api')]).toEqual([0, 0]);
  });

  test('beside a person who runs `lockstep rotate`, nobody restarts twice', async (context) => {
    const here = await stack(context);
    await here.start(['--quiet-period=3s']);
    await setPassword(here.namespace, 'second-password');
    const { status, stderr } = await rotate(here.namespace);
    context.expect(status, stderr).toBe(0);
    await untilRotated(here, 1);
    context.expect(await restarts(here.namespace)).toEqual({ api: 1, cache: 1 });
  });
});
