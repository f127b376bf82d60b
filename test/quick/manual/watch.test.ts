// The examples of docs/watch.md, with their paths and ports moved to the test's own.
import { randomBytes } from 'node:crypto';
import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { selfSigned } from '../../support/certificates.js';
import { ROOT, start } from '../../support/cli.js';
import { scratch, writeFiles } from '../../support/files.js';
import { serve } from '../../support/http.js';
import { commandsOf, example, startLine } from '../../support/manual.js';
import { until } from '../../support/wait.js';
import { observed, startWatching, volume } from '../../support/watch.js';

const [wrapper, sidecar, signalling, reloading, ...untested] = commandsOf('watch', '# wrapper');
const APP = `#!/bin/sh
trap 'echo stopped; exit' TERM
trap 'echo reloaded' HUP
echo "started $*"
while :; do sleep 0.1; done
`;

function scene() {
  const name = `app-${randomBytes(4).toString('hex')}`;
  const folder = scratch({ [name]: APP });
  chmodSync(join(folder, name), 0o755);
  const bundle = (host) => ({ 'ca.crt': selfSigned(host).cert });
  const files = volume(bundle('old.test'));
  const local = (line) =>
    line
      .replace(/\/etc\/(ca|tls|config|pki\S+)/g, files.folder)
      .replace('/run/', `${folder}/`)
      .replace(/my-app|cluster-image-registry-operator/, name);
  const env = { PATH: `${folder}:${process.env.PATH}` };
  return {
    folder,
    local,
    change: () => files.swap(bundle('new.test')),
    async watch(line) {
      const running = observed(startLine(local(line), { exec: true, env }), 'SIGTERM');
      await running.logs('info watching');
      return running;
    },
    async app() {
      const running = observed(start(join(folder, name), []));
      await running.prints('started');
      writeFiles(folder, { 'nginx.pid': `${running.child.pid}` });
      return running;
    },
  };
}

test('the wrapper', async () => {
  expect(untested).toEqual([]);
  const { watch, change } = scene();
  const running = await watch(wrapper);
  await running.prints('started --port 8080');
  change();
  await running.prints('started --port 8080', 2);
});

test.each([
  ['stopped', sidecar],
  ['reloaded', signalling],
])('a process is %s', async (outcome, line) => {
  const { app, watch, change } = scene();
  const target = await app();
  await watch(line);
  change();
  await target.prints(outcome);
});

test('the reload URL', async () => {
  const server = await serve((_, response) => response.end());
  const { watch, change } = scene();
  await watch(reloading.replace('127.0.0.1:9090', server.host));
  change();
  expect(await until('it is called', () => server.requests[0])).toMatchObject({ method: 'POST', url: '/-/reload' });
});

test("the watchdog's command", async () => {
  const { command, args } = load(example('migrate-watchdog', 'file-watcher-watchdog'));
  const { app, local, change } = scene();
  const target = await app();
  const flags = args.map((flag) => local(flag.replace('$(POD_NAMESPACE)', 'shop')));
  await startWatching([command[1], ...flags]).logs('info watching');
  change();
  await target.prints('stopped');
});

test('the library', async () => {
  const { folder, local, change } = scene();
  const around = `const signal = new AbortController().signal;
const readTls = () => 'reloaded';
const server = {
  listen: ({ signal }) => signal.addEventListener('abort', () => console.log('closed')),
  setSecureContext: console.log,
};
setImmediate(console.log, 'started');
`;
  writeFiles(folder, { 'main.mjs': around + local(example('watch', 'abortOnChange')) });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/kube-lockstep'));
  const program = observed(start(process.execPath, ['main.mjs'], { cwd: folder }));
  await program.prints('started');
  change();
  await program.prints('closed');
  await program.prints('reloaded');
});
