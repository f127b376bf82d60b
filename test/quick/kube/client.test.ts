import { delimiter, join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../../src/kube/client.js';
import { Informer } from '../../../src/kube/informer.js';
import { Election } from '../../../src/kube/leader.js';
import { pathOf, SECRETS } from '../../../src/kube/resources.js';
import { scratch } from '../../support/files.js';
import { sendJson, serve } from '../../support/http.js';
import { until } from '../../support/wait.js';

afterEach(() => vi.unstubAllEnvs());

function kubeconfig(server, user = { token: 'first' }) {
  return {
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'k', user: 'u', namespace: 'shop' } }],
    clusters: [{ name: 'k', cluster: { server } }],
    users: [{ name: 'u', user }],
  };
}

async function clientOf(handle, user) {
  const server = await serve(handle);
  const client = await connect({ kubeconfig: join(scratch({ config: kubeconfig(server.url, user) }), 'config') });
  return { client, requests: server.requests };
}

function running(runner) {
  const stop = new AbortController();
  const ended = runner.run(stop.signal);
  onTestFinished(() => (stop.abort(), ended));
}

const ADDRESS = { namespace: 'shop', name: 'a' };

test('the files of KUBECONFIG merge, and the first to define a name wins', async () => {
  const { url, requests } = await serve((_, response) => sendJson(response, {}));
  const folder = scratch({
    one: { users: [{ name: 'u', user: { tokenFile: 'token' } }] },
    two: kubeconfig(url),
    token: 'filed\n',
  });
  vi.stubEnv('KUBECONFIG', ['absent', 'one', 'two'].map((name) => join(folder, name)).join(delimiter));
  const client = await connect();
  await client.get(SECRETS, ADDRESS);
  expect([client.namespace, requests[0].headers.authorization]).toEqual(['shop', 'Bearer filed']);
  await expect(connect({ context: 'other' })).rejects.toThrow('it has no context named "other"');
});

test('a login command runs once, and again when its token is refused', async () => {
  const counter = join(scratch({ count: '' }), 'count');
  const script = `fs.appendFileSync(process.argv[1], 'x'); console.log(JSON.stringify({status: {token: fs.readFileSync(process.argv[1], 'utf8')}}))`;
  const { client, requests } = await clientOf(
    (_, response) => sendJson(response, {}, requests.length === 3 ? 401 : 200),
    {
      exec: { command: process.execPath, args: ['-e', script, counter] },
    },
  );
  for (let call = 0; call < 3; call++) await client.get(SECRETS, ADDRESS);
  expect(requests.map(({ headers }) => headers.authorization)).toEqual([
    'Bearer x',
    'Bearer x',
    'Bearer x',
    'Bearer xx',
  ]);
});

test('a read is tried again, and a write is not', async () => {
  const { client, requests } = await clientOf((_, response) =>
    sendJson(response, { kind: 'Secret' }, requests.length === 2 ? 200 : 503),
  );
  expect(await client.get(SECRETS, ADDRESS)).toEqual({ kind: 'Secret' });
  await expect(client.patch(SECRETS, ADDRESS, {})).rejects.toMatchObject({ status: 503 });
  expect(requests).toHaveLength(3);
});

test('a name stays one segment of the path', () => {
  expect(pathOf(SECRETS, { namespace: '..', name: '../x?y' })).toBe('/api/v1/namespaces/%22..%22/secrets/..%2Fx%3Fy');
});

test('an informer survives 410, 500, a cut-off event and a silent connection', async () => {
  const item = (name, resourceVersion) => ({ metadata: { name, resourceVersion } });
  const event = (type, object) => `${JSON.stringify({ type, object })}\n`;
  const lists = [[item('gone', '1'), item('kept', '2')], [item('kept', '2')]];
  const faults = [
    (response) => sendJson(response, {}, 500),
    (response) => response.write('{"type":"ADD', () => response.destroy()),
  ];
  // By state, not by turn: on a slow machine the informer may take any watch for silent, and ask again.
  const answerWatch = (response, version) => {
    if (lists.length > 0) response.end(event('ERROR', { code: 410, metadata: {} }));
    else if (faults.length > 0) faults.shift()(response);
    else if (version === '5') response.write(event('BOOKMARK', item(undefined, '7')));
    else if (version === '7') response.write(event('ADDED', item('after-7', '8')));
  };
  const { client } = await clientOf((request, response) => {
    const query = new URL(request.url, 'http://host').searchParams;
    if (query.has('watch')) answerWatch(response, query.get('resourceVersion'));
    else sendJson(response, { metadata: { resourceVersion: '5' }, items: lists.shift() });
  });
  const changes = [];
  const onChange = (next, previous) => changes.push(next ? `+${next}` : `-${previous}`);
  running(new Informer(client, SECRETS, { keep: ({ metadata }) => metadata.name, onChange, watchSeconds: 2 }));
  await until('it has the last event', () => changes.length === 4);
  expect(changes).toEqual(['+gone', '+kept', '-gone', '+after-7']);
});

test('a leader whose requests hang stops by itself', async () => {
  let led = false;
  let stopped = false;
  const { client } = await clientOf((request, response) => {
    if (request.method === 'POST') sendJson(response, JSON.parse(request.body));
    else if (!led) sendJson(response, {}, 404);
  });
  const lead = (signal) => {
    led = true;
    return new Promise((resolve) => signal.addEventListener('abort', resolve)).then(() => (stopped = true));
  };
  const election = new Election(client, { ...ADDRESS, identity: 'me', lead, leaseSeconds: 1 });
  running(election);
  await until('it has stopped', () => stopped);
  expect(election.leading).toBe(false);
});
