// Work that outlives a pending restart. Each chore gives the time at which it wants another look.
import { hasStatus } from '../../kube/errors.js';
import { messageOf } from '../../system/errors.js';
import type { Workload } from '../../workloads/workload.js';
import type { Context } from './context.js';
import { resume, resumeAt } from './pause-period.js';
import { fieldsOf } from './reporter.js';

const RETRY_AFTER = 5000;

export async function endPausePeriod(context: Context, { object }: Workload): Promise<number | undefined> {
  const { client, host, settings } = context;
  const due = host.dryRun ? undefined : resumeAt(object, settings.reloader.keys);
  if (due === undefined || due > Date.now()) return due;
  if (host.isPaused()) return Date.now() + 500;
  try {
    await resume(client, object, settings.reloader.keys);
    host.log.info('pause period ended', fieldsOf(object));
    return undefined;
  } catch (error) {
    if (!hasStatus(error, 404, 409))
      host.log.error('cannot end a pause period', { ...fieldsOf(object), error: messageOf(error) });
    return Date.now() + (hasStatus(error, 409) ? 200 : RETRY_AFTER);
  }
}

/** Even while paused: a Job that was deleted must not stay so. */
export async function restoreJobs({ jobRuns, host }: Context, namespace: string): Promise<number | undefined> {
  try {
    return (await jobRuns.restore(namespace)) ? undefined : Date.now() + 500;
  } catch (error) {
    host.log.error('cannot create a Job again', { namespace, error: messageOf(error) });
    return Date.now() + RETRY_AFTER;
  }
}
