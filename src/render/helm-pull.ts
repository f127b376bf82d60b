import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unescape } from 'node:querystring';
import { InputError, UnavailableError } from '../system/errors.js';
import { run } from '../system/run.js';
import { withTemporaryFolder } from '../system/temporary.js';
import { causeIn, runRenderer } from './sandbox.js';

export interface ChartAddress {
  /** An `https://` or `http://` chart repository; anything else is an OCI registry, with or without `oci://`. */
  repository: string;
  /** Absent if an OCI repository is the chart itself. */
  chart?: string;
  /** A version or a range; empty for the newest. */
  version: string;
}

export interface ChartAccess {
  username?: string;
  password?: string;
  /** PEM. */
  ca?: string;
  clientCertificate?: { cert: string; key: string };
  insecure?: boolean;
  plainHttp?: boolean;
  proxy?: string;
  noProxy?: string;
  /** With no password, sign in to an OCI registry as the user's own Helm or Docker would. */
  asUser?: boolean;
}

const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?$/;

/**
 * Unpacks a chart beneath a new folder, and gives the chart's own. Passwords reach Helm in files, never as arguments.
 * @throws UnavailableError, or InputError for an address that cannot be one
 */
export async function helmPull(
  address: ChartAddress,
  into: string,
  access: ChartAccess = {},
  signal?: AbortSignal,
): Promise<string> {
  const { repository, chart, version } = address;
  const isHttp = /^https?:\/\//.test(repository);
  if (
    (chart ? !/^\w[\w./-]*$/.test(chart) || chart.includes('..') : isHttp) ||
    !(isHttp ? URL.canParse(repository) : /^(?:oci:\/\/)?[\w[][\w.:[\]-]*(?:\/[\w.-]+)*\/?$/.test(repository))
  ) {
    throw new InputError('a chart needs a plain name, and an https://, http:// or OCI repository');
  }
  mkdirSync(into, { recursive: true });
  await withTemporaryFolder('render', async (folder) => {
    const file = (name: string, text: string | undefined): string | undefined => {
      if (text) writeFileSync(join(folder, name), text, { mode: 0o600 });
      return text && join(folder, name);
    };
    const asUser = !isHttp && access.asUser && !access.password;
    const { proxy, noProxy = '' } = access;
    const env = proxy ? { HTTPS_PROXY: proxy, HTTP_PROXY: proxy, NO_PROXY: noProxy } : {};
    const pull = ['pull', '--untar', `--untardir=${into}`, ...(version ? [`--version=${version}`] : [])];
    for (const args of isHttp
      ? httpSteps(address, access, pull, file, folder)
      : [ociStep(address, access, pull, file)]) {
      const result = await (asUser ? run('helm', args, { signal }) : runRenderer('helm', args, { signal, env }));
      if (result.status !== 0)
        throw new UnavailableError(`helm could not pull ${chart ?? repository}: ${causeIn(result)}`);
    }
  });
  const found = readdirSync(into).find((name) => readdirSync(join(into, name)).includes('Chart.yaml'));
  if (!found) throw new UnavailableError(`${chart ?? repository} is not a Helm chart`);
  return join(into, found);
}

type WriteFile = (name: string, text: string | undefined) => string | undefined;

function tlsFiles({ ca, clientCertificate }: ChartAccess, file: WriteFile): Record<string, string | undefined> {
  return { ca: file('ca', ca), cert: file('cert', clientCertificate?.cert), key: file('key', clientCertificate?.key) };
}

function httpSteps(
  { repository, chart }: ChartAddress,
  access: ChartAccess,
  pull: string[],
  file: WriteFile,
  folder: string,
): string[][] {
  const url = new URL(repository);
  const login = {
    username: access.username ?? unescape(url.username),
    password: access.password ?? unescape(url.password),
  };
  url.username = url.password = '';
  const { ca, cert, key } = tlsFiles(access, file);
  const entry = {
    name: 'source',
    url,
    ...login,
    caFile: ca,
    certFile: cert,
    keyFile: key,
    insecure_skip_tls_verify: access.insecure,
  };
  const settings = [
    `--repository-config=${file('repositories.yaml', JSON.stringify({ repositories: [entry] }))}`,
    `--repository-cache=${folder}`,
  ];
  return [
    ['repo', 'update', ...settings],
    [...pull, ...settings, '--', `source/${chart}`],
  ];
}

function ociStep({ repository, chart }: ChartAddress, access: ChartAccess, pull: string[], file: WriteFile): string[] {
  const name = [repository.replace(/^oci:\/\/|\/$/g, ''), chart].filter(Boolean).join('/');
  const [host = ''] = name.split('/');
  const auth = access.password && Buffer.from(`${access.username ?? ''}:${access.password}`).toString('base64');
  const key = /^(?:registry-1\.)?docker\.io$/.test(host) ? 'https://index.docker.io/v1/' : host;
  const config = file('config.json', auth && JSON.stringify({ auths: { [key]: { auth } } }));
  const tls = Object.entries(tlsFiles(access, file)).flatMap(([kind, path]) =>
    path ? [`--${kind}-file=${path}`] : [],
  );
  if (access.insecure) tls.push('--insecure-skip-tls-verify');
  const plain = access.plainHttp || (tls.length === 0 && LOOPBACK.test(host)) ? ['--plain-http'] : [];
  return [...pull, ...tls, ...plain, ...(config ? [`--registry-config=${config}`] : []), '--', `oci://${name}`];
}
