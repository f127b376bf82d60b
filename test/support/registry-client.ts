import { afterAll } from 'vitest';
import { parseReference } from '../../src/image/reference.js';
import { RegistryClient } from '../../src/registry/client.js';

const clients = [];
afterAll(() => Promise.all(clients.splice(0).map((client) => client.close())));

/** A client with none of the user's credentials or proxies, patient with a slow machine and quick to retry. */
export function registryClient(options) {
  const client = new RegistryClient({ env: {}, timeout: 100_000, backoff: 1, ...options });
  clients.push(client);
  return client;
}

export const imageAt = ({ host }, name) => parseReference(`${host}/${name}`);

/** `HEAD /v2/app/manifests/1` for each request that a server got. */
export const requestLines = ({ requests }) => requests.map(({ method, url }) => `${method} ${url}`);
