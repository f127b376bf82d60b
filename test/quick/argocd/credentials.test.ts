import { expect, test } from 'vitest';
import { RepositoryCredentials } from '../../../src/argocd/credentials.js';
import { secret } from '../../support/objects.js';

const typed = (type) => (values) => secret('name', values, { labels: { 'argocd.argoproj.io/secret-type': type } });
const [repository, template] = [typed('repository'), typed('repo-creds')];

const credentials = new RepositoryCredentials(
  [
    repository({ url: 'https://git.example/team/config.git', password: 'shared' }),
    repository({ url: 'https://git.example/team/config', password: 'shop', project: 'shop' }),
    repository({ url: 'https://git.example/private', password: 'shop only', project: 'shop' }),
    repository({ url: 'https://git.example/team/plain', insecure: 'True' }),
    template({ url: 'https://git.example', password: 'host' }),
    template({ url: 'https://git.example/team/', password: 'team' }),
    template({ url: 'https://git.example/app-', password: 'apps' }),
    template({ url: 'git@git.example:', sshPrivateKey: 'key', password: 'unused' }),
    secret('unlabelled', { url: 'https://other.example/config', password: 'unlabelled' }),
    repository({
      url: 'registry.example:5000/charts',
      username: 'helm',
      password: 'oci\n',
      insecureOCIForceHttp: 'true',
    }),
  ],
  {
    knownHosts: 'hosts',
    certificates: new Map([
      ['git.example', 'git CA'],
      ['registry.example', 'registry CA'],
    ]),
  },
);

test.each([
  ['https://GIT.example/team/config', 'default', 'shared'],
  ['https://git.example/team/config.git', 'shop', 'shop'],
  ['https://git.example/private', 'default', 'host'],
  ['https://git.example/team/plain', 'default', 'team'],
  ['https://git.example/teammate/config', 'default', 'host'],
  ['https://git.example/app-one', 'default', 'apps'],
  ['https://git.example.net/team/config', 'default', undefined],
  ['https://git.example:8443/team/config', 'default', undefined],
  ['https://git.example@other.example/team/config', 'default', undefined],
  ['https://git.example/team/../private', 'default', undefined],
  ['http://git.example/team/config', 'default', undefined],
  ['https://other.example/config', 'default', undefined],
])('%s in project %s gets the password %s', (url, project, password) => {
  expect(credentials.git(url, project).login?.password).toBe(password);
});

test('trust follows the host, and the kind of login follows the protocol', () => {
  expect(credentials.git('https://git.example/team/plain', 'default')).toMatchObject({ insecure: true, ca: 'git CA' });
  expect(credentials.git('https://other.example/a', 'default')).toMatchObject({ insecure: false, ca: undefined });
  expect(credentials.git('ssh://git@git.example/team/config', 'default')).toMatchObject({
    login: { kind: 'ssh', privateKey: 'key' },
    knownHosts: 'hosts',
  });
});

test.each(['registry.example:5000/charts', 'oci://registry.example:5000/charts'])('%s has chart credentials', (url) => {
  expect(credentials.helm(url, 'default')).toMatchObject({
    username: 'helm',
    password: 'oci',
    plainHttp: true,
    ca: 'registry CA',
  });
});

test("an Application's own Secret is read as people save it, and keeps the checks of the server", () => {
  const from = (values, url = 'https://git.example/a') =>
    credentials.fromSecret(secret('own', values, { namespace: 'shop' }), url);
  const app = {
    githubAppID: Buffer.from('\uFEFF7\r\n', 'utf16le'),
    githubAppInstallationID: '\uFEFF42\n',
    githubAppPrivateKey: 'key',
  };
  expect(from(app)).toMatchObject({ login: { kind: 'github-app', appId: '7', installationId: '42' }, insecure: false });
  expect(from({ sshPrivateKey: 'key' }, 'git@git.example:a')).toMatchObject({ knownHosts: 'hosts', insecure: false });
  expect(() => from({ username: 'robot' })).toThrow('the Secret shop/own has no password');
  expect(() => from({ password: 'a' }, 'git@git.example:a')).toThrow('the Secret shop/own has no sshPrivateKey');
  expect(() => from({ ...app, githubAppInstallationID: '../1' })).toThrow('must be numbers');
  expect(() => from({ tlsClientCertData: 'cert' })).toThrow('only one of');
  expect(() => from({ useAzureWorkloadIdentity: 'true' })).toThrow('not supported');
});
