import { createHash } from 'node:crypto';

export const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
export const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';

export const sha256 = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

/** Bytes, text or JSON as a blob or a manifest. */
export function part(mediaType, content) {
  const bytes = Buffer.from(
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  );
  return { bytes, descriptor: { mediaType, digest: sha256(bytes), size: bytes.length } };
}

/**
 * The blobs and manifests of an image with no layers, the top manifest last. Several `platforms` (or `index: true`)
 * make an index. Images differ by `content`, which is the reference unless given: equal options give equal digests.
 */
export function imageParts(reference, options = {}) {
  const { platforms = ['linux/amd64'], index = platforms.length > 1, content = reference } = options;
  const { created = '2024-01-01T00:00:00Z', labels, annotations } = options;
  const images = platforms.map((name) => {
    const [os, architecture, variant] = name.split('/');
    const platform = { os, architecture, variant };
    const config = part('application/vnd.oci.image.config.v1+json', {
      ...platform,
      created: new Date(created).toISOString(),
      author: content,
      config: { Labels: labels },
      rootfs: { type: 'layers', diff_ids: [] },
    });
    const fields = { schemaVersion: 2, mediaType: OCI_MANIFEST, config: config.descriptor, layers: [], annotations };
    return { platform, config, manifest: part(OCI_MANIFEST, fields) };
  });
  const entries = images.map(({ manifest, platform }) => ({ ...manifest.descriptor, platform }));
  const top = index ? [part(OCI_INDEX, { schemaVersion: 2, mediaType: OCI_INDEX, manifests: entries })] : [];
  return { blobs: images.map(({ config }) => config), manifests: [...images.map(({ manifest }) => manifest), ...top] };
}

/**
 * Pushes `host:port/repository:tag` to a plain-HTTP registry, and gives its digest. Options: `created`, `platforms`,
 * `labels`, `annotations`, `index`, `content`, and `headers` for a registry that wants a login.
 */
export async function pushImage(reference, options = {}) {
  const [, host, repository, tag] = /^([^/]+)\/(.+):([^:]+)$/.exec(reference);
  const base = `http://${host}/v2/${repository}`;
  const send = async (method, url, body, type = 'application/octet-stream') => {
    const response = await fetch(url, { method, body, headers: { 'content-type': type, ...options.headers } });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${url} gave ${response.status}: ${text}`);
    return response;
  };

  const { blobs, manifests } = imageParts(reference, options);
  for (const { bytes, descriptor } of blobs) {
    const upload = new URL((await send('POST', `${base}/blobs/uploads/`)).headers.get('location'), base);
    upload.searchParams.set('digest', descriptor.digest);
    await send('PUT', upload, bytes);
  }
  for (const manifest of manifests) {
    const { digest, mediaType } = manifest.descriptor;
    await send('PUT', `${base}/manifests/${manifest === manifests.at(-1) ? tag : digest}`, manifest.bytes, mediaType);
  }
  return manifests.at(-1).descriptor.digest;
}
