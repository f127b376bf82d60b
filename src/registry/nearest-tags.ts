const SIGNATURE_TAG = /^sha256-[0-9a-f]{64}/;

/** The tags that someone who typed `wanted` most likely meant, best first. Empty if none is close. */
export function nearestTags(wanted: string, tags: readonly string[], most = 3): string[] {
  const limit = Math.max(2, Math.floor(wanted.length / 3));
  const typed = wanted.toLowerCase();
  const near = tags.flatMap((tag) => {
    if (tag === wanted || SIGNATURE_TAG.test(tag)) return [];
    const real = tag.toLowerCase();
    const distance = distanceBetween(typed, real, limit);
    return distance > limit ? [] : [{ tag, distance, shared: sharedStart(typed, real) }];
  });
  const newerFirst = new Intl.Collator('en', { numeric: true });
  near.sort((a, b) => a.distance - b.distance || b.shared - a.shared || newerFirst.compare(b.tag, a.tag));
  return near.slice(0, most).map(({ tag }) => tag);
}

function distanceBetween(typed: string, real: string, limit: number): number {
  if (typed.replace(/^v/, '') === real.replace(/^v/, '')) return 0;
  // A forgotten or invented suffix, such as `-alpine`, is one mistake however long it is.
  const [short, long] = typed.length < real.length ? [typed, real] : [real, typed];
  if (long.startsWith(short) && /[-._]/.test(long.charAt(short.length))) return 1;
  return long.length - short.length > limit ? Infinity : edits(typed, real);
}

/** Insertions, deletions, replacements, and swaps of neighbours. */
function edits(a: string, b: string): number {
  let [before, above]: [number[], number[]] = [[], Array.from({ length: b.length + 1 }, (_, index) => index)];
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const replaced = (above[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? (before[j - 2] ?? Infinity) + 1 : Infinity;
      row.push(Math.min(replaced, swapped, (above[j] ?? 0) + 1, (row[j - 1] ?? 0) + 1));
    }
    [before, above] = [above, row];
  }
  return above[b.length] ?? 0;
}

function sharedStart(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}
