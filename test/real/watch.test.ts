import { chmodSync, cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { EVENTS, PODS } from '../../src/kube/resources.js';
import { parseYaml } from '../../src/yaml/parse.js';
import { selfSigned } from '../support/certificates.js';
import { ROOT, tool } from '../support/cli.js';
import { admin, apply, kubectl, newNamespace, REGISTRY } from '../support/cluster.js';
import { scratch } from '../support/files.js';
import { configMap } from '../support/objects.js';
import { until } from '../support/wait.js';

const IMAGE = `${REGISTRY}/watch-sidecar:1`;
const [old, renewed] = [selfSigned('server'), selfSigned('server')];

// The client reads its CA once, and prints each new outcome. The server takes up its certificate at each connection.
const CLIENT = `#!/bin/node
const ca = require('fs').readFileSync('/etc/ca/ca.crt');
let last;
(function connect() {
  const done = (outcome) => {
    if (outcome !== last) console.log((last = outcome));
    socket.destroy();
    setTimeout(connect, 300);
  };
  const socket = require('tls').connect({ host: '127.0.0.1', port: 8443, servername: 'server', ca });
  socket.once('secureConnect', () => done('trusted')).once('error', (error) => done(error.code));
})();
`;
const SERVER = `
const tls = require('tls');
const SNICallback = (_, use) => {
  const pem = require('fs').readFileSync('/etc/server/pem');
  use(null, tls.createSecureContext({ cert: pem, key: pem }));
};
tls.createServer({ SNICallback }, (socket) => socket.on('error', () => {})).listen(8443, '127.0.0.1');
`;
const STUBBORN = `#!/bin/sh
trap 'echo ignored' TERM
echo up
while :; do sleep 1; done
`;

beforeAll(async () => {
  await tool('lab-image', ['watch-node', 'node'], { env: { LOCKSTEP_LAB: process.env.LOCKSTEP_LAB } });
  const layer = scratch({ 'bin/my-app': CLIENT, 'bin/stubborn': STUBBORN, 'app/package.json': '{"type":"module"}' });
  cpSync(join(ROOT, 'dist'), join(layer, 'app/dist'), { recursive: true });
  for (const path of ['bin/my-app', 'bin/stubborn']) chmodSync(join(layer, path), 0o755);
  mkdirSync(join(layer, 'usr/bin'), { recursive: true });
  symlinkSync('/bin/env', join(layer, 'usr/bin/env'));
  symlinkSync('/app/dist/bin.js', join(layer, 'bin/lockstep'));
  await tool('tar', ['--mode=a+rX', '-cf', 'layer.tar', 'app', 'bin', 'usr'], { cwd: layer });
  await tool('crane', ['append', '-b', `${REGISTRY}/watch-node:1`, '-f', join(layer, 'layer.tar'), '-t', IMAGE]);
});

/** Deploys the manual's sidecar example with the lab's images, after `adjust` has seen its pod spec. */
async function deployExample(context, adjust, others = []) {
  const manual = readFileSync(join(ROOT, 'docs/watch.md'), 'utf8');
  const text = /```yaml\n([^]*?)```/.exec(manual)[1].replace(/registry\.example\S+/g, IMAGE);
  const [deployment, ...rights] = parseYaml(text, 'watch.md').map(({ value }) => value);
  const { spec } = deployment.spec.template;
  spec.terminationGracePeriodSeconds = 1;
  adjust(spec, ...spec.containers);
  const namespace = await newNamespace(context);
  const setBundle = (bundle) => apply(configMap('trusted-ca', { 'ca.crt': bundle }), namespace);
  await apply([...rights, ...others, configMap('trusted-ca', { 'ca.crt': old.cert })], namespace);
  const account = `--as=system:serviceaccount:${namespace}:my-app`;
  await until('the rights hold', () => kubectl(['auth', 'can-i', 'create', 'events', '-n', namespace, account]));
  await apply(deployment, namespace);

  const pod = async () => (await admin.list(PODS, { namespace }))[0];
  const log = async (container) => {
    const path = `/api/v1/namespaces/${namespace}/pods/${(await pod()).metadata.name}/log`;
    return (await (await admin.transport.open({ path, query: { container } })).toArray()).join('');
  };
  const events = async (reason) => (await admin.list(EVENTS, { namespace })).filter((event) => event.reason === reason);
  return {
    namespace,
    setBundle,
    log,
    events,
    event: (reason) => until(`there is an Event ${reason}`, async () => (await events(reason))[0]),
    logs: (container, pattern) => until(`${container} logs ${pattern}`, async () => pattern.test(await log(container))),
    status: async (container) => (await pod()).status.containerStatuses.find(({ name }) => name === container),
  };
}

function stubborn(app, watch, ...flags) {
  app.command = ['stubborn'];
  watch.command = ['lockstep', 'file-watcher-watchdog', '--process-name=stubborn', '--files=/etc/ca/ca.crt', ...flags];
}

test.concurrent('a TLS client trusts a new CA after one restart, and a cut-off bundle causes none', async (context) => {
  const serverOn = ({ cert, key }) => configMap('server', { pem: cert + key });
  const addServer = ({ containers, volumes }) => {
    const volumeMounts = [{ name: 'server', mountPath: '/etc/server' }];
    containers.push({ name: 'server', image: IMAGE, command: ['node', '-e', SERVER], volumeMounts });
    volumes.push({ name: 'server', configMap: { name: 'server' } });
  };
  const pod = await deployExample(context, addServer, [serverOn(old)]);
  await pod.logs('app', /trusted/);
  expect(await pod.event('FileChangeWatchdogStarted')).toMatchObject({
    involvedObject: { kind: 'Deployment', name: 'my-app' },
    source: { component: 'file-change-watchdog' },
  });

  await apply(serverOn(renewed), pod.namespace);
  await pod.setBundle(renewed.cert.slice(0, 200));
  await pod.logs('app', /SELF_SIGNED/);
  expect((await pod.event('BundleInvalid')).message).toContain('/etc/ca/ca.crt is cut off');
  expect((await pod.status('app')).restartCount).toBe(0);

  await pod.setBundle(renewed.cert);
  await until('the app has restarted', async () => (await pod.status('app')).restartCount > 0);
  await pod.logs('app', /^trusted/);
  await until('the new process is watched', async () => (await pod.events('FileChangeWatchdogStarted')).length === 2);
  // The sidecar deals with changes in order, so this one shows that no second restart was on its way.
  await pod.setBundle('');
  await pod.logs('watch', /is empty/);
  expect((await pod.log('watch')).match(/signal sent/g)).toHaveLength(1);
  expect(await pod.events('FileChangeObserved')).toHaveLength(1);
  expect([(await pod.status('app')).restartCount, (await pod.status('watch')).restartCount]).toEqual([1, 0]);
});

test.concurrent(
  'a target that ignores SIGTERM is killed, without API access; a subPath gets a warning',
  async (context) => {
    const pod = await deployExample(context, (spec, app, watch) => {
      stubborn(app, watch, '--termination-grace-period=2s', '--files=/etc/frozen.crt', '--namespace=any');
      app.volumeMounts.push({ name: 'ca', mountPath: '/etc/frozen.crt', subPath: 'ca.crt' });
      spec.automountServiceAccountToken = false;
    });
    await pod.logs('app', /up/);
    await pod.logs('watch', /Event not written reason=FileChangeWatchdogStarted/);
    expect((await pod.log('watch')).match(/subPath mount never changes.*/g)).toEqual([
      expect.stringContaining('mount=/etc/frozen.crt'),
    ]);
    await pod.setBundle(renewed.cert);
    const ended = await until('the app has ended', async () => (await pod.status('app')).lastState.terminated);
    expect(ended.exitCode).toBe(137);
    await pod.logs('watch', /signal=SIGTERM[^]*signal=SIGKILL/);
  },
);

test.concurrent('the sidecar names the pod setting without which it cannot see the process', async (context) => {
  const pod = await deployExample(context, (spec, app, watch) => {
    stubborn(app, watch);
    delete spec.shareProcessNamespace;
  });
  await pod.logs('watch', /waiting for the process/);
  expect(await pod.log('watch')).toContain('shareProcessNamespace: true');
});

test.concurrent("the sidecar names the settings that it needs for another user's process", async (context) => {
  const pod = await deployExample(context, (_, app, watch) => {
    stubborn(app, watch);
    app.securityContext = { runAsUser: 2000 };
  });
  expect((await pod.event('FileChangeWatchdogFailed')).message).toMatch(/runAsUser.*SYS_PTRACE/);
  expect((await pod.event('SignalFailed')).message).toMatch(/runAsUser.*KILL/);
});
