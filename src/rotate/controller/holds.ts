// Reasons why a restart would do harm as things are.
import { serverProgramOf } from '../../workloads/servers.js';
import { containersOf } from '../../workloads/pods.js';
import { bundleFaults } from '../bundles.js';
import { stallsWithoutOverlap } from '../overlap/replicated.js';
import { historyId } from '../record/history.js';
import type { Cause } from '../record/pending.js';
import type { Context } from './context.js';
import type { Entry, Hold } from './entry.js';
import { changeOf } from './overlaps.js';
import { resourceOf, sourceName } from './sources.js';
import { readSources } from './survey.js';

/** No new pod would start. */
export function missingSource({ view, record }: Context, { workload }: Entry): Hold | undefined {
  const namespace = workload.object.metadata.namespace ?? '';
  for (const { source, key, optional, needsKey } of workload.reads) {
    if (optional) continue;
    const address = { ...source, namespace };
    const present = view.source(address);
    const absent = present
      ? needsKey && !present.digests.has(key ?? '')
      : record.histories.get(historyId(namespace, address))?.missing;
    if (!absent) continue;
    const what = present ? `key ${key} of ${sourceName(address)}` : sourceName(address);
    return { code: 'source-missing', message: `its restart waits, since its pods need ${what}, which is missing` };
  }
  return undefined;
}

export async function invalidBundle({ client }: Context, cause: Cause): Promise<Hold | undefined> {
  const kind = resourceOf(cause);
  const source = kind && (await client.get(kind, cause));
  if (!source) return undefined;
  const [fault] = bundleFaults({ source, keys: cause.keys.map(([key]) => key) });
  if (!fault) return undefined;
  const message = `its restart waits, since in ${sourceName(cause)}, ${fault.message}`;
  return { code: 'bundle-invalid', message, until: fault.until?.getTime() };
}

export async function stallingRedis(context: Context, { workload, causes }: Entry): Promise<Hold | undefined> {
  if (!containersOf(workload.template).some((container) => serverProgramOf(container) === 'Redis')) return undefined;
  const configs = await readSources(context, workload.object.metadata.namespace ?? '', [workload]);
  const onlyConfigs = configs.filter(({ kind }) => kind === 'ConfigMap');
  const spreads = causes.filter((cause) => stallsWithoutOverlap(workload, changeOf(context.view, cause), onlyConfigs));
  const message =
    'its Redis pods log in to each other with the changed password, so a rollout would stall half-way; ' +
    'nothing restarts until it is annotated lockstep/overlap: redis';
  return spreads.length > 0 ? { code: 'rotation-halted', message, spreads } : undefined;
}
