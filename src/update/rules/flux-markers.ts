import { isDigest, repositoryOf, tryParseReference } from '../../image/reference.js';
import { countUpTo, groupBy } from '../../system/collections.js';
import { type Faults, quoted, RuleFault } from './faults.js';
import type { FluxObjects, FluxRule } from './flux.js';
import { type MarkedValue, versionIn } from './marked-values.js';
import { present } from './settings.js';
import type { CurrentVersion, MarkedPlace, MarkerRule } from './types.js';

const SETTER = /^\{\s*"\$imagepolicy"\s*:\s*"([^":\s]+):([^":\s]+)(?::(name|tag|digest))?"\s*\}\s*(?:#.*)?$/;

interface Marker extends MarkedValue {
  namespace: string;
  name: string;
  part: MarkedPlace['part'];
}
/** The markers that together spell one reference. */
type Group = [Marker, ...Marker[]];

export async function fluxRules(values: MarkedValue[], flux: FluxObjects, faults: Faults): Promise<MarkerRule[]> {
  const markers = values.flatMap((value) => markerOf(value, faults) ?? []);
  const rules: MarkerRule[] = [];
  for (const sharing of groupBy(markers, ({ namespace, name }) => `${namespace}:${name}`).values()) {
    const [{ namespace, name, location, subject }] = sharing;
    const found = await faults.attempt(() => flux.ruleFor(namespace, name, location));
    if (found && 'idle' in found) {
      const [message, fix] = [`no update is looked for: ${found.idle}`, 'Change that object if updates are wanted.'];
      faults.findings.push(present({ code: 'update-held', severity: 'info', message, fix, subject, location }));
    } else if (found) rules.push(...groupsOf(sharing).flatMap((group) => ruleOf(group, found) ?? []));
  }
  return rules;
}

function markerOf(value: MarkedValue, faults: Faults): Marker | undefined {
  const [, namespace, name, part = 'whole'] = SETTER.exec(value.comment) ?? [];
  if (!namespace || !name) {
    const fix =
      'Write it like this, with ":name", ":tag" or ":digest" for a part:\n# {"$imagepolicy": "NAMESPACE:NAME"}';
    faults.add(new RuleFault(`the marker ${quoted(value.comment)} is malformed`, fix, value.location));
    return undefined;
  }
  const pinnedTag = part === 'tag' && value.node.text.includes('@');
  return { ...value, namespace, name, part: pinnedTag ? 'version' : (part as Marker['part']) };
}

/** A name or a digest goes with the tag in its own mapping, or else with the nearest one in the file. */
function groupsOf(markers: readonly Marker[]): Group[] {
  const isPart = ({ part }: Marker): boolean => part === 'name' || part === 'digest';
  const groups = markers.filter((marker) => !isPart(marker)).map((marker): Group => [marker]);
  const split = groups.filter(([{ part }]) => part !== 'whole');
  const byMapping = groupBy(split, ([{ mapping }]) => mapping);
  for (const marker of markers.filter(isPart)) {
    const near = byMapping.get(marker.mapping) ?? split;
    const next = countUpTo(near, marker.node.start, ([tag]) => tag.node.start);
    const distance = ([tag]: Group): number => Math.abs(tag.node.start - marker.node.start);
    const [closest] = near.slice(Math.max(next - 1, 0), next + 1).sort((a, b) => distance(a) - distance(b));
    if (closest) closest.push(marker);
    else groups.push([marker]);
  }
  return groups;
}

function ruleOf(group: Group, found: FluxRule): MarkerRule | undefined {
  const [{ namespace, name, location, subject, part }] = group;
  const current = group.reduce<CurrentVersion>((all, marker) => ({ ...all, ...heldBy(marker, found) }), {});
  if (part === 'name' && !current.elsewhere) return undefined;
  const hasDigest = group.some((marker) => marker.part === 'digest');
  const fitsDigest = hasDigest || part === 'whole' || part === 'version';
  const pinDigest = fitsDigest ? (found.policy.pinDigest ?? (hasDigest ? 'once' : undefined)) : undefined;
  return present({
    origin: 'flux' as const,
    alias: `${namespace}:${name}`,
    ...found,
    policy: present({ ...found.policy, pinDigest }),
    subject,
    location,
    file: location.file,
    places: group.map(({ part, node, location }) => ({ part, node, location })),
    current,
  });
}

/** Flux overwrites whatever stands there, so a placeholder is no fault. */
function heldBy({ part, node: { text } }: Marker, { image }: FluxRule): CurrentVersion {
  if (part === 'digest') return isDigest(text) ? { digest: text } : {};
  if (part === 'tag' || part === 'version') return versionIn(text) ?? {};
  const written = tryParseReference(text);
  const elsewhere = !written || repositoryOf(written) !== repositoryOf(image) || undefined;
  return present(part === 'name' ? { elsewhere } : { tag: written?.tag, digest: written?.digest, elsewhere });
}
