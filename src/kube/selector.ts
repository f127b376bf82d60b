import { listAt, stringAt, stringMapAt } from '../system/shape.js';

/** Whether labels meet a LabelSelector (`matchLabels`, `matchExpressions`). An empty or absent one takes all. */
export function selects(selector: unknown, labels: Record<string, string> = {}): boolean {
  const valueOf = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(stringMapAt(selector, 'matchLabels')).every(([key, value]) => valueOf(key) === value) &&
    listAt(selector, 'matchExpressions').every((expression) =>
      meets(expression, valueOf(stringAt(expression, 'key') ?? '')),
    )
  );
}

function meets(expression: unknown, value: string | undefined): boolean {
  const listed = value !== undefined && listAt(expression, 'values').map(String).includes(value);
  switch (stringAt(expression, 'operator')) {
    case 'In':
      return listed;
    case 'NotIn':
      return !listed;
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    default:
      return false;
  }
}
