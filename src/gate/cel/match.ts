import { groupOf } from '../../kube/objects.js';
import { pluralOf } from '../../kube/resources.js';
import { selects } from '../../kube/selector.js';
import { at, fieldsAt, listAt, stringAt, stringsAt } from '../../system/shape.js';
import { type Namespace, namespaceSelected } from '../admission/namespace.js';
import { type AdmissionRequest, byMetadata } from '../admission/review.js';
import { all, any, not, type Truth } from '../admission/truth.js';

/** A policy's `matchConstraints`, or a binding's `matchResources`. Without resource rules it takes every kind. */
export function matchesResources(match: unknown, request: AdmissionRequest, namespace: Namespace): Truth {
  const rules = (key: string): Truth[] => listAt(match, key).map((rule) => matchesRule(rule, request));
  const selector = fieldsAt(match, 'objectSelector');
  return all([
    rules('resourceRules').length === 0 || any(rules('resourceRules')),
    not(any(rules('excludeResourceRules'))),
    namespaceSelected(namespace, at(match, 'namespaceSelector')),
    Object.keys(selector).length === 0 || byMetadata(request, selects(selector, request.object.metadata.labels)),
  ]);
}

function matchesRule(rule: unknown, request: AdmissionRequest): Truth {
  const { object, operation } = request;
  const has = (key: string, value: string): boolean =>
    stringsAt(rule, key).some((entry) => ['*', '*/*', value].includes(entry));
  const names = stringsAt(rule, 'resourceNames');
  return all([
    has('operations', operation),
    has('apiGroups', groupOf(object)),
    has('apiVersions', object.apiVersion.split('/').at(-1) ?? ''),
    has('resources', pluralOf(object.kind)),
    stringAt(rule, 'scope') !== 'Cluster',
    names.length === 0 || byMetadata(request, names.includes(object.metadata.name)),
  ]);
}
