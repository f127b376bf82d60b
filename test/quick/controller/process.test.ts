import { expect, test } from 'vitest';
import { TermClient } from '../../../src/controller/term-client.js';
import { KubeClient } from '../../../src/kube/client.js';
import { DEPLOYMENTS } from '../../../src/kube/resources.js';
import { WorkQueue } from '../../../src/rotate/controller/queue.js';
import { Webhooks } from '../../../src/rotate/controller/webhooks.js';
import { lockstep } from '../../support/cli.js';
import { serve } from '../../support/http.js';
import { until } from '../../support/wait.js';

test.each([
  [['--jobs=rotate,tidy'], {}, 'has no job "tidy"'],
  [['--restart-window=nightly'], {}, '"nightly" is not a window'],
  [['--resources-to-ignore=Secrets,configMaps'], {}, 'not both'],
  [
    [],
    { ALERT_ON_RELOAD: 'true', ALERT_WEBHOOK_URL: 'hooks.example/token' },
    'ALERT_WEBHOOK_URL must be an http or https URL\n',
  ],
])('controller %j %j is refused', async (args, env, words) => {
  expect(await lockstep(['controller', ...args], { env })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(words),
  });
});

test('when a term ends, a request under way is cut off, and no other is sent', async () => {
  const server = await serve(() => undefined);
  const term = new AbortController();
  const client = new TermClient(new KubeClient({ server: server.url, identity: async () => ({}) }), term.signal);
  const patch = () => client.patch(DEPLOYMENTS, { namespace: 'shop', name: 'app' }, {});
  const underWay = patch();
  await until('it has arrived', () => server.requests.length);
  term.abort();
  await expect(underWay).rejects.toThrow();
  await expect(patch()).rejects.toThrow('aborted');
  await expect(client.transport.options()).rejects.toThrow('aborted');
  expect(server.requests).toHaveLength(1);
});

test('a key that is queued during its turn gets one more, and one that fails is tried again', async () => {
  const [turns, errors] = [[], []];
  const work = async (key) => {
    turns.push(key);
    const count = turns.filter((one) => one === key).length;
    if (key === 'busy' && count === 1) ['busy', 'busy'].forEach((again) => queue.add(again));
    if (key === 'failing' && count === 1) throw new Error('no');
    return key === 'timed' && count === 1 ? Date.now() + 10 : undefined;
  };
  const queue = new WorkQueue({ work, onError: (key) => errors.push(key), concurrency: 2 });
  for (const key of ['busy', 'busy', 'failing', 'timed']) queue.add(key);
  queue.start();
  await until('all have had two turns', () => turns.length >= 6);
  await queue.stop();
  expect([turns.sort().join(' '), errors]).toEqual(['busy busy failing failing timed timed', ['failing']]);
});

test.each([
  ['teams', 'application/json', '{"text":"lab : reloaded *\\"app\\"*"}'],
  ['gchat', 'application/json', '{"text":"lab : reloaded *\\"app\\"*"}'],
  ['', 'text/plain', 'lab : reloaded "app"'],
])('an alert for the sink %j', async (sink, type, body) => {
  const server = await serve((request, response) => response.end());
  const webhooks = new Webhooks(new AbortController().signal);
  await webhooks.alert({ url: server.url, sink, prefix: 'lab' }, 'reloaded *"app"*');
  await webhooks.close();
  expect(server.requests.map((request) => [request.headers['content-type'], String(request.body)])).toEqual([
    [type, body],
  ]);
});

test('an alert that is redirected has failed, and the error leaves out the token', async () => {
  const server = await serve(({ url }, response) =>
    response.writeHead(url === '/' ? 200 : 302, { location: '/' }).end(),
  );
  const webhooks = new Webhooks(new AbortController().signal);
  await expect(webhooks.alert({ url: `${server.url}/token`, sink: 'slack' }, 'text')).rejects.toThrow(
    /^[\d.:]+ answered 302$/,
  );
  await webhooks.close();
});
