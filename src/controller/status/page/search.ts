const texts = new WeakMap<object, string>();

/** The items that hold every word of the query, in any of their fields and in any case. */
export function matching<Item extends object>(items: readonly Item[], query: string): readonly Item[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return items;
  return items.filter((item) => {
    const text = texts.get(item) ?? textOf(item).toLowerCase();
    texts.set(item, text);
    return words.every((word) => text.includes(word));
  });
}

const TIMES = new Set(['since', 'checkedAt', 'startedAt', 'endedAt', 'id']);

function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value !== 'object' || !value) return '';
  const fields = value as Record<string, unknown>;
  const parts = Object.entries(fields).flatMap(([name, item]) => (TIMES.has(name) ? [] : textOf(item)));
  // As people paste them: `shop/api`, and `registry.example/api:1.2`.
  if (fields.namespace) parts.push(`${textOf(fields.namespace)}/${textOf(fields.name)}`);
  if (fields.repository) {
    for (const version of [fields.running, fields.inGit, fields.newest].flat())
      parts.push(`${textOf(fields.repository)}:${textOf(version)}`);
  }
  return parts.join('\n');
}
