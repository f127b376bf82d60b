import { describe, expect, test } from 'vitest';
import { formatPlatform } from '../../../src/registry/platform.js';
import { fakeRegistry, sendError } from '../../support/fake-registry.js';
import { sendJson, serve } from '../../support/http.js';
import { imageParts, OCI_INDEX, part, sha256 } from '../../support/images.js';
import { imageAt, registryClient, requestLines } from '../../support/registry-client.js';

async function setUp(options) {
  const registry = await fakeRegistry(options);
  const digest = registry.push('team/app:1.2.3');
  return { registry, digest, image: imageAt(registry, 'team/app:1.2.3'), client: registryClient() };
}

describe('resolving', () => {
  test('asks the host and port of the reference, with one HEAD that accepts a lone OCI manifest', async () => {
    const { registry, digest, image, client } = await setUp();
    expect(await client.resolve(image)).toEqual({ status: 'found', digest });
    expect(requestLines(registry)).toEqual(['HEAD /v2/team/app/manifests/1.2.3']);
    expect(registry.requests[0].headers.accept.split(', ')).toHaveLength(4);
  });

  test('a 404 is missing, and a digest outranks the tag', async () => {
    const { registry, digest, client } = await setUp();
    const statusOf = async (name) => (await client.resolve(imageAt(registry, name))).status;
    expect(await statusOf('team/app:1.2.4')).toBe('missing');
    expect(await statusOf('team/other:1.2.3')).toBe('missing');
    expect(await statusOf(`team/app:gone@${digest}`)).toBe('found');
    expect(await statusOf(`team/app:1.2.3@${sha256('other')}`)).toBe('missing');
  });

  test.each([200, 400, 405])('hashes the body where HEAD gives %i and there is no digest header', async (status) => {
    const { registry, digest, image, client } = await setUp();
    const { bytes } = registry.repositories.get('team/app').manifests.get(digest);
    registry.intercept = ({ method }, response) => response.writeHead(method === 'HEAD' ? status : 200).end(bytes);
    expect(await client.resolve(image)).toEqual({ status: 'found', digest });
  });

  test('a web page that answers 200 to everything is not an image or an empty repository', async () => {
    const portal = await serve((_, response) => response.end('<html>Sign in</html>'));
    const [client, image] = [registryClient(), imageAt(portal, 'app:1')];
    expect(await client.resolve(image)).toMatchObject({
      status: 'unknown',
      reason: expect.stringContaining('not a manifest'),
    });
    expect((await client.tags(image)).status).toBe('unknown');
  });

  test("a registry's own policy is blocked, not missing", async () => {
    const { registry, image, client } = await setUp();
    registry.intercept = (_, response) => !sendError(response, 412, 'PROJECTPOLICYVIOLATION');
    const { status, reason } = await client.resolve(image);
    expect(status).toBe('blocked');
    expect(reason).toContain('projectpolicyviolation');
  });

  test('shares equal questions until told to forget', async () => {
    const { registry, digest, image, client } = await setUp();
    await Promise.all([client.resolve(image), client.resolve(image)]);
    const moved = registry.push('team/app:1.2.3', { content: 'again' });
    expect((await client.resolve(image)).digest).toBe(digest);
    client.forget();
    expect((await client.resolve(image)).digest).toBe(moved);
    expect(client.counts()).toEqual([{ registry: registry.host, requests: 2, failures: 0 }]);
  });
});

