import { selects } from '../../kube/selector.js';
import { listAt, stringAt, stringMapAt } from '../../system/shape.js';
import { all, type Doubt, type Truth } from './truth.js';

export const NAME_LABEL = 'kubernetes.io/metadata.name';
export const UNKNOWN_NAMESPACE: Doubt = { reason: 'its namespace is not known', aboutNamespace: true };
const UNKNOWN_LABELS: Doubt = { reason: "its namespace's labels are not known", aboutNamespace: true };

/** As much as is known of the namespace that an object goes into. */
export interface Namespace {
  name?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export function namespaceNamed({ name }: Namespace, test: (name: string) => boolean): Truth {
  return name === undefined ? UNKNOWN_NAMESPACE : test(name);
}

/** Whether the namespace meets a label selector. Its name is a label too, known even when the others are not. */
export function namespaceSelected(namespace: Namespace, selector: unknown, meets = selects): Truth {
  if (namespace.labels) return meets(selector, namespace.labels);
  const requirements = [
    ...Object.entries(stringMapAt(selector, 'matchLabels')).map(([key, value]) => ({
      key,
      part: { matchLabels: { [key]: value } },
    })),
    ...listAt(selector, 'matchExpressions').map((expression) => ({
      key: stringAt(expression, 'key'),
      part: { matchExpressions: [expression] },
    })),
  ];
  return all(
    requirements.map(({ key, part }) =>
      key === NAME_LABEL ? namespaceNamed(namespace, (name) => meets(part, { [NAME_LABEL]: name })) : UNKNOWN_LABELS,
    ),
  );
}
