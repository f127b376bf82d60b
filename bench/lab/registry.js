// Fills the lab's registry, and stands before it to count requests, delay them or spoil them.
import { createHash } from 'node:crypto';
import { symlinkSync } from 'node:fs';
import { Agent, createServer, request } from 'node:http';
import { join } from 'node:path';

const UPSTREAM = { host: '127.0.0.1', port: 5000 };
const OCI = 'application/vnd.oci.image';

if (!process.env.LOCKSTEP_LAB) throw new Error('run it inside test/lab/run');

/** `delay` is in milliseconds. With `fault(response, pass)`, that answers in the registry's place. */
export const registry = { host: '', delay: 0, requests: [], fault: undefined };

const agent = new Agent({ keepAlive: true });
const counter = createServer((incoming, outgoing) => {
  const { method, url: path, headers } = incoming;
  registry.requests.push(`${method} ${path}`);
  const reply = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
  const pass = (take = reply) => incoming.pipe(request({ ...UPSTREAM, method, path, headers, agent }, take));
  if (registry.fault) registry.fault(outgoing, pass);
  else if (registry.delay > 0) setTimeout(pass, registry.delay);
  else pass();
});
await new Promise((resolve) => counter.listen(0, '127.0.0.1', resolve));
counter.unref();
registry.host = `127.0.0.1:${counter.address().port}`;

async function send(repository, method, path, body, type = 'application/octet-stream') {
  const url = new URL(path, `http://${UPSTREAM.host}:${UPSTREAM.port}/v2/${repository}/`);
  const response = await fetch(url, { method, body, headers: { 'content-type': type } });
  if (!response.ok) throw new Error(`${method} ${url} gave ${response.status}: ${await response.text()}`);
  await response.arrayBuffer();
  return response.headers.get('location');
}

function describe(mediaType, text) {
  return { mediaType, digest: `sha256:${createHash('sha256').update(text).digest('hex')}`, size: text.length };
}

async function pushManifest(repository, tag, kind, fields) {
  const mediaType = `${OCI}.${kind}.v1+json`;
  const text = JSON.stringify({ schemaVersion: 2, mediaType, ...fields });
  const descriptor = describe(mediaType, text);
  await send(repository, 'PUT', `manifests/${tag ?? descriptor.digest}`, text, mediaType);
  return descriptor;
}

/** Pushes an image that was built so many days into 2024, and gives its digest. Several platforms make an index. */
export async function pushImage(repository, tag, day, platforms = ['linux/amd64']) {
  const created = new Date(Date.UTC(2024, 0, day)).toISOString();
  const manifests = [];
  for (const [os, architecture, variant] of platforms.map((text) => text.split('/'))) {
    const platform = { os, architecture, variant };
    const blob = JSON.stringify({ ...platform, created, author: `${repository}:${tag}` });
    const config = describe(`${OCI}.config.v1+json`, blob);
    await send(repository, 'PUT', `${await send(repository, 'POST', 'blobs/uploads/')}&digest=${config.digest}`, blob);
    const name = platforms.length === 1 ? tag : undefined;
    manifests.push({ ...(await pushManifest(repository, name, 'manifest', { config, layers: [] })), platform });
  }
  return (manifests.length === 1 ? manifests[0] : await pushManifest(repository, tag, 'index', { manifests })).digest;
}

/** Gives an image more tags, as links in the registry's storage: 10,000 pushes would take minutes. */
export function linkTags(repository, existing, tags) {
  const folder = join(process.env.LOCKSTEP_LAB, 'registry/docker/registry/v2/repositories', repository);
  for (const tag of tags) symlinkSync(existing, join(folder, '_manifests/tags', tag));
}
