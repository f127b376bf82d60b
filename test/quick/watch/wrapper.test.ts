import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { processAt } from '../../../src/watch/processes.js';
import { selfSigned } from '../../support/certificates.js';
import { lockstep } from '../../support/cli.js';
import { scratch } from '../../support/files.js';
import { serve } from '../../support/http.js';
import { until } from '../../support/wait.js';
import { startWatching, volume } from '../../support/watch.js';

/** Wraps a script that prints the file once. `release` ends its wait in `linger`. */
async function wrap(prelude, flags = [], content = 'one') {
  const [config, cwd] = [volume({ value: content }), scratch()];
  const linger = 'linger() { echo stopping; until [ -e released ]; do sleep 0.05; done; exit 7; }';
  const script = `${linger}\n${prelude}\necho "read $(cat "$0")"; while :; do sleep 0.05; done`;
  const args = ['--files', config.folder, '--termination-grace-period=100s', ...flags];
  const wrapper = startWatching(['watch', ...args, '--', 'sh', '-c', script, config.path('value')], { cwd });
  await wrapper.prints('read ');
  const release = () => writeFileSync(join(cwd, 'released'), '');
  return Object.assign(wrapper, { release, set: (value) => config.swap({ value }) });
}

test('the wrapper restarts the command, passes signals on, and ends as the command does', async () => {
  const wrapper = await wrap("trap 'echo got HUP' HUP; trap 'echo got USR1' USR1");
  for (const name of ['HUP', 'USR1']) {
    wrapper.child.kill(`SIG${name}`);
    await wrapper.prints(`got ${name}`);
  }
  wrapper.set('two');
  await wrapper.prints('read two');
  wrapper.child.kill('SIGTERM');
  expect(await wrapper.ended).toMatchObject({ status: 143, stdout: 'read one\ngot HUP\ngot USR1\nread two\n' });
});

test('a change that is undone during the restart leaves the command on the current content', async () => {
  const wrapper = await wrap('trap linger TERM');
  wrapper.set('two');
  await wrapper.prints('stopping');
  wrapper.set('one');
  wrapper.release();
  await wrapper.prints('read one', 2);
  wrapper.set('two');
  await wrapper.prints('read two');
  wrapper.child.kill('SIGTERM');
  expect((await wrapper.ended).stdout.match(/read \w+/g)).toEqual(['read one', 'read one', 'read two']);
});

test('a bundle that breaks during the restart is not given to the command', async () => {
  const [one, two] = [selfSigned('one').cert, selfSigned('two').cert];
  const wrapper = await wrap('trap linger TERM', [], one);
  wrapper.set(two);
  await wrapper.prints('stopping');
  wrapper.set('');
  wrapper.release();
  await wrapper.logs('bundle-invalid');
  wrapper.set(one);
  await wrapper.prints(`read ${one}`, 2);
  expect(wrapper.stdout.match(/^read /gm)).toHaveLength(2);
});

test.each(['SIGTERM', 'SIGINT', 'SIGQUIT', 'SIGHUP'])('%s cancels a restart that is under way', async (signal) => {
  const wrapper = await wrap("trap linger TERM; trap '' INT QUIT HUP");
  wrapper.set('two');
  await wrapper.prints('stopping');
  wrapper.child.kill(signal);
  await wrapper.logs('signal sent', 2);
  wrapper.release();
  const { status, stdout } = await wrapper.ended;
  expect([status, stdout.match(/read \w+/g)]).toEqual([7, ['read one']]);
});

test.runIf(process.platform === 'linux')('a stubborn command is killed, with what it started', async () => {
  const wrapper = await wrap("trap '' TERM; trap 'kill -9 $! $$' INT; sleep 200 & echo helper $!", [
    '--termination-grace-period=200ms',
  ]);
  const helper = Number(/helper (\d+)/.exec(wrapper.stdout)[1]);
  wrapper.set('two');
  await wrapper.prints('read two');
  await until('the helper has ended', () => !processAt(helper));
  wrapper.child.kill('SIGINT');
  expect((await wrapper.ended).status).toBe(137);
});

test('a chosen signal takes the place of the restart', async () => {
  const wrapper = await wrap("trap 'exit 5' USR2", ['--signal=SIGUSR2']);
  wrapper.set('two');
  expect(await wrapper.ended).toMatchObject({ status: 5, stdout: 'read one\n' });
});

test("reload URLs take configmap-reload's flags, are tried again, and have its metrics", async () => {
  const statuses = [500, 204, 500, 500];
  const server = await serve((_, response) => response.writeHead(statuses.shift()).end());
  const config = volume({ a: '1' });
  const watcher = startWatching([
    'watch',
    `-volume-dir=${config.folder}`,
    `--webhook-url=http://user:p%40ss@${server.host}/reload?token=hidden`,
    ...['--webhook-method=PUT', '--webhook-status-code=204', '--webhook-retries=2', '--webhook-retry-delay=1ms'],
    '--web.listen-address=127.0.0.1:0',
  ]);
  await watcher.logs('info watching');
  config.swap({ a: '2' });
  await watcher.logs('info reloaded');
  config.swap({ a: '3' });
  await watcher.logs('error not reloaded');
  expect(server.requests.map(({ method, url, headers }) => [method, url, headers.authorization])).toEqual(
    Array(4).fill(['PUT', '/reload?token=hidden', `Basic ${btoa('user:p@ss')}`]),
  );
  const metrics = await (await fetch(`http://127.0.0.1:${/port=(\d+)/.exec(watcher.stderr)[1]}/metrics`)).text();
  expect(metrics).toContain(`configmap_reload_requests_total{status_code="500",webhook="${server.url}/reload"} 3`);
  expect(metrics).toContain(`configmap_reload_last_reload_error{webhook="${server.url}/reload"} 1`);
  expect(watcher.stderr + metrics).not.toMatch(/hidden|p%40ss/);
});

test.each([
  ['--files=a', /say what to do/],
  ['-- true', /--files/],
  ['--files=a --pid-file=b -- true', /not both/],
  ['--files=a --signal=NOPE -- true', /A signal looks like/],
  ['--files=a --webhook-url=localhost:1', /must be an http/],
  ['--files=a -- ./absent', /cannot run .\/absent: no such program/],
])('watch %s is refused', async (args, message) => {
  const { status, stderr } = await lockstep(['watch', ...args.split(' ')], { cwd: scratch() });
  expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
});
