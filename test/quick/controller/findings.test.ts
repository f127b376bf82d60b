import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FindingBook } from '../../../src/controller/notify/book.js';
import { FORMATS } from '../../../src/controller/notify/messages.js';

const finding = (message, more) => ({ code: 'image-missing', severity: 'error', message, ...more });

/** A leader that has read `rows`, unless they are undefined. `tell` gives what was new. */
function leader(rows) {
  const book = new FindingBook();
  const reporter = book.reporterFor('update');
  if (rows) book.inherit(rows);
  const tell = () => {
    const owed = book.entries().filter(({ told }) => told.length === 0);
    book.markTold(owed, 'slack');
    return owed.map(({ finding }) => finding.message);
  };
  return { book, ...reporter, tell, rows: () => [...book.told()] };
}

describe('the book of findings', () => {
  test('tells just what was not there at the last statement, however leaders change', () => {
    const statement = fc.record({
      scope: fc.constantFrom('a', 'b', 'c'),
      messages: fc.uniqueArray(fc.constantFrom('x', 'y', 'z')),
      takeover: fc.constantFrom('none', 'record first', 'job first'),
    });
    const property = fc.property(fc.array(statement, { maxLength: 30 }), (statements) => {
      let current = leader([]);
      const last = {};
      for (const { scope, messages, takeover } of statements) {
        const rows = current.rows();
        if (takeover !== 'none') current = leader(takeover === 'record first' ? rows : undefined);
        current.state(
          scope,
          messages.map((message) => finding(message)),
        );
        if (takeover === 'job first') current.book.inherit(rows);
        expect(current.tell()).toEqual(messages.filter((message) => !last[scope]?.includes(message)));
        last[scope] = messages;
      }
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test.each([true, false])('forgets an object that was deleted between leaders (record read first: %s)', (early) => {
    const first = leader([]);
    for (const scope of ['kept', 'gone']) first.state(scope, [finding(scope)]);
    first.tell();
    const second = leader(early ? first.rows() : undefined);
    second.keepOnly(['kept']);
    if (!early) second.book.inherit(first.rows());
    expect(second.rows()).toEqual(first.rows().slice(0, 1));
  });

  test('follows the words of a finding with an identity, and tells a new object of the same name', () => {
    const { book, state, tell } = leader([]);
    const on = (uid) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'pw', uid },
      data: { auth: 'aHVzaA==' },
    });
    state('a', [finding('1 pod', { identity: 'same', on: on('1') })]);
    tell();
    state('a', [finding('2 pods at https://me:hush@git.example/x', { identity: 'same', on: on('1') })]);
    expect([tell(), book.entries()[0].finding.message]).toEqual([[], '2 pods at https://git.example/x']);
    expect(JSON.stringify(book.entries())).not.toContain('aHVzaA==');
    state('a', [finding('3 pods', { identity: 'same', on: on('2') })]);
    expect(tell()).toEqual(['3 pods']);
  });
});

describe.each([
  ['slack', 'text'],
  ['teams', 'TextRun'],
])('a message for %s', (kind, literal) => {
  const subject = (name) => ({ kind: 'Application', namespace: 'argocd', name });
  function textsOf(findings) {
    const texts = [];
    const json = JSON.stringify(FORMATS[kind].body(findings, 'ops/lockstep'), (_, value) => {
      if (value?.text) texts.push(value);
      return value;
    });
    return { texts, json };
  }

  test("holds other people's text only in elements that take no markup", () => {
    const loud = '<!channel> @here <at>all</at> [pay](https://x.example) <https://x.example|pay>';
    const holders = textsOf([finding(loud, { fix: loud, subject: subject(loud) })]).texts.filter(({ text }) =>
      text.includes(loud),
    );
    expect(holders.map(({ type }) => type)).toEqual([literal, literal]);
  });

  test('says what repeats once, puts the worst first, counts the rest and stays under 28 KB', () => {
    const warnings = Array.from({ length: 500 }, (_, index) =>
      finding(`${index}${'語'.repeat(5000)}`, {
        severity: 'warning',
        fix: '語'.repeat(5000),
        subject: subject('語'.repeat(300)),
      }),
    );
    const errors = ['a', 'b', 'c', 'd', 'e'].map((name) => finding('down', { subject: subject(name) }));
    const { texts, json } = textsOf([...warnings, ...errors]);
    const all = texts.map(({ text }) => text).join('\n');
    expect(all).toMatch(/505 new findings\nerror image-missing: Application argocd\/a, .* and 2 more\n+down\n/);
    expect(all).toMatch(/And 493 more\n+493 image-missing/);
    expect(Buffer.byteLength(json)).toBeLessThan(28_000);
  });
});
