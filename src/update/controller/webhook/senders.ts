// The webhooks of registries, by the names that argocd-image-updater gives them in `?type=`.
import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { at, type Path, stringAt } from '../../../system/shape.js';
import { type Hint, hintOf } from './hint.js';

export interface Delivery {
  headers: IncomingHttpHeaders;
  query: URLSearchParams;
  body: Buffer;
}

export interface Sender {
  /** Its part in the names of its flag, variable and Secret key. */
  name: string;
  isSignedBy(secret: string, delivery: Delivery): boolean;
  /** `ignored` for another event than a push; undefined if the payload names no repository. */
  read(payload: unknown, delivery: Delivery): Hint | 'ignored' | undefined;
}

/** Digests have one length, so the time taken tells nothing of the secret. */
function isSame(expected: string, given: string | string[] | null | undefined): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return typeof given === 'string' && timingSafeEqual(digest(expected), digest(given));
}

const inQuery: Sender['isSignedBy'] = (secret, { query }) => isSame(secret, query.get('secret'));
const inAuthorization: Sender['isSignedBy'] = (secret, { headers }) => isSame(secret, headers.authorization);

function text(value: unknown, ...path: Path): string | undefined {
  return stringAt(value, ...path) || undefined;
}

function fullName(repository: unknown, field: string): string {
  return text(repository, field) ?? [text(repository, 'namespace'), text(repository, 'name')].filter(Boolean).join('/');
}

export const SENDERS: Readonly<Record<string, Sender>> = {
  'docker.io': {
    name: 'docker',
    isSignedBy: inQuery,
    read: (payload) => hintOf('docker.io', fullName(at(payload, 'repository'), 'repo_name')),
  },
  'ghcr.io': {
    name: 'ghcr',
    isSignedBy: (secret, { headers, body }) =>
      isSame(`sha256=${createHmac('sha256', secret).update(body).digest('hex')}`, headers['x-hub-signature-256']),
    read(payload, { headers }) {
      const event = String(headers['x-github-event']);
      if (!['package', 'registry_package'].includes(event)) return 'ignored';
      const [owner, name] = [text(payload, event, 'owner', 'login'), text(payload, event, 'name')];
      if (!owner || !name) return undefined;
      const isImage = text(payload, event, 'package_type')?.toLowerCase() === 'container';
      const isPush = ['published', 'updated'].includes(text(payload, 'action') ?? '');
      return isImage && isPush ? hintOf('ghcr.io', `${owner}/${name}`) : 'ignored';
    },
  },
  'quay.io': {
    name: 'quay',
    isSignedBy: inQuery,
    read: (payload) => hintOf(text(payload, 'docker_url') ?? 'quay.io', text(payload, 'repository')),
  },
  harbor: {
    name: 'harbor',
    isSignedBy: inAuthorization,
    read(payload) {
      if ((text(payload, 'type') ?? 'PUSH_ARTIFACT') !== 'PUSH_ARTIFACT') return 'ignored';
      const data = at(payload, 'event_data');
      return hintOf(text(data, 'resources', 0, 'resource_url'), fullName(at(data, 'repository'), 'repo_full_name'));
    },
  },
  acr: {
    name: 'acr',
    isSignedBy: inAuthorization,
    read: (payload) =>
      (text(payload, 'action') ?? 'push') === 'push'
        ? hintOf(text(payload, 'request', 'host'), text(payload, 'target', 'repository'))
        : 'ignored',
  },
  'aliyun-acr': {
    name: 'aliyun-acr',
    isSignedBy: inQuery,
    read(payload, { query }) {
      const region = text(payload, 'repository', 'region');
      const host = query.get('registry_url') || (region && `registry.${region}.aliyuncs.com`);
      return hintOf(host, fullName(at(payload, 'repository'), 'repo_full_name'));
    },
  },
  cloudevents: {
    name: 'cloudevents',
    isSignedBy: (secret, { query, headers }) => isSame(secret, query.get('secret') || headers['x-webhook-secret']),
    read: readCloudEvent,
  },
};

function readCloudEvent(event: unknown): ReturnType<Sender['read']> {
  const [type, source = '', data] = [text(event, 'type'), text(event, 'source'), at(event, 'data')];
  if (!type || !text(event, 'specversion')) return undefined;
  const repository = text(data, 'repositoryName') ?? text(data, 'repository') ?? text(event, 'subject')?.split(':')[0];
  if (type.startsWith('com.amazon.ecr.')) {
    const [, region, account] = /^[au]rn:aws:ecr:([^:]+):([^:]+)/.exec(source) ?? [];
    return hintOf(region && `${text(data, 'registryId') ?? account}.dkr.ecr.${region}.amazonaws.com`, repository);
  }
  if (!/container|image/.test(type)) return 'ignored';
  const fromSource = /^https?:\/\/|^[^/]*\./.test(source) ? source : undefined;
  return hintOf(text(data, 'registryUrl') ?? text(data, 'registry') ?? fromSource, repository);
}
