import fc from 'fast-check';
import { CORE_SCHEMA, dump, load, YAML11_SCHEMA } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { editYaml } from '../../../src/yaml/edit/edit.js';
import { parseYaml } from '../../../src/yaml/parse.js';

const set = (text, path, value, document) => editYaml(text, 'f.yaml', { path, value, document }).text;
const TAG = ['image', 'tag'];

describe('replacing a value', () => {
  test.each([
    ['plain', 'image:\n  tag: 1.0.0  # why\n', 'image:\n  tag: 1.1.0  # why\n'],
    ['double quotes', 'image:\n  tag: "1.0.0"\n', 'image:\n  tag: "1.1.0"\n'],
    ['single quotes', "image:\n  tag: '1.0.0'\n", "image:\n  tag: '1.1.0'\n"],
    ['empty quotes', 'image:\n  tag: ""\n', 'image:\n  tag: "1.1.0"\n'],
    ['left out', 'image:\n  tag:\n  pull: x\n', 'image:\n  tag: 1.1.0\n  pull: x\n'],
    ['left out, before a comment', 'image:\n  "tag": # set me\n', 'image:\n  "tag": 1.1.0 # set me\n'],
    ['left out, with an anchor', 'image:\n  tag: &t\n', 'image:\n  tag: &t 1.1.0\n'],
    ['null', 'image:\n  tag: ~\n', 'image:\n  tag: 1.1.0\n'],
    ['a number', 'image: {tag: 1.10}', 'image: {tag: 1.1.0}'],
    ['a type tag', 'image:\n  tag: !!str 1.0\n', 'image:\n  tag: !!str 1.1.0\n'],
    ['a folded line', 'image:\n  tag: >-\n    1.0.0\nx: 1\n', 'image:\n  tag: >-\n    1.1.0\nx: 1\n'],
    ['JSON', '{"image":{"tag":"1"}}', '{"image":{"tag":"1.1.0"}}'],
    ['null in JSON', '{"image": {"tag": null}}', '{"image": {"tag": "1.1.0"}}'],
    ['the last of a repeated key', 'image:\n  tag: a\n  tag: b\n', 'image:\n  tag: a\n  tag: 1.1.0\n'],
  ])('%s', (_, before, after) => expect(set(before, TAG, '1.1.0')).toBe(after));

  test('only the characters of the tag change beside block scalars, comments and anchors', () => {
    const file = (tag) =>
      `# top\ncommon: &c\n  a: 1\nscript: |\n  one\n\n  two\n\nfolded: >\n  a\n  b\nimage:\n    <<: *c\n    tag: "${tag}"   # keep\n\n\n`;
    expect(set(file('1.0.0'), TAG, '1.1.0')).toBe(file('1.1.0'));
  });

  test.each('4651090 1.10 12e3456 0123 0x1f 0o17 1_000 no Y on null NULL true 2024-01-05 12:30 1e3 1.'.split(' '))(
    '%s is quoted',
    (tag) => expect(set('tag: a\n', ['tag'], tag)).toBe(`tag: "${tag}"\n`),
  );

  test.each(['1.2.3', 'v1.10', '07bfd25', '1.0-alpine', 'host:5000/app:1@sha256:ab'])('%s needs no quotes', (tag) =>
    expect(set('tag: a\n', ['tag'], tag)).toBe(`tag: ${tag}\n`),
  );

  test('the chosen document is edited', () => {
    expect(set('---\na: x\n---\n---\na: x\n', ['a'], 'z', 1)).toBe('---\na: x\n---\n---\na: z\n');
  });
});

describe('adding a value', () => {
  test.each([
    ['an empty file', '', 'image:\n  tag: v2\n'],
    ['a file of comments', '# none yet', '# none yet\nimage:\n  tag: v2\n'],
    ['a mapping', 'image:\n   name: a # c\n\n# next\nb: 1\n', 'image:\n   name: a # c\n   tag: v2\n\n# next\nb: 1\n'],
    ["the file's own indent", 'a:\n    b: 1\n', 'a:\n    b: 1\nimage:\n    tag: v2\n'],
    ['CRLF, no final newline', 'a: 1\r\nb: 2', 'a: 1\r\nb: 2\r\nimage:\r\n  tag: v2'],
    ['a key left empty', 'image: # c\nb: 1\n', 'image: # c\n  tag: v2\nb: 1\n'],
    ['a null', 'image: null\n', 'image:\n  tag: v2\n'],
    ['empty braces', 'image: {}\n', 'image: {tag: v2}\n'],
    ['braces', 'image: { name: "a", }\n', 'image: { name: "a", tag: v2, }\n'],
    ['after a block scalar', 'a: |\n  x\n\nb: |\n  y\n\n', 'a: |\n  x\n\nb: |\n  y\nimage:\n  tag: v2\n\n'],
    ['after kept blank lines', 'a: |+\n  x\n\n', 'a: |+\n  x\n\nimage:\n  tag: v2\n'],
    ['after brackets on several lines', 'a: [\n  1, # ]\n ]\n', 'a: [\n  1, # ]\n ]\nimage:\n  tag: v2\n'],
    ['JSON', '{\n\t"a": [1]\n}\n', '{\n\t"a": [1],\n\t"image": {"tag": "v2"}\n}\n'],
  ])('to %s', (_, before, after) => expect(set(before, TAG, 'v2')).toBe(after));

  test.each([
    ['images:\n- name: a\nb: 1\n', 'images:\n- name: a\n- name: c\n  newTag: "2"\nb: 1\n', 1],
    ['images:\n  - name: a\n', 'images:\n  - name: a\n  - name: c\n    newTag: "2"\n', 1],
    ['resources:\n  - a\n', 'resources:\n  - a\nimages:\n  - name: c\n    newTag: "2"\n', 0],
    ['images: []\n', 'images: [{name: c, newTag: "2"}]\n', 0],
    ['images:\n', 'images:\n- name: c\n  newTag: "2"\n', 0],
  ])('a list entry to %j', (before, after, index) => {
    expect(set(before, ['images', index], { name: 'c', newTag: '2' })).toBe(after);
  });

  test('a key to an entry of a list', () => {
    expect(set('l:\n- "name": a\n- name: b\n', ['l', 0, 'tag'], 'x')).toBe('l:\n- "name": a\n  tag: x\n- name: b\n');
  });
});

