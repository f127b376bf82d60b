import { randomBytes } from 'node:crypto';
import { chmodSync, copyFileSync, existsSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findTarget } from '../../../src/watch/target.js';
import { selfSigned } from '../../support/certificates.js';
import { start, tool } from '../../support/cli.js';
import { scratch } from '../../support/files.js';
import { sendJson, serve } from '../../support/http.js';
import { until } from '../../support/wait.js';
import { observed, startWatching, volume } from '../../support/watch.js';

const [one, two, three] = ['one', 'two', 'three'].map((name) => selfSigned(name).cert);
// It waits without forking, since a fork has its parent's name for a moment.
const pipe = join(scratch(), 'pipe');
await tool('mkfifo', [pipe]);
const IDLE = `echo up; while :; do read line <> ${pipe}; done`;

/** A copy of the shell, under a name that is too long for the kernel and that no other process has. */
function program() {
  const name = `operator-${randomBytes(8).toString('hex')}`;
  const path = join(scratch(), name);
  copyFileSync('/bin/sh', path);
  return { name, path };
}

async function run(path, script = '') {
  const running = observed(start(path, ['-c', `${script}\n${IDLE}`]));
  await running.prints('up');
  return running;
}

describe.runIf(process.platform === 'linux')('the sidecar', () => {
  test('finds the oldest process of a long name, and no look-alike', async () => {
    const { name, path } = program();
    symlinkSync(path, `${path}-watch`);
    copyFileSync(path, `${path}2`);
    await Promise.all([run(`${path}-watch`), run(`${path}2`)]);
    expect(findTarget({ processName: name })).toMatch(/shareProcessNamespace/);
    const first = await run(path);
    await run(path);
    expect(findTarget({ processName: name }).pid).toBe(first.child.pid);
  });

  test('finds a script by its long name', async () => {
    const { name, path } = program();
    writeFileSync(path, `#!/bin/sh\n${IDLE}`);
    chmodSync(path, 0o755);
    const { child } = await run(path);
    expect(findTarget({ processName: name }).pid).toBe(child.pid);
  });

  test('takes from a PID file neither itself, a group, nor a reused PID', async () => {
    const { pid } = (await run('/bin/sh')).child;
    const pidFile = join(scratch(), 'pid');
    const named = (text) => (writeFileSync(pidFile, text), findTarget({ pidFile }));
    for (const text of ['', '0', '-1', 'abc']) expect(named(text)).toMatch(/not a PID/);
    expect(named(`${process.pid}`)).toMatch(/is the watcher/);
    for (const text of [`${pid}`, `\uFEFF ${pid}\r\nmore`]) expect(named(text).pid).toBe(pid);
    utimesSync(pidFile, 1000, 1000);
    expect(findTarget({ pidFile })).toMatch(/another process/);
  });

  test("restarts once for each change, with OpenShift's flags and Events", async () => {
    const api = await serve((request, response) => sendJson(response, {}, request.method === 'GET' ? 403 : 201));
    const config = {
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'a' } }],
      clusters: [{ name: 'a', cluster: { server: api.url } }],
    };
    const [folder, ca, { name, path }] = [scratch({ config }), volume({ 'ca.crt': one }), program()];
    const flags = [`--process-name=${name}`, `--files=${ca.path('ca.crt')}`, '--termination-grace-period=0s', '-v=2'];
    const more = [`--ready-file=${folder}/ready`, `--kubeconfig=${folder}/config`, '--interval=50ms'];
    const env = { POD_NAME: 'pod', POD_NAMESPACE: 'team' };
    const sidecar = startWatching(['file-watcher-watchdog', ...flags, ...more], { env });
    await sidecar.logs('waiting for the process');
    expect(existsSync(`${folder}/ready`)).toBe(false);

    const crashing = await run(path);
    await until('it is ready', () => existsSync(`${folder}/ready`));
    crashing.child.kill();
    await crashing.ended;
    for (const [index, bundle] of [two, three].entries()) {
      const target = await run(path, "trap '' TERM");
      await sidecar.logs('info watching', index + 2);
      ca.swap({ 'ca.crt': bundle });
      expect((await target.ended).signal).toBe('SIGKILL');
      ca.swap({ 'ca.crt': bundle });
      // A successor that starts within the clocks' error of the change would be restarted for it too.
      const clear = Date.now() + 100;
      await until('the change is clearly past', () => Date.now() > clear);
    }
    await until('the Events have come', () => api.requests.length === 6);
    sidecar.child.kill();
    expect((await sidecar.ended).status).toBe(0);
    const events = api.requests.slice(1).map(({ body }) => JSON.parse(body));
    const [started, changed] = ['FileChangeWatchdogStarted', 'FileChangeObserved'];
    expect(events.map(({ reason }) => reason)).toEqual([started, started, changed, started, changed]);
    expect(events[0].involvedObject).toMatchObject({ kind: 'Namespace', name: 'team' });
  });

  test.each([
    ['changed again', three],
    ['changed back', one],
  ])('restarts a successor whose files were %s before it was found', async (_, bundle) => {
    const [ca, pidFile] = [volume({ 'ca.crt': one }), join(scratch(), 'pid')];
    const first = await run('/bin/sh', `echo $$ > ${pidFile}`);
    const sidecar = startWatching(['watch', '--pid-file', pidFile, '--files', ca.folder]);
    await sidecar.logs('info watching');
    ca.swap({ 'ca.crt': two });
    await first.ended;
    const second = await run('/bin/sh');
    ca.swap({ 'ca.crt': bundle });
    writeFileSync(pidFile, `${second.child.pid}`);
    expect((await second.ended).signal).toBe('SIGTERM');
  });

  test('sends a chosen signal for each change, and never takes another sidecar for its target', async () => {
    const [ca, { name, path }] = [volume({ a: '0' }), program()];
    const target = await run(path, "trap 'echo reloaded' HUP; echo up; while :; do sleep 0.05; done");
    const sidecar = startWatching(['watch', '--process-name', name, '--files', ca.folder, '--signal', 'hup']);
    await sidecar.logs('info watching');
    for (const count of [1, 2]) {
      ca.swap({ a: `${count}` });
      await target.prints('reloaded', count);
    }
    expect(findTarget({ pidFile: join(scratch({ pid: `${sidecar.child.pid}` }), 'pid') })).toMatch(/is the watcher/);
  });
});
