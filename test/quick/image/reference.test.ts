import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatReference, parseReference, spellReference, tryParseReference } from '../../../src/image/reference.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;

test.each([
  ['redis', 'docker.io/library/redis:latest'],
  ['docker.io/redis:7', 'docker.io/library/redis:7'],
  ['index.docker.io/library/redis:7', 'docker.io/library/redis:7'],
  ['registry-1.docker.io/team/app:7', 'docker.io/team/app:7'],
  ['localhost:5000', 'docker.io/library/localhost:5000'],
  ['localhost/app', 'localhost/app:latest'],
  ['Registry.Example/app:V1', 'registry.example/app:V1'],
  ['[2001:db8::1]:5000/app:1', '[2001:db8::1]:5000/app:1'],
  [`host:5000/a__b/c--d:1@${DIGEST}`, `host:5000/a__b/c--d:1@${DIGEST}`],
  [`app@${DIGEST}`, `docker.io/library/app@${DIGEST}`],
])('%s is %s', (text, normal) => {
  expect(formatReference(parseReference(text))).toBe(normal);
});

test('a port is not a tag', () => {
  expect(parseReference('localhost:5000/team/api:1.2.3')).toMatchObject({
    registry: 'localhost:5000',
    path: 'team/api',
    tag: '1.2.3',
  });
  expect(parseReference('localhost:5000/team/api').tag).toBeUndefined();
});

test.each([
  ['', 'empty'],
  ['app:', 'its tag is empty'],
  ['app:1 ', 'white space'],
  ['https://host/app', 'URL scheme'],
  ['team/App', 'lower case'],
  ['host:port/app', 'not a host'],
  ['app:-1', 'a tag has'],
  ['a___b', 'each part'],
  ['host.example//app', 'each part'],
  ['app@sha256:abc', 'a digest is'],
  ['a'.repeat(64), 'image ID'],
  [`host.example/${'a'.repeat(256)}`, 'longer than 255'],
  ['a-'.repeat(100_000), 'longer than 1024'],
])('invalid reference %# names its cause', (text, cause) => {
  expect(() => parseReference(text)).toThrow(cause);
});

test('a reference keeps its spelling, and its normal form is stable', () => {
  const piece = fc.constantFrom(
    'a',
    'b0',
    'docker.io',
    'localhost',
    'library',
    '/',
    '/',
    ':',
    '5000',
    '.',
    '-',
    `@${DIGEST}`,
  );
  let valid = 0;
  const property = fc.property(fc.array(piece, { minLength: 1, maxLength: 7 }), (pieces) => {
    const image = tryParseReference(pieces.join(''));
    if (!image) return;
    valid++;
    expect(spellReference(image)).toBe(pieces.join(''));
    expect(formatReference(parseReference(formatReference(image)))).toBe(formatReference(image));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
  expect(valid).toBeGreaterThan(300);
});

test("a host that only its capital makes one is not Docker Hub's namespace in normal form", () => {
  expect(formatReference(parseReference('Mirror/app:1'))).toBe('Mirror/app:1');
  expect(formatReference(parseReference('Mirror.example/app:1'))).toBe('mirror.example/app:1');
});
