import { generateKeyPairSync, sign } from 'node:crypto';

export const DAY = 86_400_000;

function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...parts) => der(0x30, ...parts);
const oid = (hex) => der(6, Buffer.from(hex, 'hex'));
const time = (offset) => der(0x17, new Date(Date.now() + offset).toISOString().replace(/^..|[-:T]|\.\d+/g, ''));

/** A self-signed `cert` for a host name, and its `key`. It is valid `from` and `to` so many milliseconds from now. */
export function selfSigned(host, { from = -DAY, to = 365 * DAY } = {}) {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const ecdsaWithSha256 = sequence(oid('2a8648ce3d040302'));
  const commonName = sequence(der(0x31, sequence(oid('550403'), der(0x0c, host))));
  const validity = sequence(time(from), time(to));
  const spki = publicKey.export({ type: 'spki', format: 'der' });
  const signed = sequence(der(2, [1]), ecdsaWithSha256, commonName, validity, commonName, spki);
  const body = sequence(signed, ecdsaWithSha256, der(3, [0], sign('sha256', signed, privateKey))).toString('base64');
  return {
    cert: `-----BEGIN CERTIFICATE-----\n${body.replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`,
    key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
  };
}
