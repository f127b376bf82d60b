import type { Finding } from '../../findings/types.js';
import { groupBy } from '../../system/collections.js';
import type { Review, ReviewedImage } from './review.js';
import type { Objection, Rule } from './rule.js';

interface Verdict extends Objection {
  rule: Rule;
  /** The applied object gets through, and what is made from it does not. */
  later: boolean;
}

const TRY_IT = 'Try it against the real engine: create a pod with this image, with `kubectl create --dry-run=server`.';

/** For each image, one finding from each rule that objects to it. */
export async function predict(rules: readonly Rule[], review: Review): Promise<Map<ReviewedImage, Finding[]>> {
  const verdicts = (await Promise.all(rules.map((rule) => verdictsOf(rule, review)))).flat();
  return new Map(
    [...groupBy(verdicts, ({ image }) => image)].map(([image, own]) => {
      const rewriting = own.filter(({ rule }) => rule.rewrites);
      return [image, (rewriting.length > 0 ? rewriting : own).map(findingOf)];
    }),
  );
}

async function verdictsOf(rule: Rule, review: Review): Promise<Verdict[]> {
  const gravest = new Map<ReviewedImage, Verdict>();
  for (const request of review.requests) {
    for (const objection of await rule.judge(request, review)) {
      const earlier = gravest.get(objection.image);
      if (earlier && weightOf(earlier) >= weightOf(objection)) continue;
      gravest.set(objection.image, { ...objection, rule, later: request.derived === true && !earlier });
    }
  }
  return [...gravest.values()];
}

function weightOf({ status, auditOnly }: Objection): number {
  return (auditOnly ? 0 : 2) + (status === 'fail' ? 1 : 0);
}

function findingOf({ rule, image, status, reason, fix = TRY_IT, auditOnly, cautionOnly, later }: Verdict): Finding {
  const because = reason.replace(/\.$/, '');
  if (status === 'unknown') {
    const message = `${rule.name} could not be judged for ${image.text}: ${because}.`;
    return { code: 'policy-not-evaluated', severity: 'unknown', message, fix };
  }
  if (cautionOnly) {
    return {
      code: 'policy-denied',
      severity: 'warning',
      message: `${rule.name} is likely to refuse ${image.text}: ${because}.`,
      fix,
    };
  }
  if (auditOnly) {
    const message = `${rule.name} objects to ${image.text}: ${because}. It only audits, so the pod is admitted.`;
    return { code: 'policy-denied', severity: 'warning', message, fix };
  }
  const when = later ? ' The apply succeeds, and then no pod can be created.' : '';
  return {
    code: 'policy-denied',
    severity: 'error',
    message: `${rule.name} refuses ${image.text}: ${because}.${when}`,
    fix,
  };
}
