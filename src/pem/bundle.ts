import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { type Block, readBlocks } from './blocks.js';

export interface Certificate {
  subject: string;
  /** SHA-256, as `openssl x509 -fingerprint -sha256` prints it. */
  fingerprint: string;
  notBefore: Date;
  notAfter: Date;
}

export interface Bundle {
  certificates: (Certificate & { block: Block })[];
  /** Those that can be read without a passphrase. */
  keys: KeyObject[];
  damage?: string;
}

const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;

export function readBundle(text: string): Bundle {
  const { blocks, damage } = readBlocks(text);
  const bundle: Bundle = { certificates: [], keys: [], damage };
  for (const block of blocks) {
    try {
      add(bundle, block);
    } catch {
      bundle.damage ??= `is unparsable: the ${block.label} block at line ${block.line} is damaged`;
    }
  }
  return bundle;
}

export function certificateOf(bundle: Bundle, key: KeyObject): Certificate | undefined {
  return bundle.certificates.find(({ block }) => parse(block).checkPrivateKey(key));
}

function add(bundle: Bundle, block: Block): void {
  const { label, body } = block;
  if (body.startsWith('Proc-Type:')) return;
  if (!BASE64.test(body) || body.length % 4 !== 0) throw new Error('not base64');
  if (label.endsWith('CERTIFICATE')) {
    const { subject = '', fingerprint256: fingerprint, validFrom, validTo } = parse(block) as Partial<X509Certificate>;
    const [notBefore, notAfter] = [new Date(validFrom ?? NaN), new Date(validTo ?? NaN)];
    if (!fingerprint || Number.isNaN(+notBefore + +notAfter)) throw new Error('no validity');
    bundle.certificates.push({ subject: subject.replaceAll('\n', ', '), fingerprint, notBefore, notAfter, block });
  } else if (/^(?:RSA |EC )?PRIVATE KEY$/.test(label)) {
    bundle.keys.push(createPrivateKey(`-----BEGIN ${label}-----\n${body}\n-----END ${label}-----\n`));
  }
}

function parse({ body }: Block): X509Certificate {
  return new X509Certificate(Buffer.from(body, 'base64'));
}
