import { groupBy } from '../../system/collections.js';
import { annotationOf, type Workload } from '../workload.js';
import type { NeedsGraph } from './types.js';

const AFTER = 'lockstep/after';
const SHORT_KINDS = new Map([
  ['deploy', 'deployment'],
  ['sts', 'statefulset'],
  ['ds', 'daemonset'],
]);

type Declared = Pick<NeedsGraph, 'needs' | 'problems'> & { declaring: Set<Workload> };

/** `lockstep/after` lists workloads of the same namespace, as `NAME` or `KIND/NAME`. Empty, it says: after nothing. */
export function declaredNeeds(workloads: readonly Workload[]): Declared {
  const named = groupBy(workloads, ({ object }) => `${object.metadata.namespace}/${object.metadata.name}`);
  const result: Declared = { needs: [], problems: [], declaring: new Set() };
  for (const client of workloads) {
    const entries = annotationOf(client, AFTER)?.split(/[\s,]+/);
    if (!entries) continue;
    const problemsBefore = result.problems.length;
    for (const entry of entries.filter(Boolean)) {
      const [, kind, name] = /^(?:([^/]+)\/)?([^/]+)$/.exec(entry) ?? [];
      const servers = (named.get(`${client.object.metadata.namespace}/${name}`) ?? []).filter(
        (server) => server !== client && (!kind || hasKind(server, kind.toLowerCase())),
      );
      for (const server of servers) {
        result.needs.push({ client, server, via: 'annotation', evidence: `its annotation ${AFTER} says so` });
      }
      if (servers.length === 0) {
        const message = `${AFTER} names ${JSON.stringify(entry)}, which is no other workload in this namespace`;
        result.problems.push({ workload: client, message });
      }
    }
    // A typo must not throw away the order that can be inferred.
    if (result.problems.length === problemsBefore) result.declaring.add(client);
  }
  return result;
}

function hasKind({ object }: Workload, written: string): boolean {
  const kind = object.kind.toLowerCase();
  return (SHORT_KINDS.get(written) ?? written) === kind || written === `${kind}s`;
}
