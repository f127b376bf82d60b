import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chownSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { start, tool } from './cli.js';
import { scratch, writeFiles } from './files.js';
import { serve } from './http.js';
import { until } from './wait.js';

const NOBODY = 65534;
const running = [];
afterAll(() => Promise.all(running.splice(0).map(({ child, ended }) => (child.kill('SIGKILL'), ended))));

export function programPath(name) {
  return realpathSync(execFileSync('sh', ['-c', 'command -v "$0"', name], { encoding: 'utf8' }).trim());
}

/** A loopback port that was free a moment ago. Nothing outside the lab's own network can take it. */
export async function freePort() {
  const server = await serve(() => undefined);
  await server.close();
  return Number(server.host.split(':')[1]);
}

/**
 * A real Gitea until the test file ends, with one user, `username`, who signs in by `password` or `token`.
 * `newRepository(folder)` pushes a checkout's `main` to a new private repository, and gives its `url` and an `api`.
 */
export async function startGitea() {
  const [home, port] = [scratch(), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  const [username, password] = ['robot', randomBytes(12).toString('hex')];
  // Gitea refuses to run as root, and no other user can reach the lab's tools, so it gets a copy.
  const gitea = join(home, 'gitea');
  await tool('install', [programPath('gitea'), gitea]);
  writeFiles(home, { 'app.ini': configuration(home, port) });
  for (const path of [home, join(home, 'app.ini')]) chownSync(path, NOBODY, NOBODY);
  const asNobody = [
    `--reuid=${NOBODY}`,
    `--regid=${NOBODY}`,
    '--clear-groups',
    gitea,
    '--config',
    join(home, 'app.ini'),
  ];
  const options = { cwd: home, env: { HOME: home, USER: 'nobody', PATH: '/usr/bin:/bin', GITEA_WORK_DIR: home } };

  const server = start('setpriv', [...asNobody, 'web'], options);
  running.push(server);
  await until('Gitea answers', async () => server.child.exitCode !== null || (await fetch(`${url}/api/v1/version`)).ok);
  if (server.child.exitCode !== null) throw new Error(`Gitea did not start: ${server.stdout}${server.stderr}`);
  const user = ['--username', username, '--password', password, '--email', 'robot@example.test'];
  await tool('setpriv', [...asNobody, 'admin', 'user', 'create', ...user, '--must-change-password=false'], options);

  const api = async (method, path, body) => {
    const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  };
  const scopes = ['write:repository', 'write:issue'];
  const { sha1: token } = await api('POST', `/users/${username}/tokens`, { name: 'test', scopes });

  async function newRepository(folder) {
    const name = `config-${randomBytes(4).toString('hex')}`;
    await api('POST', '/user/repos', { name, private: true, default_branch: 'main' });
    const repository = {
      url: `${url}/${username}/${name}.git`,
      api: (method, path, body) => api(method, `/repos/${username}/${name}${path}`, body),
    };
    await tool('git', ['push', repository.url.replace('//', `//${username}:${token}@`), 'main'], { cwd: folder });
    await until('Gitea has noticed the push', async () => !(await repository.api('GET', '')).empty);
    return repository;
  }
  return { url, username, password, token, newRepository };
}

function configuration(home, port) {
  return `RUN_USER = nobody
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = ${home}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[actions]
ENABLED = false
[cron]
ENABLED = false
[log]
LEVEL = Warn
`;
}
