// argocd-image-updater's registries.conf.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { normalRegistry } from '../image/reference.js';
import { certificatesIn, readCaFile, type TlsSettings } from '../net/connections.js';
import { parseDuration } from '../system/duration.js';
import { InputError } from '../system/errors.js';
import { at, isFields, listAt, type Path } from '../system/shape.js';
import { readTextFile } from '../system/text-file.js';
import { listed } from '../system/words.js';
import { locate, type YamlDocument } from '../yaml/nodes.js';
import { parseYaml } from '../yaml/parse.js';
import type { CredentialForms } from './credentials/forms.js';
import type { Endpoint } from './endpoints.js';
import type { CredentialSource, TagOrder } from './types.js';

const FIELDS = [
  ...['name', 'api_url', 'prefix', 'credentials', 'credsexpire', 'insecure', 'ca_file', 'ca_data'],
  ...['defaultns', 'default', 'limit', 'ping', 'tagsortmode'],
];
const TAG_ORDERS: TagOrder[] = ['none', 'latest-first', 'latest-last'];
/** The file is the operator's own. */
const EVERYTHING = { allowEnv: true, allowExt: true, allowOtherNamespaces: true };

/**
 * `tlsFolder` is where `argocd-tls-certs-cm` is mounted: a file for each host name.
 * @throws InputError with the line and the cause
 */
export function readRegistriesConf(file: string, forms: CredentialForms, tlsFolder = '/app/config/tls'): Endpoint[] {
  const [document, second] = parseYaml(readTextFile(file).text, file);
  if (!document || document.value === null) return [];
  if (second) throw new InputError('registries.conf is one YAML document', locate(second, []));
  const { value } = document;
  if (!isFields(value) || Object.keys(value).join() !== 'registries' || !Array.isArray(value.registries ?? [])) {
    throw new InputError('registries.conf holds one list, "registries", and nothing else', locate(document, []));
  }

  const entries = listAt(value, 'registries').map((_, index) => new Entry(document, ['registries', index]));
  const [chosen, rival] = entries.filter((entry) => entry.flag('default'));
  if (rival) throw rival.wrong('default', 'is already set for another registry');
  const [bare, otherBare] = entries.filter((entry) => !entry.text('prefix'));
  if (otherBare) throw otherBare.wrong('prefix', 'may be left out of only one registry');
  const endpoints = entries.map((entry) => ({
    ...endpointOf(entry, forms, tlsFolder),
    isDefault: entry === (chosen ?? bare),
  }));
  // Of two entries for one prefix, the later counts.
  return endpoints.reverse();
}

function endpointOf(entry: Entry, forms: CredentialForms, tlsFolder: string): Endpoint {
  entry.refuseUnknownFields();
  if (!entry.text('name')) throw entry.wrong('name', 'is required');
  const api = entry.text('api_url')?.replace(/(\/v2)?\/*$/, '') ?? '';
  if (!/^https?:\/\/[^/@?#]+(\/[^?#]*)?$/.test(api) || !URL.canParse(api)) {
    throw entry.wrong('api_url', 'must be a URL such as https://registry.example, without a user or password');
  }
  const [host, ...path] =
    entry
      .text('prefix')
      ?.replace(/^([^/]+)\/$/, '$1')
      .split('/') ?? [];
  if (host?.endsWith(':')) throw entry.wrong('prefix', 'is the start of an image name, without a URL scheme');
  const mode = entry.text('tagsortmode')?.toLowerCase() ?? 'none';
  const tagOrder = TAG_ORDERS.find((order) => order === mode);
  if (!tagOrder) throw entry.wrong('tagsortmode', `must be one of ${listed(TAG_ORDERS)}`);
  const limit = entry.value('limit') ?? 0;
  if (typeof limit !== 'number') throw entry.wrong('limit', 'must be a number of requests a second');
  const defaultNamespace = entry.text('defaultns');
  if (defaultNamespace && !/^[a-z0-9][\w.-]*(\/[a-z0-9][\w.-]*)*$/.test(defaultNamespace)) {
    throw entry.wrong('defaultns', 'must be a repository path such as "library"');
  }
  return {
    prefix: host && [normalRegistry(host), ...path].join('/'),
    api,
    defaultNamespace,
    credentials: credentialsOf(entry, forms),
    tls: tlsOf(entry, join(tlsFolder, new URL(api).hostname)),
    requestsPerSecond: limit > 0 ? limit : undefined,
    tagOrder,
  };
}

function credentialsOf(entry: Entry, forms: CredentialForms): CredentialSource | undefined {
  const lifetime = parseDuration(entry.text('credsexpire') ?? '0');
  if (lifetime === undefined) throw entry.wrong('credsexpire', 'must be a duration such as 30m or 10h');
  const form = entry.text('credentials');
  try {
    return form ? forms.resolve(form, EVERYTHING, lifetime || Infinity) : undefined;
  } catch (error) {
    throw error instanceof InputError ? entry.wrong('credentials', `is malformed: ${error.reason}`) : error;
  }
}

function tlsOf(entry: Entry, mounted: string): TlsSettings {
  if (entry.flag('insecure')) return { insecure: true };
  const data = entry.text('ca_data');
  const ca = certificatesIn(data ?? '').join('\n');
  if (data && !ca) throw entry.wrong('ca_data', 'holds no PEM certificate');
  const file = entry.text('ca_file') ?? (existsSync(mounted) ? mounted : undefined);
  if (file) readCaFile(file);
  return { ca, caFiles: file ? [file] : [] };
}

/** One item of the list, whose mistakes are reported with their line. */
class Entry {
  constructor(
    private readonly document: YamlDocument,
    private readonly path: Path,
  ) {}

  value(field: string): unknown {
    return at(this.document.value, ...this.path, field) ?? undefined;
  }

  text(field: string): string | undefined {
    const value = this.value(field) ?? '';
    if (typeof value !== 'string' && typeof value !== 'number') throw this.wrong(field, 'must be text');
    return String(value) || undefined;
  }

  flag(field: string): boolean {
    const value = this.value(field) ?? false;
    if (typeof value !== 'boolean') throw this.wrong(field, 'must be true or false, without quotes');
    return value;
  }

  refuseUnknownFields(): void {
    const fields = at(this.document.value, ...this.path);
    const unknown = Object.keys(isFields(fields) ? fields : {}).find((key) => !FIELDS.includes(key));
    if (unknown !== undefined) throw this.wrong(unknown, `is not a field of a registry; there are ${listed(FIELDS)}`);
  }

  wrong(field: string, what: string): InputError {
    return new InputError(`"${field}" ${what}`, locate(this.document, [...this.path, field]));
  }
}