describe('content', () => {
  test('an attestation in an index is no platform, and the index alone is read', async () => {
    const { registry, client } = await setUp();
    const { blobs, manifests } = imageParts('x', { platforms: ['linux/amd64', 'unknown/unknown'] });
    const index = JSON.parse(manifests.pop().bytes);
    index.manifests[1].annotations = { 'vnd.docker.reference.type': 'attestation-manifest' };
    registry.store('team/app:multi', { blobs, manifests: [...manifests, part(OCI_INDEX, index)] });
    const { platforms } = await client.platforms(imageAt(registry, 'team/app:multi'));
    expect(platforms.map(formatPlatform)).toEqual(['linux/amd64']);
    expect(registry.requests).toHaveLength(2);
  });

  test("follows a blob's redirect to another host without the registry's token", async () => {
    const { registry, image, client } = await setUp({ auth: 'bearer' });
    const [config] = registry.repositories.get('team/app').blobs.values();
    const store = await serve(({ headers }, response) =>
      response.writeHead(headers.authorization ? 400 : 200).end(config),
    );
    registry.intercept = ({ url }, response) =>
      url.includes('/blobs/') && response.writeHead(307, { location: `${store.url}/presigned?sig=1` }).end();
    expect((await client.platforms(image)).platforms).toEqual([{ os: 'linux', architecture: 'amd64' }]);
    expect(requestLines(store)).toEqual(['GET /presigned?sig=1']);
  });

  test.each(['/blobs/', '/manifests/sha256'])('content under %s that is not its digest is unknown', async (path) => {
    const { registry, image, client } = await setUp();
    const forged = { schemaVersion: 2, manifests: [], os: 'linux', architecture: 'arm64' };
    registry.intercept = ({ url }, response) => url.includes(path) && !sendJson(response, forged);
    const { status, reason } = await client.platforms(image);
    expect(status).toBe('unknown');
    expect(reason).toContain('does not match its digest');
  });

  test('a lost config is unknown, not a missing image', async () => {
    const { registry, image, client } = await setUp();
    registry.repositories.get('team/app').blobs.clear();
    expect((await client.platforms(image)).status).toBe('unknown');
  });
});

describe('tags', () => {
  test('follows a link as given, whatever its cursor is called and however short the page', async () => {
    const quay = await serve(({ url }, response) => {
      if (url.endsWith('next_page=X&n=50')) return sendJson(response, { name: 'a/b', tags: ['3'] });
      const link = '</help>; rel="help", </v2/a/b/tags/list?next_page=X&n=50>; rel="next"';
      sendJson(response, { name: 'a/b', tags: ['2', '1'] }, 200, { link });
    });
    expect(await registryClient().tags(imageAt(quay, 'a/b'))).toEqual({ status: 'found', tags: ['2', '1', '3'] });
  });

  test('asks on after a full page with no link', async () => {
    const all = Array.from({ length: 1001 }, (_, index) => `t${index}`);
    const terse = await serve(({ url }, response) =>
      sendJson(response, { tags: url.endsWith('last=t999') ? all.slice(1000) : all.slice(0, 1000) }),
    );
    expect((await registryClient().tags(imageAt(terse, 'a'))).tags).toEqual(all);
  });

  test.each([404, 403, 500])('a second page that gives %i makes the whole list unknown', async (status) => {
    const { registry, image, client } = await setUp({ pageSize: 1 });
    registry.push('team/app:2');
    registry.intercept = ({ url }, response) => url.includes('last=') && response.writeHead(status).end();
    expect((await client.tags(image)).status).toBe('unknown');
  });

  test('pages that go in a circle are unknown', async () => {
    const circle = await serve((_, response) => sendJson(response, { tags: ['1'] }, 200, { link: '<?p=2>; rel=next' }));
    expect((await registryClient().tags(imageAt(circle, 'a'))).reason).toContain('do not end');
  });

  test('an emptied repository has none, and what is not a tag is left out', async () => {
    const server = await serve(({ url }, response) =>
      sendJson(response, { tags: url.includes('/empty/') ? null : ['1', '--upload-pack=x', 'a\nb', 7] }),
    );
    const client = registryClient();
    expect((await client.tags(imageAt(server, 'empty'))).tags).toEqual([]);
    expect((await client.tags(imageAt(server, 'odd'))).tags).toEqual(['1']);
  });

  test('500 callers on 50 private repositories cost a request each, one challenge and few connections', async () => {
    const registry = await fakeRegistry({ auth: 'basic', login: 'u:p' });
    let connections = 0;
    registry.server.on('connection', () => connections++);
    const names = Array.from({ length: 50 }, (_, index) => `app${index}`);
    for (const name of names) registry.push(`${name}:1`);
    const client = registryClient({ concurrency: 4 });
    const access = () => ({ credentials: [{ id: 'same', load: async () => [{ username: 'u', password: 'p' }] }] });

    const asks = names.flatMap((name) =>
      Array.from({ length: 10 }, () => client.tags(imageAt(registry, name), access())),
    );
    expect(new Set((await Promise.all(asks)).map(({ status }) => status))).toEqual(new Set(['found']));
    expect(registry.requests).toHaveLength(51);
    expect(connections).toBeLessThan(20);
  });
});
