import type { Change, Finding } from '../findings/types.js';
import { formatReference, type ImageReference, repositoryOf, withVersion } from '../image/reference.js';
import type { RegistryClient } from '../registry/client.js';
import { changeOf, type Pair } from './changes.js';
import { type Placement, whereOf } from './release.js';

type Content = 'same' | 'different' | 'absent-before';

const SENTENCES: Record<Content, string> = {
  same: ' Both hold the same content.',
  different: ' The two hold different content.',
  'absent-before': ' The old place does not have this version.',
};

/** The change of one pair and, for a move, its finding. */
export async function describe(pair: Pair, registry?: RegistryClient): Promise<{ change?: Change; finding?: Finding }> {
  const change = changeOf(pair);
  const [from, to] = [pair.before?.image, pair.after?.image];
  if (change?.kind !== 'moved' || !from || !to || !pair.after) return { change };
  const content = registry && (await compare(from, to, registry));
  const compared = content === 'same' || content === 'different';
  return {
    change: compared ? { ...change, sameContent: content === 'same' } : change,
    finding: moveFinding(from, to, pair.after, content),
  };
}

/** The new version in both places. Undefined if a registry did not say. */
async function compare(
  from: ImageReference,
  to: ImageReference,
  registry: RegistryClient,
): Promise<Content | undefined> {
  const sameTag =
    (from.tag ?? 'latest') === (to.tag ?? 'latest') && !to.digest === !from.digest && to.tag !== undefined;
  const counterpart = sameTag ? from : withVersion(from, to.tag ? { tag: to.tag } : to);
  const [old, moved] = await Promise.all([registry.resolve(counterpart), registry.resolve(to)]);
  if (moved.status !== 'found') return undefined;
  if (old.status !== 'found') return old.status === 'missing' ? 'absent-before' : undefined;
  return old.digest === moved.digest ? 'same' : 'different';
}

function moveFinding(from: ImageReference, to: ImageReference, placement: Placement, content?: Content): Finding {
  const allow = `Allow and mirror ${repositoryOf(to)} before the upgrade`;
  // Kustomize rewrites only the images of containers.
  const overridable = content !== 'absent-before' && !['indirect', 'field'].includes(placement.use.role);
  return {
    code: 'registry-moved',
    severity: 'warning',
    message: `${formatReference(to)} replaces ${formatReference(from)}.${content ? SENTENCES[content] : ''}`,
    fix: overridable
      ? `${allow}, or keep the old source in your kustomization:\n${kustomizeOverride(to, from)}`
      : `${allow}.`,
    image: formatReference(to),
    ...whereOf(placement),
  };
}

function kustomizeOverride(written: ImageReference, wanted: ImageReference): string {
  const scalar = ({ name }: ImageReference): string => (name.startsWith('[') ? `"${name}"` : name);
  return `images:\n  - name: ${scalar(written)}\n    newName: ${scalar(wanted)}`;
}
