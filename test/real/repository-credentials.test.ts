import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadRepositoryCredentials } from '../../src/argocd/credentials.js';
import { admin, apply, newNamespace } from '../support/cluster.js';
import { scratch } from '../support/files.js';
import { configMap, secret } from '../support/objects.js';

test("Argo CD's credentials come from its namespace, and its trust from mounts or else its ConfigMaps", async () => {
  const namespace = await newNamespace();
  const labels = (type) => ({ labels: { 'argocd.argoproj.io/secret-type': type } });
  const url = 'https://git.example/config';
  await apply(
    [
      secret('repository', { url, insecure: 'true' }, labels('repository')),
      secret('template', { url: 'https://git.example', password: 'secret' }, labels('repo-creds')),
      configMap('argocd-ssh-known-hosts-cm', { ssh_known_hosts: 'stored hosts' }),
      configMap('argocd-tls-certs-cm', { 'git.example': 'stored CA' }),
    ],
    namespace,
  );
  const accessWith = async (files) => {
    const folder = scratch(files);
    const env = { ARGOCD_SSH_DATA_PATH: join(folder, 'ssh'), ARGOCD_TLS_DATA_PATH: join(folder, 'tls') };
    return (await loadRepositoryCredentials(admin, namespace, env)).git(url, 'default');
  };
  expect(await accessWith({})).toMatchObject({
    login: { password: 'secret' },
    insecure: true,
    knownHosts: 'stored hosts',
    ca: 'stored CA',
  });
  expect(
    await accessWith({
      'ssh/ssh_known_hosts': '\uFEFFmounted hosts',
      'tls/git.example': 'mounted CA',
      'tls/..data/a': '',
    }),
  ).toMatchObject({
    knownHosts: 'mounted hosts',
    ca: 'mounted CA',
  });
});
