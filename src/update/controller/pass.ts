// One pass: an update cycle over the claimed Applications of one lane.
import { repositoryOf } from '../../image/reference.js';
import { keyOf } from '../../kube/informer.js';
import { uniqueBy } from '../../system/collections.js';
import { InputError, messageOf } from '../../system/errors.js';
import type { Job, Slot } from '../observe/job.js';
import type { Part } from '../plan/part.js';
import type { Allowance } from './allowance.js';
import type { Managed } from './managed.js';
import { failedShare, type Share, sharesOf } from './outcome.js';
import type { Round } from './round.js';
import type { Claim, Pass } from './schedule.js';

export interface PassContext {
  managed: ReadonlyMap<string, Managed>;
  allowance: Allowance;
  patience: number;
  isPaused: () => boolean;
  signal: AbortSignal;
}

export interface Result {
  claim: Claim<Round>;
  share: Share;
  /** Set if it was left behind. It ends when the answer that it waited for has come. */
  late?: Promise<void>;
  /** Why the pass could not be made. */
  failure?: string;
  /** The pause began while the pass wrote, so its findings are not the Application's. */
  interrupted?: boolean;
}

/** Never rejects. */
export async function runPass({ lane, round, claims }: Pass<Round>, context: PassContext): Promise<Result[]> {
  const { isPaused, signal, patience } = context;
  const byKey = new Map(claims.map((claim) => [claim.application.key, claim]));
  const claimOf = ({ subject }: Job): Claim<Round> | undefined => subject && byKey.get(keyOf(subject));
  const wanted = new Set(claims.flatMap(({ repositories }) => [...repositories]));
  const applications = [...claims.map(({ application }) => application), ...neighbours(lane, byKey, context.managed)];
  const allowance = context.allowance.open();
  const late = new Map<Claim<Round> | undefined, Promise<void>>();
  const onlyPlans = isPaused();
  let interrupted = false;
  const part: Part = {
    applications: applications.map(({ object }) => object),
    imageUpdaters: uniqueBy(
      applications.flatMap(({ imageUpdaters }) => imageUpdaters.map(({ manifest }) => manifest)),
      ({ object }) => keyOf(object.metadata),
    ),
    checks: ({ rule }: Slot) => wanted.has(repositoryOf(rule.image)),
    writes: ({ job, rule }: Slot) => claimOf(job)?.repositories.has(repositoryOf(rule.image)) ?? false,
    answersFor: (job) => claimOf(job) !== undefined,
    allow: allowance.take,
    patience,
    leftBehind: (job, settled) => late.set(claimOf(job), settled),
    write: {
      ...(onlyPlans && { dryRun: true }),
      guard() {
        if (!signal.aborted && !isPaused()) return;
        interrupted = true;
        throw new InputError('the controller is paused or stopping');
      },
    },
  };
  try {
    const report = await (await round.updater()).run({ part, signal });
    const isUnsure = report.findings.some(({ code, severity }) => code === 'write-failed' && severity === 'unknown');
    if (!isUnsure) allowance.settle(report.changes.filter(({ status }) => status !== 'planned').length);
    const shareOf = sharesOf(report);
    return claims.map((claim) => ({
      claim,
      share: shareOf(claim.application.key),
      late: late.get(claim),
      interrupted,
    }));
  } catch (error) {
    const failure = messageOf(error);
    return claims.map((claim) => ({ claim, share: failedShare(claim, failure), failure }));
  }
}

/** Two Applications may keep one image in one file. Checked apart, each would undo the other's commit for ever. */
function neighbours(
  lane: string,
  claims: ReadonlyMap<string, Claim<Round>>,
  managed: PassContext['managed'],
): Managed[] {
  const written = new Set(
    [...claims.values()].flatMap(({ application, repositories }) => (application.writesGit ? [...repositories] : [])),
  );
  return [...managed.values()].filter(
    (other) =>
      other.lane === lane &&
      other.writesGit &&
      !claims.has(other.key) &&
      [...other.repositories].some((repository) => written.has(repository)),
  );
}
