import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileTemplate, stringMap } from '../../../src/patterns/go-template.js';
import { InputError } from '../../../src/system/errors.js';
import { DATA, RENDERINGS } from '../../support/go-templates.js';

const render = (text, options, data = DATA) => compileTemplate(text, options).render(data);

test.each(RENDERINGS)('%j renders as in Go', (text, expected) => {
  expect(render(text)).toBe(expected);
});

test("normalize makes a DNS name, as Argo CD's does", () => {
  expect(render('{{ normalize "-Feature/A_b." }}')).toBe('feature-a-b');
});

test('a missing key prints a marker, or is an error when asked', () => {
  expect(render('{{ .none.deeper }} {{ .constructor }} {{ index .map "__proto__" }}')).toBe(
    '<no value> '.repeat(3).trim(),
  );
  expect(() => render('a\n{{ .none }}', { missingKey: 'error', name: 'the commit template' })).toThrow(
    'the commit template, line 2: there is no value for .none',
  );
  expect(render('[{{ index .Labels "a.b" }}]', { missingKey: 'error' }, { Labels: stringMap({}) })).toBe('[]');
});

test("the data's own braces stay text", () => {
  expect(render('{{ .a }}', {}, { a: '{{ fail "x" }}' })).toBe('{{ fail "x" }}');
});

test.each([
  ['{{ .name', '{{ is not closed'],
  ['{{ if .name }}', '{{if}} has no {{end}}'],
  ['{{ end }}', 'has no if, range or with'],
  ['{{ break }}', 'inside a range'],
  ['{{ if false }}{{ env "HOME" }}{{ end }}', 'env is not a supported function'],
  ['{{ define "a" }}{{ end }}', 'define is not a supported function or keyword'],
  ['{{ .my-key }}', 'unexpected "-key }}"'],
  ['{{ .name .count }}', 'only a function takes arguments'],
  ['{{ .name | }}', 'a value is missing'],
  ['{{ $x }}', '$x is not defined'],
  ['{{ .name.length }}', 'a string has no field length'],
  ['{{ eq 1 "1" }}', 'cannot compare a number with a string'],
  ['{{ upper .none }}', 'upper: it needs a string, not a missing value'],
  ['{{ trunc 1 }}', 'trunc takes 2 arguments, not 1'],
  ['{{ index .list 3 }}', 'no item 3'],
  ['{{ printf "%d" "a" }}', '%d is not supported for a string'],
  ['{{ repeat 999999999 "a" }}', 'more than 1048576 characters'],
  ['{{ printf "%999999999s" "a" }}', 'more than 1048576 characters'],
  ['{{ range 2000 }}{{ repeat 1000 "a" }}{{ end }}', 'more than 1048576 characters'],
  ['{{ range 9999 }}{{ range 9999 }}{{ end }}{{ end }}', 'more than 1000000 steps'],
  ['{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ has $l $l }}', 'more than 1000000 steps'],
  ['{{ $l := list }}{{ range 9999 }}{{ $l = list $l }}{{ end }}', 'nests deeper'],
  ['{{ if 1 }}'.repeat(200), 'nests deeper'],
])('%s is refused', (text, message) => {
  expect(() => render(text)).toThrow(InputError);
  expect(() => render(text)).toThrow(message);
});

test('any mixture of parts renders or gives a clear error', () => {
  const parts =
    '}}{{ if range with else end ( ) | $x := . .list .map .name 1 -1 "a" "%d" nil printf index slice dig repeat'.split(
      ' ',
    );
  const property = fc.property(fc.array(fc.constantFrom(...parts), { maxLength: 7 }), (words) => {
    try {
      expect(render(`{{ ${words.join(' ')} }}`)).toBeTypeOf('string');
    } catch (error) {
      expect(error).toBeInstanceOf(InputError);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
