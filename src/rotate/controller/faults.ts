import { InputError } from '../../system/errors.js';
import { declaredNeeds } from '../../workloads/graph/declared.js';
import { switchFaults } from '../../workloads/opt-in.js';
import { overlapOf } from '../overlap/settings.js';
import type { Context } from './context.js';
import { windowsOf } from './entry.js';
import type { Followed } from './followed.js';
import { strategyFaults } from './marks.js';
import { periodFaults } from './pause-period.js';
import { type Notice, targetOf } from './reporter.js';
import type { Tracked } from './tracked.js';

/** The annotations of a namespace that cannot work as written, whether or not anything has changed. */
export function annotationFaults(
  { view, settings }: Context,
  workloads: readonly Tracked[],
  followed: Iterable<Followed>,
): Notice[] {
  const code = 'invalid-config';
  const ofWorkloads = workloads.flatMap((workload) =>
    [
      ...workload.optIn.faults,
      ...strategyFaults(workload.object),
      ...periodFaults(workload.object, settings.reloader.keys),
      ...[overlapOf, windowsOf].flatMap((read) => faultOf(() => read(workload))),
    ].map((message): Notice => ({ target: workload.object, code, message })),
  );
  const ofOrder = declaredNeeds(workloads).problems.map(({ workload, message }): Notice => ({
    target: workload.object,
    code,
    message,
  }));
  const ofSources = [...followed].flatMap(({ address }) => {
    const source = view.source(address);
    return source
      ? switchFaults(source.annotations).map((message): Notice => ({ target: targetOf(source), code, message }))
      : [];
  });
  return [...ofWorkloads, ...ofOrder, ...ofSources];
}

function faultOf(read: () => unknown): string[] {
  try {
    read();
    return [];
  } catch (error) {
    if (error instanceof InputError) return [error.message];
    throw error;
  }
}
