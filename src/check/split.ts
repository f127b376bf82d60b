import { isDeepStrictEqual } from 'node:util';
import { objectName } from '../findings/names.js';
import type { Finding, FindingCode } from '../findings/types.js';
import { type KubeObject, subjectOf } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { groupBy } from '../system/collections.js';
import { isFields } from '../system/shape.js';
import { counted, listed } from '../system/words.js';
import { type Need, needsGraph } from '../workloads/graph.js';
import { podTemplates } from '../workloads/pods.js';
import { type Workload, workloadId } from '../workloads/workload.js';

const STOPS_A_POD = new Set<FindingCode>(['policy-denied', 'image-missing', 'platform-missing', 'invalid-reference']);
const MOST_REASONS = 5;

export function stopsItsPods({ code, severity, indirect }: Finding): boolean {
  return severity === 'error' && !indirect && STOPS_A_POD.has(code);
}

export interface SplitInput {
  /** What is applied together. */
  manifests: readonly Manifest[];
  /** Services and NetworkPolicies that only the cluster has. */
  context: readonly KubeObject[];
  blocked: ReadonlySet<KubeObject>;
  upgrades: (object: KubeObject) => boolean;
}

/** `split-upgrade`, for each blocked workload that others would upgrade without. */
export function splitUpgrades({ manifests, context, blocked, upgrades }: SplitInput): Finding[] {
  const { needs } = needsGraph([...context, ...manifests.map(({ object }) => object)]);
  const needsByServer = groupBy(needs, ({ server }) => server.object);
  return manifests.flatMap((manifest) => {
    if (!blocked.has(manifest.object)) return [];
    // Whoever needs a blocked proxy in front of this server needs the server too.
    const reached = new Set([manifest.object]);
    const stranded = new Map<Workload, Need>();
    for (const server of reached) {
      for (const need of needsByServer.get(server) ?? []) {
        const { client } = need;
        if (blocked.has(client.object)) reached.add(client.object);
        else if (upgrades(client.object) && !stranded.has(client)) stranded.set(client, need);
      }
    }
    return stranded.size > 0 ? [splitFinding(manifest, [...stranded.values()])] : [];
  });
}

function splitFinding(manifest: Manifest, needs: readonly Need[]): Finding {
  const nameOf = ({ object }: Pick<Workload, 'object'>): string => objectName(subjectOf(object));
  const clients = needs.map(({ client }) => nameOf(client));
  const alike = groupBy(needs, ({ server, evidence }) => `${server.object.metadata.name}: ${evidence}`);
  const reasons = [...alike].slice(0, MOST_REASONS).map(([reason, group]) => {
    const names = group.map(({ client }) => client.object.metadata.name);
    return `${listed(names, 5)} ${names.length === 1 ? 'needs' : 'each need'} ${reason}.`;
  });
  const split = `${nameOf(manifest)} would not start, while ${counted(needs.length, 'workload')} that ${needs.length === 1 ? 'needs' : 'need'} it would upgrade`;
  return {
    code: 'split-upgrade',
    severity: 'error',
    message: [`${split}: ${listed(clients, 20)}.`, ...reasons].join('\n'),
    fix: 'Apply none of this upgrade until the errors on this workload are mended.',
    subject: subjectOf(manifest.object),
    location: manifest.locate(['metadata', 'name']),
    related: needs.map(({ client }) => subjectOf(client.object)),
  };
}

/** Whether applying an object would start new pods. Without a base, any would. */
export function upgradesFrom(base: readonly Manifest[] | undefined, live: boolean): (object: KubeObject) => boolean {
  const earlier = groupBy(base ?? [], ({ object }) => workloadId(object));
  const podsOf = (object: KubeObject): unknown =>
    podTemplates(object).map(({ spec, labels, annotations }) => ({ spec, labels, annotations }));
  const unchanged = live ? isWithin : isDeepStrictEqual;
  return (object) =>
    !earlier.get(workloadId(object))?.every((before) => unchanged(podsOf(object), podsOf(before.object)));
}

/** The API server fills in defaults, so a live object is unchanged if it holds all that the manifest says. */
function isWithin(wanted: unknown, live: unknown): boolean {
  if (Array.isArray(wanted)) {
    const items: unknown[] = Array.isArray(live) ? live : [];
    return wanted.length === items.length && wanted.every((item, index) => isWithin(item, items[index]));
  }
  if (!isFields(wanted)) return wanted === live || (!wanted && live === undefined) || JSON.stringify(wanted) === live;
  return Object.entries(wanted).every(([key, item]) => isWithin(item, isFields(live) ? live[key] : undefined));
}
