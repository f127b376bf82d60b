// The status of an ImageUpdater, in argocd-image-updater's fields.
import { keyOf } from '../../kube/informer.js';
import type { KubeObject } from '../../kube/objects.js';
import { groupBy } from '../../system/collections.js';
import { type Fields, listAt, stringAt } from '../../system/shape.js';
import { counted } from '../../system/words.js';
import type { UpdateChange } from '../report.js';
import { shortVersion } from './announce.js';
import type { Managed } from './managed.js';
import { errorsIn, repositoryIn } from './outcome.js';

type Condition = [type: string, holds: boolean, reason: string, message: string];

const MAX_MESSAGE = 1024;

/** A merge patch. `landed` are the updates since the last one; without any, the earlier ones stay listed. */
export function statusOf(
  updater: KubeObject,
  matched: readonly Managed[],
  landed: readonly UpdateChange[],
  now: Date,
): Fields {
  const time = now.toISOString().replace(/\.\d+/, '');
  const { generation } = updater.metadata;
  const earlier = listAt(updater, 'status', 'conditions');
  const fresh = conditionsOf(matched).map(([type, holds, reason, message]) => {
    const status = holds ? 'True' : 'False';
    const same = earlier.find((one) => stringAt(one, 'type') === type && stringAt(one, 'status') === status);
    const lastTransitionTime = stringAt(same, 'lastTransitionTime') ?? time;
    return {
      type,
      status,
      reason,
      message: message.slice(0, MAX_MESSAGE),
      observedGeneration: generation,
      lastTransitionTime,
    };
  });
  const own = matched.flatMap(({ imageUpdaters }) =>
    imageUpdaters.filter(({ manifest }) => keyOf(manifest.object.metadata) === keyOf(updater.metadata)),
  );
  return {
    ...(matched.every(isChecked) && { observedGeneration: generation, lastCheckedAt: time }),
    applicationsMatched: matched.length,
    imagesManaged: own.flatMap(({ repositories }) => repositories).length,
    conditions: [...fresh, ...earlier.filter((one) => !fresh.some(({ type }) => type === stringAt(one, 'type')))],
    ...(landed.length > 0 && { lastUpdatedAt: time, recentUpdates: recentUpdates(landed, time) }),
  };
}

function isChecked({ outcome }: Managed): boolean {
  return outcome?.unchecked.length === 0;
}

function conditionsOf(matched: readonly Managed[]): Condition[] {
  const waiting = matched.filter((application) => !isChecked(application)).length;
  if (waiting > 0) return [['Reconciling', true, 'Reconciling', `Waiting for ${counted(waiting, 'Application')}.`]];

  const idle: Condition = ['Reconciling', false, 'Idle', 'Every Application has been checked.'];
  const failure = matched.every(({ outcome }) => outcome?.failure) ? matched[0]?.outcome?.failure : undefined;
  if (failure) return [idle, ['Error', true, 'ReconcileError', failure], ['Ready', false, 'ReconcileFailed', failure]];

  const errors = matched.flatMap(({ object, outcome }) =>
    errorsIn(outcome?.findings ?? []).map(({ message }) => `${object.metadata.name}: ${message}`),
  );
  const checked = `Checked ${counted(matched.length, 'Application')}`;
  if (errors.length === 0) {
    return [
      idle,
      ['Error', false, 'NoErrors', 'The last checks met no error.'],
      ['Ready', true, 'ReconcileSucceeded', `${checked}.`],
    ];
  }
  const count = counted(errors.length, 'error');
  return [
    idle,
    ['Error', true, 'PartialErrors', `${count}. ${errors[0]}`],
    ['Ready', true, 'ReconcileCompletedWithErrors', `${checked}, with ${count}.`],
  ];
}

function recentUpdates(landed: readonly UpdateChange[], updatedAt: string): Fields[] {
  const groups = groupBy(landed, ({ alias, to }) => `${alias} ${to}`);
  return [...groups.values()].map((group) => {
    const [{ alias, from, to }] = group;
    return {
      alias: alias ?? repositoryIn(to),
      image: repositoryIn(to),
      newVersion: shortVersion(to),
      applicationsUpdated: new Set(group.map(({ subject }) => subject?.name)).size,
      updatedAt,
      message: `Updated ${from ? `from ${shortVersion(from)} ` : ''}to ${shortVersion(to)}.`,
    };
  });
}
