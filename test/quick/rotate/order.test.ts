import fc from 'fast-check';
import { expect, test } from 'vitest';
import { planSteps } from '../../../src/rotate/order.js';

/** `a>b`: a needs b. `a!b`: by annotation. */
function plan(edges, members, overlapping = []) {
  const needs = edges.map((edge) => {
    const [client, server] = edge.split(/[>!]/).map((id) => ({ id }));
    return { client, server, via: edge.includes('!') ? 'annotation' : 'service' };
  });
  return planSteps(
    { needs },
    [...members].map((id) => ({ id })),
    ({ id }) => overlapping.includes(id),
  );
}
const ids = (workloads) => workloads.map(({ id }) => id).join('');
const order = (...args) => plan(...args).map(({ workloads }) => ids(workloads));

test.for([
  ['servers first', ['a>b', 'b>c', 'd>c'], 'abcd', ['c', 'bd', 'a']],
  ['through a workload that does not restart', ['a>x', 'x>b'], 'ab', ['b', 'a']],
  ['a cycle as one step', ['a>b', 'b>a', 'c>a', 'b>d'], 'abcd', ['d', 'ab', 'c']],
  ['in spite of a cycle through outsiders', ['a>b', 'b>x', 'x>a'], 'ab', ['b', 'a']],
  ['an annotation over an inferred cycle', ['a!c', 'c>b', 'b>a'], 'abc', ['b', 'c', 'a']],
  ['a cycle of annotations as one step', ['a!b', 'b!a'], 'ab', ['ab']],
])('orders %s', ([, edges, members, expected]) => {
  expect(order(edges, members)).toEqual(expected);
});

test('names the cycles in a step, and nothing else in it', () => {
  expect(plan(['a>b', 'b>a'], 'abc').map(({ cycles }) => cycles.map(ids))).toEqual([['ab']]);
});

test('servers with an overlap come last, each after its clients', () => {
  expect(order(['a>p', 'p>r', 'r>m'], 'aprm', ['r', 'm'])).toEqual(['p', 'a', 'r', 'm']);
});

test('a very long chain does not exhaust the stack', () => {
  const members = Array.from({ length: 20_000 }, (_, index) => String(index));
  const edges = members.slice(1).map((id, index) => `${index}>${id}`);
  expect(order(edges, members)).toEqual([...members].reverse());
});

test('in any graph, a client follows its server unless the server needs it too', () => {
  const node = fc.constantFrom(...'abcdefg');
  const property = fc.property(fc.array(fc.tuple(node, node), { maxLength: 14 }), (pairs) => {
    const steps = order(
      pairs.map((pair) => pair.join('>')),
      'abcdefg',
    );
    const stepOf = (id) => steps.findIndex((step) => step.includes(id));
    const reach = (from) => {
      const seen = new Set([from]);
      for (const id of seen) for (const [client, server] of pairs) if (client === id) seen.add(server);
      return seen;
    };
    expect([...steps.join('')].sort().join('')).toBe('abcdefg');
    for (const [client, server] of pairs) {
      expect(Math.sign(stepOf(client) - stepOf(server))).toBe(reach(server).has(client) ? 0 : 1);
    }
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});
