import type { Path } from '../../system/shape.js';

/** A path as `--set` reads it: `a.b[0].c`, with `\.` for a dot in a key. */
export function parseValuePath(text: string): Path {
  return [...text.matchAll(/\[(\d{1,9})\]|((?:\\.|[^.[\\])+)/gs)].map(([, index, key = '']) =>
    index === undefined ? key.replace(/\\(.)/gs, '$1') : Number(index),
  );
}

export function formatValuePath(path: Path): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step.replace(/[.[\\,=]/g, '\\$&')}`));
  return steps.join('').replace(/^\./, '');
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((step, index) => step === path[index]);
}
