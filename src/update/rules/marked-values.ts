import type { Location, Subject } from '../../findings/types.js';
import { isDigest, isTag } from '../../image/reference.js';
import { subjectOf } from '../../kube/objects.js';
import { manifestsIn } from '../../manifests/manifest.js';
import { remember } from '../../system/collections.js';
import type { MappingNode, ScalarNode, YamlDocument, YamlNode } from '../../yaml/nodes.js';
import type { Source } from '../../yaml/source.js';
import { type Faults, quoted, RuleFault } from './faults.js';
import { intendedMarker } from './near-markers.js';
import type { CurrentVersion } from './types.js';

/** A scalar, and where it stands. */
interface Value {
  node: ScalarNode;
  document: YamlDocument;
  /** Unset for an item of a list. */
  key?: string;
  mapping?: MappingNode;
  /** The nearest key above the mapping. */
  parentKey?: string;
}

export interface MarkedValue extends Value {
  tool: 'flux' | 'lockstep';
  /** Flux's JSON, or what follows `lockstep:`. */
  comment: string;
  location: Location;
  subject?: Subject;
}

export const MARKER = /#[ \t]*(?:lockstep:|(?=\{[ \t]*["']?\$imagepolicy))/;

/** The values that a marker follows. Text that only looks like one, inside a string or a commented-out line, is none. */
export function markedValues(documents: readonly YamlDocument[], source: Source, faults: Faults): MarkedValue[] {
  const scalars: (Value & { isKey?: true })[] = [];
  for (const document of documents) collect(document.root, { document }, scalars);

  const marked: MarkedValue[] = [];
  const subjects = new Map<YamlDocument, Subject | undefined>();
  let passed = 0;
  const comments = /(?<=^|\s)#.*/g;
  for (let match = comments.exec(source.text); match; match = comments.exec(source.text)) {
    while ((scalars[passed]?.node.start ?? Infinity) <= match.index) passed++;
    const before = scalars[passed - 1];
    if (before && match.index < before.node.end) {
      comments.lastIndex = before.node.end;
      continue;
    }
    const marker = MARKER.exec(match[0]);
    const location = source.locate(match.index);
    const followsValue = before !== undefined && !before.isKey && endsBefore(before.node, source, match.index);
    if (!marker) {
      const parts = followsValue ? match[0].split(/\s(?=#)/) : [match[0]];
      const value = followsValue ? `${before.key}: ${before.node.text}` : '';
      for (const comment of parts) reportNearMiss(comment, value, location, faults);
    } else if (followsValue) {
      const tool = marker[0].endsWith(':') ? 'lockstep' : 'flux';
      const comment = match[0].slice(marker.index + marker[0].length).trim();
      const subject = remember(subjects, before.document, () => subjectIn(before.document));
      marked.push({ ...before, tool, comment, location, subject });
    } else if (marker.index === 0) {
      const fix =
        'Put it at the end of the line that holds the image or tag. Write "" for a value that is still empty.';
      faults.add(new RuleFault('the marker follows no value on its line', fix, location));
    }
  }
  return marked;
}

function reportNearMiss(comment: string, value: string, location: Location, faults: Faults): void {
  const intended = intendedMarker(comment, value);
  if (intended === undefined) return;
  const fix = `Write it like this${value ? '' : ', at the end of the line that holds the image or tag'}:\n${intended}`;
  faults.add(new RuleFault(`${quoted(comment.trim())} is not a marker, so it updates nothing`, fix, location));
}

function collect(node: YamlNode, place: Omit<Value, 'node'>, into: (Value & { isKey?: true })[]): void {
  const { document, key: parentKey = place.parentKey } = place;
  if (node.kind === 'scalar') into.push({ ...place, node });
  else if (node.kind === 'sequence') for (const item of node.items) collect(item, { document, parentKey }, into);
  else if (node.kind === 'mapping') {
    for (const entry of node.entries) {
      into.push({ document, node: entry.key, isKey: true });
      collect(entry.node, { document, key: entry.key.text, mapping: node, parentKey }, into);
    }
  }
}

function endsBefore(node: ScalarNode, source: Source, comment: number): boolean {
  const written = node.style !== 'block' && (node.style !== 'plain' || node.end > node.start);
  const gap = /["']?[ \t]*(?:,[ \t]*)?/y;
  gap.lastIndex = node.end;
  return written && gap.test(source.text) && gap.lastIndex === comment;
}

function subjectIn(document: YamlDocument): Subject | undefined {
  const [manifest, second] = manifestsIn(document);
  return manifest?.object.metadata.name && !second ? subjectOf(manifest.object) : undefined;
}

/** Reads `tag`, `tag@digest` or nothing. Undefined for any other text. */
export function versionIn(text: string): CurrentVersion | undefined {
  const [tag = '', digest, more] = text.split('@');
  if (more !== undefined || (tag !== '' && !isTag(tag)) || (digest !== undefined && !isDigest(digest)))
    return undefined;
  return { ...(tag && { tag }), ...(digest && { digest }) };
}
