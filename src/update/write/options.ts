import type { ForgeName } from '../../forge/types.js';
import type { CommitOptions } from '../../git/commit.js';

export interface WriteOptions {
  /** How far to go in git. In a clone, nothing short of `push` is done. */
  git: 'edit' | 'commit' | 'push';
  /** Write nothing anywhere. */
  dryRun?: boolean;
  maxChanges?: number;
  /** Called just before each push, patch and pull request. It throws if nothing may be written now. */
  guard?: () => void;
  commit?: Pick<CommitOptions, 'author' | 'signOff' | 'signing'>;
  /** A Go template with argocd-image-updater's fields. */
  commitTemplate?: string;
  /** A Go template for the branch to push to, where a rule names none. */
  pushBranch?: string;
  /** Propose every change, and not only those whose rules ask for it. */
  pullRequest?: { forge?: ForgeName; labels: readonly string[] };
  forgeApiUrl?: string;
  /** Where forges' tokens are looked up. */
  env?: NodeJS.ProcessEnv;
}
