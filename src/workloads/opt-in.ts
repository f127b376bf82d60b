import type { KubeObject } from '../kube/objects.js';
import { stringMapAt } from '../system/shape.js';
import { RELOADER_DEFAULTS, reloaderNeedsPatterns, reloaderOptIn, type ReloaderOptions } from './opt-in-reloader.js';
import type { CompilePattern, OptIn } from './opt-in-types.js';
import { waveOptIn } from './opt-in-wave.js';

export const ROTATE = 'lockstep/rotate';

/** Reads Lockstep's, Reloader's and Wave's annotations. The pattern engine is loaded only if one of them needs it. */
export async function optInOf(workload: KubeObject, options = RELOADER_DEFAULTS): Promise<OptIn> {
  const engine = reloaderNeedsPatterns(workload, options) ? await import('../patterns/regexp.js') : undefined;
  return readOptIn(workload, options, engine?.compileRegexp);
}

export function readOptIn(workload: KubeObject, options: ReloaderOptions, compile?: CompilePattern): OptIn {
  const annotations = stringMapAt(workload.metadata, 'annotations');
  const own = annotations[ROTATE];
  const tools = [reloaderOptIn(workload, options, compile), waveOptIn(workload)].filter((tool) => tool !== undefined);
  // Running a Job again is more than a restart, so a source cannot ask for it.
  const followsSources = workload.kind !== 'Job' && workload.kind !== 'CronJob';
  return {
    faults: [...switchFaults(annotations), ...tools.flatMap(({ faults }) => faults)],
    named: tools.flatMap(({ named }) => named),
    hasPatterns: tools.some(({ hasPatterns }) => hasPatterns),
    covers(source, isRead) {
      const theirs = source.annotations?.[ROTATE];
      // A malformed value may have meant "false".
      if ((own ?? 'true') !== 'true' || theirs === 'false') return undefined;
      const covers = tools.flatMap((tool) => tool.covers(source, isRead) ?? []);
      const asked = isRead && (own === 'true' || (theirs === 'true' && followsSources));
      const whole = covers.find((cover) => cover.whole);
      return whole ?? (asked ? { tool: 'lockstep', whole: false } : covers[0]);
    },
  };
}

/** What is wrong with `lockstep/rotate` among the annotations of a workload or a source. */
export function switchFaults(annotations: Record<string, string> = {}): string[] {
  const value = annotations[ROTATE] ?? 'true';
  return ['true', 'false'].includes(value) ? [] : [`${ROTATE} must be "true" or "false", not ${JSON.stringify(value)}`];
}
