import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ListSplitter } from '../../../src/kube/trickle.js';

test('a list gives the same items and the same rest wherever its chunks end', () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\{}[],:é😀a') });
  const item = fc.record({ name: text, data: fc.array(fc.record({ nested: fc.array(text) })) });
  const property = fc.property(
    fc.array(item),
    text,
    fc.integer({ min: 1, max: 20 }),
    fc.boolean(),
    (items, token, size, first) => {
      const metadata = { continue: token, other: [{}] };
      const bytes = Buffer.from(JSON.stringify(first ? { items, metadata } : { metadata, items }, null, size % 2));
      const [splitter, found] = [new ListSplitter(), []];
      for (let at = 0; at < bytes.length; at += size) found.push(...splitter.push(bytes.subarray(at, at + size)));
      expect([found, splitter.end()]).toEqual([items, { metadata, items: [] }]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a list that is cut off fails without quoting it', () => {
  const splitter = new ListSplitter();
  splitter.push(Buffer.from('{"metadata":{},"items":[{"data":{"key":"hunter2"'));
  expect(() => splitter.end()).toThrow(/^the API server sent a list that is not JSON$/);
});
