import type { JobStatus, SplitStatus, StandingFinding } from '../../findings/status.js';
import { subjectOf } from '../../kube/objects.js';
import { UnavailableError } from '../../system/errors.js';
import { listed } from '../../system/words.js';
import type { Followed } from './followed.js';
import type { Notice } from './reporter.js';
import { Rotations } from './rotations.js';
import type { Host } from './settings.js';
import type { SplitFinder } from './splits.js';

const ADVICE: Record<Notice['code'], Pick<StandingFinding, 'severity' | 'fix'>> = {
  'invalid-config': { severity: 'error', fix: 'Correct or remove the annotation.' },
  'value-split': { severity: 'error' },
  'rotation-halted': {
    severity: 'error',
    fix: 'Mend the cause, or put the old value back. The rotation then goes on by itself.',
  },
  'bundle-invalid': {
    severity: 'error',
    fix: 'Write a valid bundle. The readers keep running on the old one until then.',
  },
  'source-missing': { severity: 'warning', fix: 'Restore it, or remove the reference to it.' },
  'restart-failed': { severity: 'error', fix: 'Mend what refuses the request. It is tried again by itself.' },
  'record-lost': { severity: 'warning', fix: 'Look for changes that were missed:\nlockstep stale -A' },
  'restart-pending': { severity: 'info' },
};

/** No namespace can have this name. */
const RECORD_SCOPE = '/record';

/** The job's state for the status page, and its findings. They name no object for an Event: `Reporter` writes those. */
export class Overview {
  readonly rotations: Rotations;
  private readonly splits = new Map<string, SplitStatus[]>();

  constructor(private readonly host: Host) {
    this.rotations = new Rotations(host.dryRun);
  }

  status(): JobStatus {
    return { rotations: this.rotations.list(), splits: [...this.splits.values()].flat() };
  }

  begin(namespaces: readonly string[], losses: readonly Notice[]): void {
    this.host.findings.keepOnly([RECORD_SCOPE, ...namespaces, ...namespaces.map(splitScope)]);
    this.standing(RECORD_SCOPE, losses);
  }

  standing(namespace: string, notices: readonly Notice[]): void {
    const findings = notices.map(({ target, code, message, identity }) => ({
      code,
      message,
      identity,
      subject: subjectOf(target),
      ...ADVICE[code],
    }));
    this.host.findings.state(namespace, findings);
  }

  /** Gives the time of the next look. While pods cannot be listed, the last answer stands. */
  async findSplits(
    namespace: string,
    finder: SplitFinder,
    followed: Map<string, Followed>,
  ): Promise<number | undefined> {
    try {
      await finder.update(followed);
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw error;
      this.host.log.warn('cannot look for splits', { namespace, error: error.message });
      return finder.lookAt;
    }
    if (finder.splits.length > 0) this.splits.set(namespace, finder.splits);
    else this.splits.delete(namespace);
    this.host.findings.state(splitScope(namespace), finder.splits.map(findingOf));
    return finder.lookAt;
  }
}

function splitScope(namespace: string): string {
  return `${namespace}/splits`;
}

function findingOf({ source, keys, since, stale, fix }: SplitStatus): StandingFinding {
  const names = stale.map(({ kind, name }) => `${kind} ${name}`);
  const message = `Only some readers restart for the change of ${listed(keys, 5)}. The old value stays in ${listed(names, 5)}.`;
  return {
    code: 'value-split',
    ...ADVICE['value-split'],
    message,
    fix,
    identity: since,
    subject: source,
    related: stale,
  };
}
