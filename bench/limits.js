// Input far past each stated limit must be refused with its cause, within seconds and under a cap on memory.
//   test/lab/run --no-cluster node bench/limits.js [TEXT]
import { once } from 'node:events';
import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { CASES, serveEndlessly } from './limits/cases.js';
import { BIN, measure, temporaryFolder } from './measure.js';

const [CAP_MB, MOST_SECONDS] = [512, 10];
const server = createServer(serveEndlessly).listen(0, '127.0.0.1').unref();
await once(server, 'listening');
const host = `127.0.0.1:${server.address().port}`;

/** A number stands for a file of so many zero bytes. */
function folderWith(files) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === 'number' ? '' : content);
    if (typeof content === 'number') truncateSync(path, content);
  }
  return folder;
}

for (const [name, make] of Object.entries(CASES).filter(([name]) => name.includes(process.argv[2] ?? ''))) {
  const { files = {}, line, says } = make(host);
  const cwd = folderWith(files);
  const script = `lockstep() { timeout 60 prlimit --data=${CAP_MB * 2 ** 20} "$0" "${BIN}" "$@"; }\n${line}`;
  const env = { PATH: process.env.PATH, HOME: cwd };
  const { status, stdout, stderr, seconds, megabytes } = await measure('bash', ['-c', script, process.execPath], {
    cwd,
    env,
  });
  const refused = [1, 2, 3].includes(status) && says.test(stdout + stderr) && seconds <= MOST_SECONDS;
  console.log(
    `${name}: status ${status} after ${seconds.toFixed(1)} s and ${Math.round(megabytes)} MB${refused ? '' : ': MISSED'}`,
  );
  if (refused) continue;
  console.log((stderr + stdout).slice(0, 400));
  process.exitCode = 1;
}
server.closeAllConnections();
