import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Clones } from '../../src/git/clones.js';
import { start, tool } from '../support/cli.js';
import { scratch, writeFiles } from '../support/files.js';
import { git, newRemote, serveGit } from '../support/git.js';
import { freePort, programPath } from '../support/gitea.js';
import { DATA, RENDERINGS } from '../support/go-templates.js';
import { until } from '../support/wait.js';

afterEach(() => vi.unstubAllEnvs());

async function update(url, access, options) {
  const clones = new Clones({ cache: scratch(), allowLocal: true });
  try {
    const workspace = await clones.open(url, 'main', access);
    await workspace.commit([{ path: 'a', content: Buffer.from(workspace.head) }], { message: 'Update', ...options });
    return (await workspace.push()).kind;
  } finally {
    await clones.close();
  }
}

async function sshKey() {
  const path = join(scratch(), 'key');
  await tool('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', path]);
  return { path, privateKey: readFileSync(path, 'utf8'), publicKey: readFileSync(`${path}.pub`, 'utf8') };
}

async function startSshd(host, user) {
  const [folder, port] = [scratch({ authorized_keys: user.publicKey }), await freePort()];
  const settings = [
    `HostKey ${host.path}`,
    `AuthorizedKeysFile ${folder}/authorized_keys`,
    `ListenAddress 127.0.0.1:${port}`,
  ];
  const fixed = [
    'PidFile none',
    'StrictModes no',
    'PasswordAuthentication no',
    'KbdInteractiveAuthentication no',
    'PerSourcePenalties no',
  ];
  // sshd needs an account of its own and an unlocked one to sign in to. It alone sees this list of accounts.
  const passwd = `root:*:0:0::${folder}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n`;
  writeFiles(folder, { config: [...settings, ...fixed, ''].join('\n'), passwd });
  mkdirSync(join(folder, 'var/empty'), { recursive: true });
  const script = 'mount --bind passwd /etc/passwd && mount --bind var /var && exec "$0" -D -e -f "$PWD/config"';
  const sshd = start('unshare', ['--mount', 'sh', '-c', script, programPath('sshd')], { cwd: folder });
  onTestFinished(() => (sshd.child.kill(), sshd.ended));
  await until('sshd listens', () => sshd.stderr.includes('Server listening') || sshd.child.exitCode !== null);
  expect(sshd.stderr).toContain('Server listening');
  return port;
}

test("over SSH the key signs in, and the host's key is checked", async () => {
  const [host, user, other] = await Promise.all([sshKey(), sshKey(), sshKey()]);
  const port = await startSshd(host, user);
  const remote = newRemote({ a: '1' });
  const url = `ssh://root@127.0.0.1:${port}${remote.path}`;
  const known = (key) => `[127.0.0.1]:${port} ${key.publicKey}`;
  const login = { kind: 'ssh', privateKey: `\uFEFF${user.privateKey.trim().replaceAll('\n', '\r\n')}` };

  expect(await update(url, { login, knownHosts: known(host) })).toBe('pushed');
  await expect(update(url, { login })).rejects.toThrow('Host key verification failed');
  await expect(update(url, { login, knownHosts: known(other) })).rejects.toThrow('Host key verification failed');
  await expect(update(url, { login: { ...login, ...other }, knownHosts: known(host) })).rejects.toThrow(
    'Permission denied',
  );
  await expect(update(url, { knownHosts: known(host) })).rejects.toThrow('hold no SSH key');
  expect(await update(url, { login, insecure: true })).toBe('pushed');
  expect(remote.subjects()).toEqual(['Update', 'Update', 'Start']);
});

async function certificate(name) {
  const cwd = scratch();
  const request = [
    'req',
    '-x509',
    '-newkey',
    'ec',
    '-pkeyopt',
    'ec_paramgen_curve:P-256',
    '-nodes',
    '-subj',
    `/CN=${name}`,
  ];
  await tool('openssl', [...request, '-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', 'key', '-out', 'cert'], {
    cwd,
  });
  return { cert: readFileSync(join(cwd, 'cert'), 'utf8'), key: readFileSync(join(cwd, 'key'), 'utf8') };
}