describe('anchors', () => {
  const text = 'a: &t v1\nb: *t\nc: &m\n  tag: v1\nd:\n  <<: *m\n';

  test.each([
    [['a'], 'a: &t v2', [['b']]],
    [['b'], 'a: &t v2', [['a']]],
    [['d', 'tag'], '  tag: v2', [['c', 'tag']]],
    [['c', 'new'], '  new: v2', [['d', 'new']]],
  ])('%j changes where it is written, and the other places are named', (path, line, alsoChanged) => {
    const edited = editYaml(text, 'f.yaml', { path, value: 'v2' });
    expect(edited.text.split('\n')).toContain(line);
    expect(edited.alsoChanged).toEqual(alsoChanged);
  });
});

test.each([
  ['image: app:1\n', TAG, 'f.yaml:1: image is not a mapping'],
  ['image:\n  tag:\n    a: 1\n', TAG, 'f.yaml:3: image.tag is a mapping, not a single value'],
  ['l: [a]\n', ['l', 3], 'l[3] is past the end of its list'],
  ['l: {}\n', ['l', 0], 'l is not a list'],
  ['a: |\n  x\n  y\n', ['a'], 'a block of several lines'],
  ['a: |\n  x\n', ['a'], 'a cannot be set without changing what else the file says'],
  ['a: [\n', ['a'], 'broken YAML'],
])('%j is refused with the cause', (text, path, message) => expect(() => set(text, path, 'v')).toThrow(message));

describe('for any document', () => {
  const key = fc.constantFrom('a', 'b', 'image', 'x.y', 'two words', '1', 'no');
  const leaf = fc.oneof(fc.constantFrom('v1', '1.10', '', 'a: b', "it's", 'x\ny\n', '#', null, true, 7), fc.string());
  const { mapping } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, leaf, tie('mapping'), fc.array(tie('value'), { maxLength: 3 })),
    mapping: fc.dictionary(key, tie('value'), { maxKeys: 4, noNullPrototype: true }),
  }));
  const file = fc
    .record({
      value: mapping,
      indent: fc.integer({ min: 2, max: 5 }),
      flowLevel: fc.constantFrom(-1, -1, 0, 1, 2),
      json: fc.constantFrom(false, false, false, true),
      newline: fc.constantFrom('\n', '\r\n'),
    })
    .map(({ value, json, newline, ...style }) => {
      const text = json ? JSON.stringify(value, undefined, style.indent) : `# head\n${dump(value, style)}# foot\n`;
      return { json, text: text.replaceAll('\n', newline) };
    });
  const wanted = fc.oneof(fc.stringMatching(/^[\dexob_.:-]{1,7}$/), fc.stringMatching(/^\w[\w.-]{0,9}$/), fc.string());
  const nodes = (node, path = []) => [
    { node, path },
    ...(node.entries ?? []).flatMap((entry) => nodes(entry.node, [...path, entry.key.text])),
    ...(node.items ?? []).flatMap((item, index) => nodes(item, [...path, index])),
  ];
  const holds = (property) => fc.assert(fc.property(file, fc.nat(), wanted, property), { seed: 3, numRuns: 600 });

  function expectReadBack({ text, json }, edited, path, value) {
    for (const schema of [CORE_SCHEMA, YAML11_SCHEMA]) {
      const expected = load(text, { schema });
      path.slice(0, -1).reduce((inner, step) => inner[step], expected)[path.at(-1)] = value;
      expect(json ? JSON.parse(edited) : load(edited, { schema })).toEqual(expected);
    }
  }

  test('everything but the value stays byte for byte', () => {
    holds((given, pick, value) => {
      const scalars = nodes(parseYaml(given.text, 'f')[0].root).filter(
        ({ node }) => node.kind === 'scalar' && node.style !== 'block',
      );
      fc.pre(scalars.length > 0);
      const { node, path } = scalars[pick % scalars.length];
      const quote = node.style === 'plain' ? 0 : 1;
      const edited = set(given.text, path, value);
      expect(edited.startsWith(given.text.slice(0, node.start - quote))).toBe(true);
      expect(edited.endsWith(given.text.slice(node.end + quote))).toBe(true);
      expectReadBack(given, edited, path, value);
    });
  });

  test('an addition is one insertion', () => {
    holds((given, pick, tag) => {
      const collections = nodes(parseYaml(given.text, 'f')[0].root).filter(({ node }) => node.kind !== 'scalar');
      const { node, path: parent } = collections[pick % collections.length];
      const [path, value] = [[...parent, node.items?.length ?? 'added'], { list: [{ tag, forced: true }] }];
      const edited = set(given.text, path, value);
      let same = 0;
      while (same < given.text.length && given.text[same] === edited[same]) same++;
      expect(edited.endsWith(given.text.slice(same))).toBe(true);
      expectReadBack(given, edited, path, value);
    });
  });
});
