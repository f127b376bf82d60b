import { createHash, createPublicKey, type KeyObject, X509Certificate } from 'node:crypto';
import { TrustedRoot } from '@sigstore/protobuf-specs';
import { type SignedEntity, toTrustMaterial, type TrustMaterial } from '@sigstore/verify';
import { certificatesIn } from '../../net/connections.js';
import { InputError, messageOf } from '../../system/errors.js';
import type { Trust } from './trust.js';
import type { SignatureDemand } from './types.js';

/** The parts of a trust root that one verification reads. */
export type Part = Exclude<keyof TrustMaterial, 'publicKey'>;

/** The policy's own trust, and the rest from the root, which is fetched only if some part is still lacking. */
export async function materialFor(
  parts: readonly Part[],
  { signer, trust: own = {} }: Pick<SignatureDemand, 'signer' | 'trust'>,
  trust: Trust,
  { chain = '', tlogEntries }: { chain?: string } & Pick<SignedEntity, 'tlogEntries'>,
): Promise<TrustMaterial> {
  const roots = signer.kind === 'keyless' ? signer.roots : undefined;
  const brought = usable("the policy's keys or certificates", () => ({
    certificateAuthorities: roots ? authorities(withIntermediates(certificates(roots), chain)) : undefined,
    timestampAuthorities: own.timestampChain ? authorities(certificates(own.timestampChain)) : undefined,
    tlogs: own.logKeys ? logs(own.logKeys, logNamesIn(tlogEntries)) : undefined,
    ctlogs: own.ctLogKeys ? logs(own.ctLogKeys) : undefined,
  }));
  const text = parts.every((part) => brought[part]) ? '{}' : (own.root ?? (await trust.root()));
  return usable('the trusted root', () => {
    const root = JSON.parse(text) as Record<Part, unknown>;
    const chosen = Object.fromEntries(parts.map((part) => [part, brought[part] ?? root[part]]));
    const parsed = TrustedRoot.fromJSON(chosen);
    const periods = [
      ...[...parsed.tlogs, ...parsed.ctlogs].map(({ publicKey }) => publicKey?.validFor),
      ...[...parsed.certificateAuthorities, ...parsed.timestampAuthorities].map(({ validFor }) => validFor),
    ];
    // The verifier would take it to have been valid for ever.
    if (periods.some((period) => period && !period.start)) throw new Error('a period of validity has no start');
    return toTrustMaterial(parsed);
  });
}

/** @throws InputError */
export function publicKeyIn(pem: string): KeyObject {
  // Policies often hold a key with the indentation of the YAML around it.
  return usable('the public key', () =>
    createPublicKey(pem.trim().replace(/\s+/g, (gap) => (/[\r\n]/.test(gap) ? '\n' : gap))),
  );
}

function usable<Result>(what: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`${what} cannot be read: ${messageOf(error)}`);
  }
}

function certificates(pem: string): X509Certificate[] {
  const blocks = certificatesIn(pem);
  if (blocks.length === 0) throw new Error('there is no PEM certificate');
  return blocks.map((block) => new X509Certificate(block));
}

/** A signer's chain is never an anchor: a certificate of it counts only once a trusted one has signed it. */
function withIntermediates(anchors: X509Certificate[], offeredChain: string): X509Certificate[] {
  const trusted = [...anchors];
  for (const block of certificatesIn(offeredChain).slice(0, 8).reverse()) {
    try {
      const offered = new X509Certificate(block);
      const known = trusted.some(({ raw }) => raw.equals(offered.raw));
      if (!known && offered.ca && trusted.some((one) => one.ca && offered.verify(one.publicKey)))
        trusted.unshift(offered);
    } catch {
      // A damaged certificate leads nowhere, and the chain check says so.
    }
  }
  return trusted;
}

function authorities(chain: X509Certificate[]): unknown[] {
  return [{ certChain: { certificates: chain.map(({ raw }) => ({ rawBytes: raw.toString('base64') })) } }];
}

/** The verifier picks a checkpoint's key by the log's name. A bare key is trusted under any. */
function logNamesIn(entries: SignedEntity['tlogEntries']): string {
  return entries
    .flatMap(({ inclusionProof }) => inclusionProof?.checkpoint?.envelope.match(/^\u2014 \S+/gm) ?? [])
    .join(' ');
}

function logs(pem: string, baseUrl = ''): unknown[] {
  return pem.split(/(?=-----BEGIN )/).flatMap((block) => {
    if (!block.trim()) return [];
    const der = publicKeyIn(block).export({ type: 'spki', format: 'der' });
    const keyId = createHash('sha256').update(der).digest('base64');
    return [{ baseUrl, logId: { keyId }, publicKey: { rawBytes: der.toString('base64') } }];
  });
}
