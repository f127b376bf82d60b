// For each limit: files, a command line, and what its output must say.
import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { range } from '../measure.js';
import { application, deployment } from '../update/services.js';

const GIGABYTE = 2 ** 30;
const OCI = 'application/vnd.oci.image';
const DIGEST = `sha256:${'ab'.repeat(32)}`;

function pour(response, spaces = Buffer.alloc(2 ** 20, ' ')) {
  response.write(spaces, (error) => error || response.destroyed || setImmediate(pour, response, spaces));
}

/** A registry whose repositories are named for the way in which their answers never end. */
export function serveEndlessly({ url, method }, response) {
  const [, repository, kind, page] = /^\/v2\/([\w-]+)\/(\w+)\/(?:list(?:.*last=(\d+))?)?/.exec(url) ?? [];
  const send = (value, type = 'application/json', headers = {}) => {
    const body = JSON.stringify(value);
    const digest = `sha256:${createHash('sha256').update(body).digest('hex')}`;
    response.writeHead(200, { 'content-type': type, 'docker-content-digest': digest, ...headers }).end(body);
  };
  const manifest = (form, fields) =>
    send({ schemaVersion: 2, mediaType: `${OCI}.${form}.v1+json`, ...fields }, `${OCI}.${form}.v1+json`);
  if (!repository) return send({});
  if (repository === 'redirects') return response.writeHead(307, { location: url }).end();
  if (repository === 'pages' || repository === 'tags') {
    const next = Number(page ?? 0) + 1;
    const tags = range(repository === 'tags' ? 1000 : 1).map((index) => `1.${next}.${index}`);
    return send({ tags }, undefined, { link: `</v2/${repository}/tags/list?last=${next}>; rel="next"` });
  }
  if (repository === 'index')
    return manifest('index', {
      manifests: range(10_000).map(() => ({ mediaType: `${OCI}.manifest.v1+json`, digest: DIGEST, size: 2 })),
    });
  if (repository === 'config' && kind === 'manifests')
    return manifest('manifest', {
      config: { mediaType: `${OCI}.config.v1+json`, digest: DIGEST, size: 2 },
      layers: [],
    });
  if (method === 'HEAD') return response.end();
  pour(response.writeHead(200, { 'content-type': `${OCI}.manifest.v1+json` }));
}

const checking = (text, says, flags = '--offline') => ({
  files: { 'a.yaml': text },
  line: `lockstep check a.yaml ${flags}`,
  says,
});
const pulling = (repository, says) => (host) =>
  checking(deployment('a', [`${host}/${repository}:1`]), says, '--platform linux/amd64');
const listing = (repository, says) => (host) => ({ line: `lockstep test ${host}/${repository}`, says });
const marking = (rule, says) => (host) => ({
  files: { 'a.yaml': `image: ${host}/a:1 # lockstep: ${rule}\n` },
  line: 'lockstep update --dry-run',
  says,
});
const templating = (template, says) => () => ({ files: { template }, line: 'lockstep template template', says });
const named = (count, name, text = '') => Object.fromEntries(range(count).map((index) => [name(index), text]));

const REPOSITORY = 'https://git.example/config.git';
const CHART = { 'app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 0.1.0\n' };
function explaining(files, says, source) {
  const shop = application('shop', {}, { source: { repoURL: REPOSITORY, path: 'app', ...source } });
  const line = `lockstep explain shop --offline --repo ${REPOSITORY}=.`;
  return { files: { 'shop.yaml': JSON.stringify(shop), ...files }, line, says };
}

const aliases = range(30).map((level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]\n`);
const generators = [{ list: { elements: range(50_000).map((index) => ({ name: `a${index}` })) } }];
const { spec } = application('a', {}, { source: { repoURL: REPOSITORY, path: '.' } });
const SET = {
  apiVersion: 'argoproj.io/v1alpha1',
  kind: 'ApplicationSet',
  metadata: { name: 'all' },
  spec: { generators, template: { metadata: { name: '{{name}}' }, spec } },
};

export const CASES = {
  'a file': () => checking(4 * GIGABYTE, /64 MiB/),
  'standard input': () => ({ line: 'yes | lockstep check - --offline', says: /64 MiB/ }),
  aliases: () => checking(`apiVersion: v1\nkind: Pod\na0: &a0 x\n${aliases.join('')}`, /alias/),
  nesting: () => checking(`a: ${'['.repeat(1e6)}`, /nest|deep/i),
  "a folder's entries": () => ({
    files: named(200_001, (index) => `many/${index}`),
    line: 'lockstep check many --offline',
    says: /200000/,
  }),
  // The real Helm builds its whole output first, and would meet the cap itself.
  "a render's output": () => ({
    files: { ...CHART, 'bin/helm': '#!/bin/sh\nexec yes\n' },
    line: 'chmod +x bin/helm; PATH=$PWD/bin:$PATH lockstep check app --offline',
    says: /67108864/,
  }),
  "a render's files": () => explaining({ ...CHART, ...named(20_001, (index) => `app/files/${index}`) }, /20000 files/),
  "a render's bytes": () =>
    explaining({ ...CHART, ...named(16, (index) => `app/files/${index}`, 60 * 2 ** 20) }, /256 MiB/),
  "a chart's archive": () =>
    explaining({ ...CHART, 'app/charts/a-1.0.0.tgz': gzipSync(Buffer.alloc(GIGABYTE)) }, /100 MiB/),
  "a generator's Applications": () => checking(JSON.stringify(SET), /10000 Applications/),
  'a glob of Argo CD': () =>
    explaining({ 'app/a.yaml': deployment('a', ['a:1']) }, /800/, { directory: { include: '*a'.repeat(1e5) } }),
  'a reference': () => checking(deployment('a', ['a/'.repeat(5e6)]), /invalid-reference/),
  'a range': marking('1.x||'.repeat(1e5), /1024/),
  'a filter': marking(`filter=${'(a|b)'.repeat(1e5)}`, /4096/),
  "a filter's repeats": marking(`filter=${'a{1000}'.repeat(500)}`, /4096/),
  'a glob of tags': marking(`ignore=${'*a'.repeat(1e5)}`, /4096/),
  "a template's text": templating('{{ range 9999 }}{{ repeat 99999 "a" }}{{ end }}', /1048576/),
  "a template's steps": templating('{{ range 99999 }}{{ range 99999 }}{{ end }}{{ end }}', /1000000 steps/),
  "a template's nesting": templating('{{ if 1 }}'.repeat(1e5), /deeper/),
  'a manifest': pulling('manifest', /limit of 4194304/),
  'a config': pulling('config', /limit of \d+ bytes/),
  "an index's images": pulling('index', /over 256 entries/),
  redirects: pulling('redirects', /redirects in a loop/),
  'a page of tags': listing('page', /limit of 67108864/),
  'pages of tags': listing('pages', /lists do not end/),
  tags: listing('tags', /500000/),
  'watched entries': () => ({
    files: named(10_001, (index) => `many/${index}`),
    line: 'lockstep watch --files many -- true',
    says: /10000/,
  }),
};
