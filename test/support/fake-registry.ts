import { randomUUID } from 'node:crypto';
import { sendJson, serve } from './http.js';
import { imageParts, OCI_INDEX } from './images.js';

export const basicAuth = (login) => `Basic ${Buffer.from(login).toString('base64')}`;

export function sendError(response, status, code, headers) {
  sendJson(response, { errors: [{ code, message: code.toLowerCase() }] }, status, headers);
}

/**
 * A registry in this process, for quick tests and for faults that a real one will not show on demand.
 *
 * - `push('team/app:1.0', options)` takes the options of `pushImage`, and gives the digest at once.
 * - `requests` lists all that came. Set `intercept = (request, response) => true` to answer one yourself.
 * - `login: 'user:password'` makes it private, by `auth: 'basic'` or (the default) `'bearer'`; `auth: 'bearer'` alone
 *   gives tokens to anyone. `pageSize`, `referrersApi` and `tls` are the other options. All but `tls` can be set later.
 */
export async function fakeRegistry({ tls, ...options } = {}) {
  const repositories = new Map();
  const repository = (name) => {
    if (!repositories.has(name)) repositories.set(name, { tags: new Map(), manifests: new Map(), blobs: new Map() });
    return repositories.get(name);
  };
  const served = await serve(async (request, response) => {
    if (!(await registry.intercept?.(request, response))) answer(registry, request, response);
  }, tls);

  const registry = {
    ...served,
    ...options,
    repositories,
    tokens: new Map(),
    /** Stores `part`s, and tags the last manifest if the reference has a tag. */
    store(reference, { blobs = [], manifests }) {
      const [name, tag] = reference.split(':');
      const stored = repository(name);
      for (const { bytes, descriptor } of blobs) stored.blobs.set(descriptor.digest, bytes);
      for (const manifest of manifests) stored.manifests.set(manifest.descriptor.digest, manifest);
      const { digest } = manifests.at(-1).descriptor;
      if (tag) stored.tags.set(tag, digest);
      return digest;
    },
    push: (reference, image) => registry.store(reference, imageParts(reference, image)),
    untag: (reference) => repository(reference.split(':')[0]).tags.delete(reference.split(':')[1]),
  };
  return registry;
}

function answer(registry, request, response) {
  const url = new URL(request.url, registry.url);
  if (url.pathname === '/token') return issueToken(registry, request, response, url);
  const [, name, kind, item] = /^\/v2\/(.+)\/(tags|manifests|blobs|referrers)\/([^/]+)$/.exec(url.pathname) ?? [];
  const challenge = challengeFor(registry, request.headers.authorization, name);
  if (challenge) return sendError(response, 401, 'UNAUTHORIZED', { 'www-authenticate': challenge });
  if (url.pathname === '/v2/') return sendJson(response, {});

  const stored = registry.repositories.get(name);
  if (!stored) return sendError(response, 404, 'NAME_UNKNOWN');
  if (kind === 'tags') return listTags(registry, response, url, name, [...stored.tags.keys()]);
  if (kind === 'referrers') return listReferrers(registry, response, stored, item);
  if (kind === 'blobs') {
    return stored.blobs.has(item) ? response.end(stored.blobs.get(item)) : sendError(response, 404, 'BLOB_UNKNOWN');
  }
  const { bytes, descriptor } = stored.manifests.get(stored.tags.get(item) ?? item) ?? {};
  if (!bytes || !request.headers.accept?.includes(descriptor.mediaType)) {
    return sendError(response, 404, 'MANIFEST_UNKNOWN');
  }
  const headers = { 'content-type': descriptor.mediaType, 'docker-content-digest': descriptor.digest };
  response.writeHead(200, { ...headers, 'content-length': bytes.length }).end(bytes);
}

function challengeFor({ login, auth = login && 'bearer', tokens, url }, authorization = '', name) {
  if (!auth) return undefined;
  if (auth === 'basic') return authorization === basicAuth(login) ? undefined : 'Basic realm="fake"';
  const scope = `repository:${name}:pull`;
  if (tokens.get(authorization.replace('Bearer ', '')) === scope) return undefined;
  return `Bearer realm="${url}/token",service="fake"${name ? `,scope="${scope}"` : ''}`;
}

/** Like Docker Hub's, it gives a stranger a token that opens nothing private. A refresh token is the login itself. */
function issueToken({ login, tokens }, request, response, url) {
  const form = request.method === 'POST' ? new URLSearchParams(request.body.toString()) : url.searchParams;
  const offered = form.has('refresh_token') ? basicAuth(form.get('refresh_token')) : request.headers.authorization;
  if (login && offered && offered !== basicAuth(login)) return sendError(response, 401, 'UNAUTHORIZED');
  const token = randomUUID();
  if ((offered || !login) && form.get('service') === 'fake') tokens.set(token, form.get('scope'));
  sendJson(response, { [request.method === 'POST' ? 'access_token' : 'token']: token, expires_in: 3600 });
}

/** In the order of their first push. */
function listTags({ pageSize = Infinity }, response, url, name, all) {
  const start = all.indexOf(url.searchParams.get('last')) + 1;
  const tags = all.slice(start, start + Math.min(pageSize, Number(url.searchParams.get('n') ?? Infinity)));
  const link = `</v2/${name}/tags/list?last=${tags.at(-1)}&n=${tags.length}>; rel="next"`;
  sendJson(response, { name, tags }, 200, start + tags.length < all.length ? { link } : {});
}

function listReferrers({ referrersApi }, response, stored, digest) {
  if (!referrersApi) return response.writeHead(404).end('404 page not found');
  const manifests = [...stored.manifests.values()].flatMap(({ bytes, descriptor }) => {
    const { subject, artifactType } = JSON.parse(bytes);
    return subject?.digest === digest ? [{ ...descriptor, artifactType }] : [];
  });
  sendJson(response, { schemaVersion: 2, mediaType: OCI_INDEX, manifests }, 200, { 'content-type': OCI_INDEX });
}
