import { groupOf } from '../../kube/objects.js';
import { selects } from '../../kube/selector.js';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { at, listAt, stringAt, stringsAt } from '../../system/shape.js';
import { type Namespace, namespaceNamed, namespaceSelected } from '../admission/namespace.js';
import { type AdmissionRequest, byMetadata } from '../admission/review.js';
import { all, not, type Truth } from '../admission/truth.js';

const NOT_IGNORED = { matchExpressions: [{ key: 'admission.gatekeeper.sh/ignore', operator: 'DoesNotExist' }] };
const EXPANDED_ONLY = { reason: 'it is only for objects that an ExpansionTemplate generates' };

/** A constraint's or a mutator's `spec.match`. */
export function matches(match: unknown, request: AdmissionRequest, namespace: Namespace): Truth {
  const { metadata } = request.object;
  const name = stringAt(match, 'name');
  const selector = at(match, 'labelSelector');
  const included = stringsAt(match, 'namespaces');
  return all([
    matchesKind(listAt(match, 'kinds'), request),
    stringAt(match, 'scope') !== 'Cluster',
    included.length === 0 || inNamespaces(included, namespace),
    not(inNamespaces(stringsAt(match, 'excludedNamespaces'), namespace)),
    namespaceSelected(namespace, at(match, 'namespaceSelector')),
    !selector || byMetadata(request, selects(selector, metadata.labels)),
    !name || byMetadata(request, matchesWildcard(name, metadata.name)),
    stringAt(match, 'source') !== 'Generated' || (request.derived === true && EXPANDED_ONLY),
  ]);
}

/** Whether a webhook of Gatekeeper's sees the namespace at all. `config` is its Config object. */
export function isWatched(namespace: Namespace, config: unknown, process: 'webhook' | 'mutation-webhook'): Truth {
  const exempt = listAt(config, 'spec', 'match')
    .filter((entry) => stringsAt(entry, 'processes').some((name) => name === '*' || name === process))
    .flatMap((entry) => stringsAt(entry, 'excludedNamespaces'));
  return all([
    not(inNamespaces(['gatekeeper-system', ...exempt], namespace)),
    namespaceSelected(namespace, NOT_IGNORED),
  ]);
}

function matchesKind(entries: unknown[], { object }: AdmissionRequest): boolean {
  const takes = (names: string[], name: string): boolean =>
    names.length === 0 || names.includes('*') || names.includes(name);
  return (
    entries.length === 0 ||
    entries.some(
      (entry) => takes(stringsAt(entry, 'kinds'), object.kind) && takes(stringsAt(entry, 'apiGroups'), groupOf(object)),
    )
  );
}

function inNamespaces(patterns: string[], namespace: Namespace): Truth {
  return (
    patterns.length > 0 && namespaceNamed(namespace, (name) => patterns.some((entry) => matchesWildcard(entry, name)))
  );
}
