import { createPrivateKey, X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { expect, test } from 'vitest';
import { judgePem } from '../../../src/pem/judge.js';
import { DAY, selfSigned } from '../../support/certificates.js';

const [one, two] = [selfSigned('one'), selfSigned('two')];
const expired = selfSigned('expired', { from: -9 * DAY, to: -DAY });
const future = selfSigned('future', { from: DAY });
const faults = (...inputs) => judgePem(inputs).faults.map(({ message }) => message);
const values = (contents) => Object.entries(contents).map(([name, content]) => ({ name, content }));

test.each([
  ['empty', ' \n', /is empty/],
  ['cut off', one.cert + two.cert.slice(0, 200), /is cut off: the block that begins at line \d+/],
  ['without its start', one.cert.slice(100) + two.cert, /has no BEGIN line/],
  ['an error page', '<html>502</html>', /holds no PEM block/],
  ['short of a line', one.cert.replace(/\n.{64}\n/, '\n'), /CERTIFICATE block at line 1 is damaged/],
  ['joined without a line feed', one.cert.trim() + two.cert, /not a proper END line/],
  ['UTF-16', Buffer.from(`\uFEFF${one.cert}`, 'utf16le'), /UTF-16/],
  ['wholly expired', expired.cert, /expired at/],
  ['not valid yet', expired.cert + future.cert, /not valid until/],
])('a bundle that is %s has a fault, known by its name or by its past', (_, content, message) => {
  expect(faults({ name: 'ca.crt', content })).toEqual([expect.stringMatching(message)]);
  expect(faults({ name: 'trust', content, previous: one.cert })).toEqual([expect.stringMatching(message)]);
});

test('every cut inside a block is found', () => {
  const whole = one.cert + two.cert.trim();
  const passed = [...whole].flatMap((_, end) =>
    faults({ name: 'a.pem', content: whole.slice(0, end) })[0] ? [] : end,
  );
  expect(passed).toEqual([one.cert.length - 1, one.cert.length]);
});

test.each([
  ['comments', `# One\n-----\n${one.cert}\nsubject=two\n${two.cert}`],
  ['a byte order mark and CRLF', Buffer.from(`\uFEFF${one.cert}\uFEFF${two.cert}`.replaceAll('\n', '\r\n'))],
  ['one expired certificate among others', expired.cert + one.cert],
  ["Node's public roots", rootCertificates.join('\n')],
  ['DER', new X509Certificate(one.cert).raw],
  ['a request', '-----BEGIN CERTIFICATE REQUEST-----\nAAAA\n-----END CERTIFICATE REQUEST-----\n'],
])('a bundle with %s is valid', (_, content) => {
  expect(faults({ name: 'ca.crt', content })).toEqual([]);
});

test('other values, embedded PEM and unchanged values have no fault', () => {
  const yaml = `ca: |\n${expired.cert.replace(/^/gm, '  ')}`;
  expect(faults(...values({ 'api.key': 'abc', password: '', 'a.yaml': yaml, 'b.yaml': 'a: 1\n---\n' }))).toEqual([]);
  expect(faults({ name: 'ca.crt', content: '', previous: '' }, { name: 'a.crt', content: '', changed: false })).toEqual(
    [],
  );
});

test.each([
  ['tls.crt', 'tls.key'],
  ['server.pem', 'server-key.pem'],
  ['live/fullchain.pem', 'live/privkey.pem'],
])('%s must match %s', (cert, key) => {
  expect(faults(...values({ [cert]: one.cert, [key]: one.key, 'ca.crt': two.cert }))).toEqual([]);
  expect(faults(...values({ [cert]: two.cert, [key]: one.key }))).toEqual([
    `${cert} does not match the private key in ${key}`,
  ]);
});

test('files that matched before are a pair, whatever their names', () => {
  const key = { name: 'b', content: one.key, previous: one.key };
  expect(faults({ name: 'a', content: two.cert, previous: one.cert }, key)).toHaveLength(1);
  expect(faults({ name: 'ca.crt', content: two.cert, previous: one.cert }, key)).toEqual([]);
});

test("a valid chain does not hide that the key's own certificate has expired", () => {
  expect(faults(...values({ 'tls.crt': expired.cert + one.cert, 'tls.key': expired.key }))[0]).toMatch(/expired at/);
});

test('an encrypted key passes, and a damaged one is not quoted', () => {
  const options = { type: 'sec1', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'secret' };
  expect(faults(...values({ 'tls.crt': one.cert, 'tls.key': createPrivateKey(one.key).export(options) }))).toEqual([]);
  expect(faults({ name: 'tls.key', content: one.key.replace(/\n.{64}\n/, '\n') })).toEqual([
    'tls.key is unparsable: the PRIVATE KEY block at line 1 is damaged',
  ]);
});

test('added, removed and expiring certificates are listed', () => {
  const ending = selfSigned('ending', { from: -300 * DAY, to: 5 * DAY });
  const shortLived = selfSigned('short', { from: -DAY, to: DAY });
  const content = two.cert + ending.cert + shortLived.cert;
  const { added, removed, expiring } = judgePem([{ name: 'ca.crt', content, previous: one.cert + two.cert }]);
  expect([added, removed, expiring].map((list) => list.map(({ subject }) => subject))).toEqual([
    ['CN=ending', 'CN=short'],
    ['CN=one'],
    ['CN=ending'],
  ]);
});
