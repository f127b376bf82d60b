import fc from 'fast-check';
import { dump, loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { locate } from '../../../src/yaml/nodes.js';
import { parseYaml } from '../../../src/yaml/parse.js';
import { isPlainBlockYaml } from '../../../src/yaml/plain-block.js';

const valueOf = (text) => parseYaml(text, 'f.yaml')[0].value;

test('scalars have the types that Kubernetes gives them', () => {
  const text = '[yes, off, "yes", 0644, 0x1F, 1_000, 1.10, 12:30, 2024-01-02, 1.2.3, ~, !!str 5, 12e3456, -.5]';
  expect(valueOf(text)).toEqual([
    true,
    false,
    'yes',
    420,
    31,
    1000,
    1.1,
    '12:30',
    '2024-01-02',
    '1.2.3',
    null,
    '5',
    '12e3456',
    -0.5,
  ]);
});

test('merge keys and aliases give their values, and their lines', () => {
  const [document] = parseYaml('base: &base\n  a: 1\n  b: 2\nown:\n  b: 3\n  <<: *base\n', 'f.yaml');
  expect(document.value.own).toEqual({ a: 1, b: 3 });
  expect(['a', 'b', 'absent'].map((key) => locate(document, ['own', key]).line)).toEqual([2, 5, 5]);
});

test('a key named __proto__ is only a key', () => {
  const value = valueOf('__proto__: {polluted: 1}');
  expect([Object.keys(value), value.polluted]).toEqual([['__proto__'], undefined]);
});

test('empty documents are left out', () => {
  expect(parseYaml('---\n# note\n---\na: 1\n...\n---\n', 'f.yaml').map(({ value }) => value)).toEqual([{ a: 1 }]);
});

const nested = (text) => '['.repeat(150) + text + ']'.repeat(150);
const bomb = [...'abcdefghij'].map(
  (name, index, names) => `${name}: &${name} [${Array(9).fill(index ? `*${names[index - 1]}` : 'x')}]`,
);

test.each([
  ['a: 1\n b: 2\n', /^f.yaml:2: broken YAML: bad indentation/],
  ['a: 1\nimage: {{ .Values.image }}\n', /^f.yaml:2: this is an unrendered template/],
  ['a: 1\nimage: {{ .Values.name }}:{{ .Values.tag }}\n', /^f.yaml:2: this is an unrendered template/],
  ['{{- if .Values.on }}\na: 1\n{{- end }}\n', /^f.yaml:1: this is an unrendered template/],
  ['a: &a [*a]\n', /^f.yaml:1: .*no finished anchor/],
  [bomb.join('\n'), /^f.yaml:7: its aliases expand past the limit/],
  [`a: &a ${'x'.repeat(100_000)}\nb: [${'*a,'.repeat(400)}]`, /^f.yaml:2: its aliases expand past the limit/],
  [`a: &a ${nested('1')}\nb: ${nested('*a')}`, /^f.yaml:2: its aliases nest past the limit/],
  ['a: [\n]\nb: [\nc: 1\n---\nd: ]\n', /^f.yaml:4: broken YAML/],
  ['a: [\n]\nb: 1\n c: 2\n', /^f.yaml:4: broken YAML/],
  ['['.repeat(5000), /^f.yaml:1: broken YAML: .*(depth|nest)/i],
])('bad text %# is refused with its line and cause', (text, message) => {
  expect(() => parseYaml(text, 'f.yaml')).toThrow(message);
});

test.each([
  ['a:\n  args: [\n    "x", # it\'s "one ]\n    y#z\n  ]\n  b: 1\n', { a: { args: ['x', 'y#z'], b: 1 } }],
  [
    "- 'k': &n {\r\na: don't\r\n stop,\r\n\tb: [1]\r\n}\r\n- *n\r\n",
    [{ k: { a: "don't stop", b: [1] } }, { a: "don't stop", b: [1] }],
  ],
  ['a:\n  b: \'{\n\n"it\'\'s": 1\n}\'\n  c: "x\\\ny\nz"\n', { a: { b: '{\n"it\'s": 1 }', c: 'xy z' } }],
  [
    'a: |\n  [\n\n  x: "\nb: so\n  [it\nc:\n  goes\n  "on\nd:\n- >\n  {\n- [\n]\n',
    { a: '[\n\nx: "\n', b: 'so [it', c: 'goes "on', d: ['{\n', []] },
  ],
])('indentation in brackets and quotes does not matter, as for kubectl: %j', (text, value) => {
  expect(valueOf(text)).toEqual(value);
});

test('a very long word in outdented brackets is read', () => {
  expect(valueOf(`a: [\n${'x'.repeat(10_000_000)}\n]\n`).a[0]).toHaveLength(10_000_000);
});

test('an error does not quote the file', () => {
  expect(() => valueOf('password: hunter2\n  x: "\n')).toThrow(
    expect.objectContaining({ message: expect.not.stringContaining('hunter2') }),
  );
});

const words = fc.array(fc.constantFrom('a', 'word', "it's", 'x:', '#', '-', '"', '\n', 'a.b/c'), {
  minLength: 1,
  maxLength: 14,
});
const { tree } = fc.letrec((tie) => ({
  tree: fc.dictionary(fc.constantFrom('a', 'b', 'type', '$ref'), tie('value'), { minKeys: 1, noNullPrototype: true }),
  value: fc.oneof(
    { maxDepth: 3 },
    words.map((list) => list.join(' ')),
    fc.integer(),
    tie('tree'),
    fc.array(tie('value'), { maxLength: 2 }),
  ),
}));
const damage = fc.array(
  fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom(...' \n:-#\'"|>[{&*\\', '', ': ', '- ', '\n  ', ' #', '\n\n', '---')),
  { maxLength: 3 },
);

test('what the quick recogniser accepts, the parser accepts as one document', () => {
  const accepted = { whole: 0, damaged: 0 };
  const property = fc.property(tree, damage, fc.boolean(), (value, edits, seqNoIndent) => {
    const text = edits.reduce(
      (text, [at, cut, put]) => text.slice(0, at % text.length) + put + text.slice((at % text.length) + cut) || '\n',
      dump(value, { lineWidth: 30, seqNoIndent }),
    );
    if (!isPlainBlockYaml(text)) return;
    accepted[edits.length ? 'damaged' : 'whole']++;
    expect(loadAll(text, { json: true }).length).toBeLessThan(2);
  });
  fc.assert(property, { seed: 1, numRuns: Number(process.env.LOCKSTEP_FUZZ_RUNS ?? 3000) });
  expect(Math.min(accepted.whole, accepted.damaged)).toBeGreaterThan(100);
});

test('the quick recogniser takes the wrapped scalars that generators print', () => {
  const text = `# generated\na:\n- b: plain text\n    goes on\n  c: 'it''s\n\n    quoted: yes'\n  d: "one \\\n    two"\n  e: |-\n    block\n\n      deeper\n  f: {}\ng:\n  - 1\n`;
  expect(isPlainBlockYaml(text)).toBe(true);
});
