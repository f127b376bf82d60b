// What a pass's report says of one Application, joined with what earlier passes said of its other images.
import type { Finding } from '../../findings/types.js';
import { repositoryOf, tryParseReference } from '../../image/reference.js';
import { keyOf } from '../../kube/informer.js';
import { groupBy, uniqueBy } from '../../system/collections.js';
import type { UpdateChange, UpdateReport } from '../report.js';
import type { Outcome } from './managed.js';
import type { Claim } from './schedule.js';

export type Share = Pick<UpdateReport, 'findings' | 'images' | 'changes' | 'writes'>;

export function repositoryIn(image: string | undefined): string | undefined {
  const parsed = tryParseReference(image ?? '');
  return parsed && repositoryOf(parsed);
}

export function hasLanded({ status }: UpdateChange): boolean {
  return status === 'pushed' || status === 'patched';
}

/** A report by Application. A fault that is nobody's own is everybody's. */
export function sharesOf(report: UpdateReport): (key: string) => Share {
  const byKey = <Item extends Pick<Finding, 'subject'>>(items: Item[]): Map<string, Item[]> =>
    groupBy(items, ({ subject }) => (subject?.kind === 'Application' ? keyOf(subject) : ''));
  const [findings, images, changes] = [byKey(report.findings), byKey(report.images), byKey(report.changes)];
  const common = findings.get('')?.filter(({ severity }) => severity !== 'info') ?? [];
  return (key) => ({
    findings: [...(findings.get(key) ?? []), ...common],
    images: images.get(key) ?? [],
    changes: changes.get(key) ?? [],
    writes: report.writes,
  });
}

/** The findings that a claim answers for: those about its images, and those about no image. */
export function ownFindings({ application, repositories }: Claim<unknown>, findings: readonly Finding[]): Finding[] {
  return findings.filter(({ image }) => {
    const repository = repositoryIn(image) ?? '';
    return repositories.has(repository) || !application.repositories.has(repository);
  });
}

export function outcomeOf(claim: Claim<unknown>, share: Share): Outcome {
  const { application, repositories, whole } = claim;
  const earlier = application.outcome;
  // A finding that names no image may be about one that a hint left unchecked.
  const isAnswered = (finding: Finding): boolean =>
    whole || repositories.size === application.repositories.size
      ? ownFindings(claim, [finding]).length > 0
      : repositories.has(repositoryIn(finding.image) ?? '');
  const findings = [
    ...(earlier?.findings.filter((one) => !isAnswered(one)) ?? []),
    ...ownFindings(claim, share.findings),
  ];
  const checked = share.images.filter(({ repository }) => repositories.has(repository));
  const images = [
    ...(earlier?.images.filter(({ repository }) => !repositories.has(repository)) ?? []),
    ...checked.map((image) => {
      const change = share.changes.find(
        ({ from, to }) => from === image.current && repositoryIn(to) === image.repository,
      );
      const requests = share.writes.flatMap(({ pullRequest }) => pullRequest?.url ?? []);
      // The writes are the whole lane's, so the request may be another Application's.
      const waits = share.findings.some(
        (one) => one.code === 'update-held' && repositoryIn(one.image) === image.repository,
      );
      const isOnBranch = change ? change.status === 'proposed' : waits;
      const isProposed = image.choice === 'update' && isOnBranch && requests.length === 1;
      return {
        ...image,
        written: change && hasLanded(change) ? change.to : undefined,
        pullRequest: isProposed ? requests[0] : undefined,
      };
    }),
  ];
  const order = [...application.repositories];
  return {
    checkedAt: new Date().toISOString(),
    unchecked: (earlier?.unchecked ?? order).filter((repository) => !repositories.has(repository)),
    findings: uniqueBy(findings, (finding) => JSON.stringify(finding)),
    images: images.sort((a, b) => order.indexOf(a.repository) - order.indexOf(b.repository)),
  };
}

/** A pass that could not even begin, such as for want of the right to read Argo CD's Secrets. */
export function failedShare({ application }: Claim<unknown>, failure: string): Share {
  const { namespace, name } = application.object.metadata;
  const finding: Finding = {
    code: 'scan-incomplete',
    severity: 'unknown',
    message: `Its images could not be checked: ${failure}`,
    fix: 'Mend the cause. The controller tries again by itself.',
    subject: { kind: 'Application', namespace, name },
  };
  return { findings: [finding], images: [], changes: [], writes: [] };
}

export function errorsIn(findings: readonly Finding[]): Finding[] {
  return findings.filter(({ severity }) => severity === 'error' || severity === 'unknown');
}
