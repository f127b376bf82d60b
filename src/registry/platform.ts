import { stringAt } from '../system/shape.js';

export interface Platform {
  os: string;
  architecture: string;
  variant?: string;
}

const ARCHITECTURES = new Map([
  ['x86_64', 'amd64'],
  ['x86-64', 'amd64'],
  ['aarch64', 'arm64'],
  ['i386', '386'],
]);
const IMPLIED_VARIANTS = new Map([
  ['amd64', 'v1'],
  ['arm64', 'v8'],
  ['arm', 'v7'],
]);

/** Reads `os/arch[/variant]`. Undefined if it is not that. */
export function parsePlatform(text: string): Platform | undefined {
  const [, os, architecture, variant] = /^(\w+)\/([\w-]+)(?:\/([\w.]+))?$/.exec(text.trim()) ?? [];
  return platformIn({ os, architecture, variant });
}

/** The platform of an image config or an index entry. Attestations, which say `unknown/unknown`, have none. */
export function platformIn(fields: unknown): Platform | undefined {
  const [os, written, variant] = ['os', 'architecture', 'variant'].map((key) => stringAt(fields, key)?.toLowerCase());
  if (!os || !written || os === 'unknown' || written === 'unknown') return undefined;
  return { os, architecture: ARCHITECTURES.get(written) ?? written, ...(variant && { variant }) };
}

export function formatPlatform({ os, architecture, variant }: Platform): string {
  return `${os}/${architecture}${variant ? `/${variant}` : ''}`;
}

/** Whether an image's platform is the wanted one. A wish with no variant takes any. */
export function fitsPlatform(offered: Platform, wanted: Platform): boolean {
  if (offered.os !== wanted.os || offered.architecture !== wanted.architecture) return false;
  return !wanted.variant || wanted.variant === (offered.variant ?? IMPLIED_VARIANTS.get(offered.architecture));
}
