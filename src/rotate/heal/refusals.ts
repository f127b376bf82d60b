import { objectName } from '../../findings/names.js';
import type { Finding, Subject } from '../../findings/types.js';
import { subjectOf } from '../../kube/objects.js';
import { uniqueBy } from '../../system/collections.js';
import { at } from '../../system/shape.js';
import { listed } from '../../system/words.js';
import { keysOf } from '../../workloads/values.js';
import { type Workload, workloadName } from '../../workloads/workload.js';
import { bundleFaults } from '../bundles.js';
import type { Change } from '../overlap/ensure.js';
import { stallsWithoutOverlap } from '../overlap/replicated.js';
import type { Observation } from './observe.js';
import type { Member } from './plan.js';

export const UNBLOCK =
  'Replace that pod or let it end, or pass --include-unknown for an unknown one. Then run the command again.';

export function halted(subject: Subject, message: string, fix: string, related?: Subject[]): Finding {
  return { code: 'rotation-halted', severity: 'error', message, fix, subject, ...(related?.length && { related }) };
}

export function invalidConfig({ object }: Workload, problem: string): Finding {
  const message = `An annotation cannot work: ${problem}. Nothing was restarted.`;
  return {
    code: 'invalid-config',
    severity: 'error',
    message,
    fix: 'Correct it, and run the command again.',
    subject: subjectOf(object),
  };
}

export function cycleFinding(cycle: readonly Workload[]): Finding {
  const related = cycle.map(({ object }) => subjectOf(object));
  return {
    code: 'order-cycle',
    severity: 'warning',
    message: `${listed(cycle.map(workloadName), 8)} need each other in a cycle, so they restart as one step.`,
    fix: 'To give them an order, set the annotation lockstep/after on those that come later.',
    subject: related[0],
    related,
  };
}

/** What would make the rotation fail halfway, found before it begins. */
export function refusals(members: readonly Member[], change: Change, observation: Observation): Finding[] {
  const configs = [...observation.sources.found.values()];
  return members
    .filter(({ action }) => action === 'restart')
    .flatMap(({ workload, method }) => {
      const subject = subjectOf(workload.object);
      const findings = missingSources(workload, observation);
      if (method === 'template' && at(workload.object, 'spec', 'paused') === true) {
        findings.push(
          halted(
            subject,
            'Its rollouts are paused, so it would stay on the old value. Nothing was restarted.',
            'Resume it with `kubectl rollout resume`.',
          ),
        );
      }
      if (stallsWithoutOverlap(workload, change, configs)) {
        const message =
          'It is a replicated Redis without an overlap. A replica on the new password could not log in to its master, and the rollout would stall half done. Nothing was restarted.';
        const { kind, namespace, name } = subject;
        const fix = `Let it accept both passwords (or set the annotation to "none" to restart it as it is):\nkubectl annotate ${kind.toLowerCase()}/${name} -n ${namespace} lockstep/overlap=redis`;
        findings.push(halted(subject, message, fix));
      }
      return findings;
    });
}

/** A running process still has the last good bundle, and would lose it by a restart. */
export function invalidBundles(change: Change): Finding[] {
  return bundleFaults(change).map(({ message }) => ({
    code: 'bundle-invalid',
    severity: 'error',
    message: `Key ${message}. Nothing was restarted.`,
    fix: 'Mend the value, or pass --skip-bundle-check if it is meant to be so.',
    subject: subjectOf(change.source),
  }));
}

/** What a new pod of the workload could not start without. */
export function missingSources({ object, reads }: Workload, { sources, target }: Observation): Finding[] {
  const findings = reads.flatMap(({ source, key = '', optional, needsKey }): Finding[] => {
    if (optional || source.kind === 'SecretProviderClass') return [];
    const address = { ...source, namespace: target.namespace };
    const [found, refusal] = [sources.get(address), sources.refusal(address)];
    if (found && (!needsKey || keysOf(found).includes(key))) return [];
    const name = objectName(address);
    const cause = refusal
      ? `${name}, which could not be read (${refusal.message})`
      : `${found ? `key ${key} of ` : ''}${name}, which does not exist`;
    const fix = `${refusal ? 'Grant the right' : 'Restore it'}, and run the command again.`;
    return [halted(subjectOf(object), `A new pod needs ${cause}. Nothing was restarted.`, fix)];
  });
  return uniqueBy(findings, ({ message }) => message);
}
