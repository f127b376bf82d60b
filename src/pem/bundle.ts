import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { remember } from '../system/collections.js';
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

// Parsing 150 public roots takes most of 100 ms, and the next version of a bundle repeats nearly all of them.
const described = new Map<string, Certificate>();
const MAX_REMEMBERED = 1000;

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
    if (described.size >= MAX_REMEMBERED) described.clear();
    bundle.certificates.push({ ...remember(described, body, () => describe(block)), block });
  } else if (/^(?:RSA |EC )?PRIVATE KEY$/.test(label)) {
    bundle.keys.push(createPrivateKey(`-----BEGIN ${label}-----\n${body}\n-----END ${label}-----\n`));
  }
}

function describe(block: Block): Certificate {
  const { subject, fingerprint256: fingerprint, validFrom, validTo } = parse(block);
  const [notBefore, notAfter] = [new Date(validFrom), new Date(validTo)];
  if (Number.isNaN(+notBefore + +notAfter)) throw new Error('no validity');
  // Node gives no subject for a certificate that has only alternative names.
  return { subject: subject ? subject.replaceAll('\n', ', ') : '', fingerprint, notBefore, notAfter };
}

function parse({ body }: Block): X509Certificate {
  return new X509Certificate(Buffer.from(body, 'base64'));
}
