// `match` and `exclude`, of a rule or of an exception.
import { groupOf, type KubeObject } from '../../kube/objects.js';
import { selects } from '../../kube/selector.js';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { at, fieldsAt, listAt, stringAt, stringMapAt, stringsAt } from '../../system/shape.js';
import { type Namespace, namespaceNamed, namespaceSelected } from '../admission/namespace.js';
import { type AdmissionRequest, byMetadata } from '../admission/review.js';
import { all, any, type Truth } from '../admission/truth.js';

const WHO_APPLIES = { reason: 'it depends on who sends the request' };
const VERSION = /^(?:v\d+(?:(?:alpha|beta)\d+)?|\*)$/;

/** The filters of a block, in any of its three forms. */
export function filtersOf(block: unknown): unknown[] {
  return [listAt(block, 'any'), listAt(block, 'all')].find(({ length }) => length > 0) ?? (block ? [block] : []);
}

/** An absent or empty block takes nothing. */
export function takes(block: unknown, request: AdmissionRequest, namespace: Namespace): Truth {
  const results = filtersOf(block).map((filter) => passesFilter(filter, request, namespace));
  return listAt(block, 'any').length > 0 || results.length === 0 ? any(results) : all(results);
}

/** Reads `Kind`, `version/Kind` and `group/version/Kind`, each with an optional subresource. */
export function matchesKind(selector: string, object: KubeObject): boolean {
  const written = selector.split('/');
  const parts = [...written.slice(0, -1), ...(written.at(-1) ?? '').split('.')];
  const [group = '', version = '', kind = '', subresource = ''] = [...impliedBefore(parts), ...parts];
  return (
    matchesWildcard(kind, object.kind) &&
    matchesWildcard(group, groupOf(object)) &&
    matchesWildcard(version, object.apiVersion.split('/').at(-1) ?? '') &&
    matchesWildcard(subresource, '')
  );
}

function impliedBefore(parts: string[]): string[] {
  const [first = '', second = ''] = parts;
  if (parts.length > 2) return parts.length === 3 && VERSION.test(first) ? ['*'] : [];
  return VERSION.test(first) && /^[A-Z]/.test(second) ? ['*'] : ['*', '*'];
}

/** A label selector whose `matchLabels` take wildcards. */
export function selectsWithWildcards(selector: unknown, labels: Record<string, string> = {}): boolean {
  return (
    hasPairs(stringMapAt(selector, 'matchLabels'), labels) &&
    selects({ matchExpressions: at(selector, 'matchExpressions') }, labels)
  );
}

function hasPairs(wanted: Record<string, string>, actual: Record<string, string> = {}): boolean {
  return Object.entries(wanted).every(([key, value]) =>
    Object.entries(actual).some(
      ([ownKey, ownValue]) => matchesWildcard(key, ownKey) && matchesWildcard(value, ownValue),
    ),
  );
}

function passesFilter(filter: unknown, request: AdmissionRequest, namespace: Namespace): Truth {
  const resources = fieldsAt(filter, 'resources');
  const { object, operation } = request;
  const { name, labels, annotations } = object.metadata;
  const anyOf = (key: string, test: (entry: string) => Truth): Truth | undefined => {
    const entries = [resources[key]].flat().filter((entry) => typeof entry === 'string');
    return entries.length > 0 ? any(entries.map(test)) : undefined;
  };
  const isNamed = (pattern: string): Truth => byMetadata(request, matchesWildcard(pattern, name));
  const conditions = [
    anyOf('operations', (entry) => entry === operation),
    anyOf('kinds', (entry) => matchesKind(entry, object)),
    anyOf('name', isNamed),
    anyOf('names', isNamed),
    anyOf('namespaces', (entry) => namespaceNamed(namespace, (own) => matchesWildcard(entry, own))),
    resources.annotations
      ? byMetadata(request, hasPairs(stringMapAt(resources, 'annotations'), annotations))
      : undefined,
    resources.selector ? byMetadata(request, selectsWithWildcards(resources.selector, labels)) : undefined,
    resources.namespaceSelector
      ? namespaceSelected(namespace, resources.namespaceSelector, selectsWithWildcards)
      : undefined,
    isSentBy(filter, request),
  ].filter((condition) => condition !== undefined);
  return conditions.length > 0 && all(conditions);
}

/** Who applies a file is not known, but the controller that makes its pods is. */
function isSentBy(filter: unknown, { controller }: AdmissionRequest): Truth | undefined {
  const [roles, clusterRoles, subjects] = [
    stringsAt(filter, 'roles'),
    stringsAt(filter, 'clusterRoles'),
    listAt(filter, 'subjects'),
  ];
  if (roles.length + clusterRoles.length + subjects.length === 0) return undefined;
  if (!controller) return WHO_APPLIES;
  const names = {
    ServiceAccount: [`kube-system:${controller}`],
    User: [`system:serviceaccount:kube-system:${controller}`],
    Group: ['system:serviceaccounts', 'system:serviceaccounts:kube-system', 'system:authenticated'],
  };
  const isController = (subject: unknown): boolean => {
    const [kind = '', namespace, name = ''] = ['kind', 'namespace', 'name'].map((key) => stringAt(subject, key));
    return stringsAt(names, kind).some((own) =>
      matchesWildcard(kind === 'ServiceAccount' ? `${namespace}:${name}` : name, own),
    );
  };
  return (
    roles.length === 0 &&
    (clusterRoles.length === 0 || clusterRoles.includes(`system:controller:${controller}`)) &&
    (subjects.length === 0 || subjects.some(isController))
  );
}
