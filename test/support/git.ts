import { execFileSync, spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import { devNull } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { scratch, writeFiles } from './files.js';
import { serve } from './http.js';

const ENV = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: devNull };
const IDENTITY = ['-c', 'user.name=Operator', '-c', 'user.email=operator@example.test'];

/** Runs git in a folder, and gives its output without the final line feed. It blocks, so not against `serveGit`. */
export function git(cwd, ...args) {
  const output = execFileSync('git', [...IDENTITY, ...args], { cwd, env: ENV, encoding: 'utf8', stdio: 'pipe' });
  return output.replace(/\n$/, '');
}

/** Commits files in a checkout, as `writeFiles` takes them; null deletes one. Gives the commit. */
export function commitFiles(folder, files, message = 'Change files') {
  const entries = Object.entries(files);
  for (const [name, content] of entries) if (content === null) rmSync(join(folder, name));
  writeFiles(folder, Object.fromEntries(entries.filter(([, content]) => content !== null)));
  git(folder, 'add', '--all');
  git(folder, 'commit', '--quiet', '--allow-empty', '-m', message);
  return git(folder, 'rev-parse', 'HEAD');
}

/** A checkout on `main` with one commit and no remote. */
export function newCheckout(files = {}) {
  const folder = scratch();
  git(folder, 'init', '--quiet', '--template=', '--initial-branch=main');
  commitFiles(folder, files, 'Start');
  return folder;
}

/** A bare repository whose `main` holds the files. */
export function newRemote(files = {}) {
  const work = newCheckout(files);
  const path = join(scratch(), 'config.git');
  git(work, 'clone', '--quiet', '--bare', '--template=', '.', path);
  const remote = {
    path,
    url: `file://${path}`,
    head: (ref = 'main') => git(path, 'rev-parse', ref),
    /** A file's exact text. */
    read: (file, ref = 'main') => execFileSync('git', ['show', `${ref}:${file}`], { cwd: path, env: ENV }).toString(),
    /** The subjects of a branch's commits, newest first. */
    subjects: (ref = 'main') => git(path, 'log', '--format=%s', ref).split('\n'),
    branches: () => git(path, 'branch', '--format=%(refname:short)').split('\n'),
    /** Someone else's push. A new branch starts from `main`. */
    commit(changed, { message, branch = 'main' } = {}) {
      git(work, 'fetch', '--quiet', path, remote.branches().includes(branch) ? branch : 'main');
      git(work, 'reset', '--quiet', '--hard', 'FETCH_HEAD');
      const commit = commitFiles(work, changed, message);
      git(work, 'push', '--quiet', path, `HEAD:refs/heads/${branch}`);
      return commit;
    },
    /** A user's checkout, whose origin is `url`. */
    clone(url = remote.url) {
      const folder = scratch();
      git(folder, 'clone', '--quiet', '--template=', path, '.');
      git(folder, 'remote', 'set-url', 'origin', url);
      return folder;
    },
  };
  return remote;
}

/**
 * Serves a remote by smart HTTP at `url`. `login` ("user:password") makes it ask for credentials. `fetches` and `pushes`
 * count transfers, not listings of refs. `onPush(count)` may be set: it runs when a push has been sent and before git
 * takes it, and can commit to the remote to win the race, or return 'forbid' (403), 'drop' (the connection breaks and
 * nothing lands) or 'lose-reply' (it lands, then the connection breaks).
 */
export async function serveGit(remote, { login, tls } = {}) {
  const served = { login, fetches: 0, pushes: 0, onPush: undefined };
  const server = await serve(async (request, response) => {
    if (served.login && request.headers.authorization !== `Basic ${btoa(served.login)}`) {
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    }
    const body = request.headers['content-encoding'] === 'gzip' ? gunzipSync(request.body) : request.body;
    if (request.url.endsWith('/git-upload-pack') && body.includes('want ')) served.fetches++;
    const isPush = request.url.endsWith('/git-receive-pack') && body.length > 4;
    if (isPush) served.pushes++;
    const fault = isPush ? await served.onPush?.(served.pushes) : undefined;
    if (fault === 'forbid') return response.writeHead(403).end();
    if (fault === 'drop') return response.destroy();
    const { status, headers, content } = await backend(remote, request, body);
    if (fault === 'lose-reply') return response.destroy();
    response.writeHead(status, headers).end(content);
  }, tls);
  return Object.assign(served, server, { url: `${server.url}/team/${basename(remote.path)}` });
}

async function backend(remote, request, body) {
  const [path, query = ''] = request.url.replace(/^\/team/, '').split('?');
  const env = {
    ...ENV,
    GIT_PROJECT_ROOT: dirname(remote.path),
    GIT_HTTP_EXPORT_ALL: '1',
    GIT_PROTOCOL: request.headers['git-protocol'],
    REMOTE_USER: 'test',
    REQUEST_METHOD: request.method,
    CONTENT_TYPE: request.headers['content-type'],
    PATH_INFO: path,
    QUERY_STRING: query,
  };
  const child = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
  child.stdin.on('error', () => undefined).end(body);
  const output = await buffer(child.stdout);
  const end = output.indexOf('\r\n\r\n');
  const lines = output.toString('latin1', 0, end).split('\r\n');
  const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
  return { status: parseInt(Status), headers, content: output.subarray(end + 4) };
}
