import { createHash } from 'node:crypto';
import { isKind } from '../../kube/objects.js';
import type { Manifest } from '../../manifests/manifest.js';
import { at, listAt, stringAt } from '../../system/shape.js';
import { pemBlocks } from '../signatures.js';

/** A TrustRoot as the text of a `trusted_root.json`. Undefined if there is none of that name with its keys written out. */
export function trustRootNamed(name: string, manifests: readonly Manifest[]): string | undefined {
  const root = manifests.find(
    ({ object }) => isKind(object, 'policy.sigstore.dev', 'TrustRoot') && object.metadata.name === name,
  );
  const keys = at(root?.object, 'spec', 'sigstoreKeys');
  if (!keys) return undefined;
  const blocksOf = (list: string, field: string): string[][] =>
    listAt(keys, list).map((entry) =>
      pemBlocks(Buffer.from(stringAt(entry, field) ?? '', 'base64').toString()).map((block) =>
        block.replace(/-----[A-Z ]+-----|\s/g, ''),
      ),
    );
  return JSON.stringify({
    certificateAuthorities: blocksOf('certificateAuthorities', 'certChain').map(authority),
    timestampAuthorities: blocksOf('timestampAuthorities', 'certChain').map(authority),
    tlogs: blocksOf('tLogs', 'publicKey').flat().map(log),
    ctlogs: blocksOf('ctLogs', 'publicKey').flat().map(log),
  });
}

function authority(chain: string[]): unknown {
  return { certChain: { certificates: chain.map((rawBytes) => ({ rawBytes })) } };
}

function log(rawBytes: string): unknown {
  return {
    publicKey: { rawBytes },
    logId: { keyId: createHash('sha256').update(rawBytes, 'base64').digest('base64') },
  };
}