test("over HTTPS the server's certificate is checked, and a client certificate signs in", async () => {
  const [server, clientCertificate] = await Promise.all([certificate('server'), certificate('client')]);
  const tls = { ...server, ca: clientCertificate.cert, requestCert: true };
  const { url } = await serveGit(newRemote({ a: '1' }), { tls });
  expect(await update(url, { ca: server.cert, clientCertificate })).toBe('pushed');
  await expect(update(url, { clientCertificate })).rejects.toThrow(/certificate/);
  await expect(update(url, { ca: server.cert })).rejects.toThrow('cannot read');
  expect(await update(url, { insecure: true, clientCertificate })).toBe('pushed');
});

test('git verifies a commit that was signed with an SSH key', async () => {
  const [key, remote] = [await sshKey(), newRemote({ a: '1' })];
  await update(remote.url, {}, { signing: { method: 'ssh', key: key.path } });
  const signers = join(scratch({ signers: `robot ${key.publicKey}` }), 'signers');
  expect(git(remote.path, '-c', `gpg.ssh.allowedSignersFile=${signers}`, 'log', '--format=%G?%GS')).toBe('Grobot\nN');
});

test('git verifies a commit that was signed with an OpenPGP key', async () => {
  const [env, remote] = [{ GNUPGHOME: scratch() }, newRemote({ a: '1' })];
  vi.stubEnv('GNUPGHOME', env.GNUPGHOME);
  onTestFinished(() => tool('gpgconf', ['--kill', 'gpg-agent'], { env }));
  await tool('gpg', ['--batch', '--passphrase', '', '--quick-generate-key', 'robot@example.test', 'ed25519'], { env });
  await update(remote.url, {}, { signing: { method: 'openpgp', key: 'robot@example.test' } });
  expect(await tool('git', ['log', '--format=%G?%GS'], { cwd: remote.path, env })).toBe('Grobot@example.test\nN\n');
});

test('no process is left after writes that land, lose a race or start a garbage collection', async () => {
  const remote = newRemote({ a: '1' });
  const server = await serveGit(remote, { login: 'robot:secret' });
  // As process 1, Node inherits every orphan and reaps none.
  const program = `
    import { execFileSync } from 'node:child_process';
    import { readdirSync } from 'node:fs';
    import { Clones } from ${JSON.stringify(join(import.meta.dirname, '../../src/git/clones.ts'))};
    const login = { kind: 'password', username: 'robot', password: 'secret' };
    const outcomes = [];
    for (let round = 0; round < 4; round++) {
      const clones = new Clones({ cache: 'cache' });
      const workspace = await clones.open(process.argv[2], 'main', { login });
      for (const key of ['fetch.unpackLimit', 'gc.autoPackLimit']) {
        execFileSync('git', ['config', '--file', workspace.root + '/../git/config', key, '1']);
      }
      await workspace.commit([{ path: 'a', content: Buffer.from(workspace.head) }], { message: 'Update' });
      outcomes.push((await workspace.push()).kind);
      await clones.close();
    }
    console.log(JSON.stringify({ outcomes, processes: readdirSync('/proc').filter(Number) }));`;
  const cwd = scratch({ 'source.js': program });
  await build({
    entryPoints: [join(cwd, 'source.js')],
    outfile: join(cwd, 'run.mjs'),
    bundle: true,
    platform: 'node',
    format: 'esm',
    external: ['undici'],
  });
  server.onPush = (count) => count < 3 && void remote.commit({ [count]: '' });
  const output = await tool('unshare', ['--pid', '--fork', '--mount-proc', process.execPath, 'run.mjs', server.url], {
    cwd,
  });
  expect(JSON.parse(output)).toEqual({ outcomes: ['behind', 'behind', 'pushed', 'pushed'], processes: ['1'] });
});

test("the expected renderings of templates are those of Helm's engine", async () => {
  const files = RENDERINGS.map(([text], index) => `{{ define "t${index}" }}${text}{{ end }}`).join('\n');
  const chart = scratch({
    'Chart.yaml': { apiVersion: 'v2', name: 'oracle', version: '1.0.0' },
    'values.yaml': DATA,
    'templates/_cases.tpl': files,
    'templates/out.yaml': RENDERINGS.map(
      (_case, index) => `t${index}: {{ include "t${index}" .Values.AsMap | toJson }}`,
    ).join('\n'),
  });
  const printed = [...(await tool('helm', ['template', chart])).matchAll(/^t\d+: (.*)$/gm)].map(([, json]) =>
    JSON.parse(json),
  );
  expect(printed).toEqual(RENDERINGS.map(([, expected]) => expected));
});
