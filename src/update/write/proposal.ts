import type { Workspace } from '../../git/workspace.js';
import { InputError, messageOf } from '../../system/errors.js';
import { listed } from '../../system/words.js';
import { about, type Update } from '../observe/job.js';
import type { Origin } from '../observe/origins.js';
import type { Write } from '../report.js';
import type { Batch } from './branches.js';
import type { Desk } from './repository.js';

interface Proposal {
  base: Origin;
  /** The pushed branch. */
  workspace: Workspace;
  /** A commit message for all that the branch changes. */
  message: string;
  request: NonNullable<Batch['pullRequest']>;
  updates: readonly Update[];
  /** Undefined if the branch held the updates already. */
  write: Write | undefined;
}

/** Opens or refreshes the pull request of a branch. */
export async function propose(proposal: Proposal, { ledger, options, signal }: Desk): Promise<void> {
  const { base, workspace, message, request, updates } = proposal;
  const { url: repository = '', branch: head = '' } = workspace;
  const report = (severity: 'error' | 'unknown' | 'warning', text: string, fix: string): void => {
    for (const { slot } of updates)
      ledger.findings.push({ code: 'write-failed', severity, message: text, fix, ...about(slot.rule) });
  };
  try {
    const [{ ensurePullRequest }, { forgeTokenFrom }] = await Promise.all([
      import('../../forge/pull-request.js'),
      import('../../forge/token.js'),
    ]);
    const [title = '', ...body] = message.trim().split('\n');
    options.guard?.();
    const { url, action, missingLabels } = await ensurePullRequest({
      ...request,
      repository,
      access: base.access,
      token: options.env && forgeTokenFrom(options.env, repository, base.isLocal ? repository : undefined),
      apiUrl: options.forgeApiUrl,
      head,
      base: base.branch ?? '',
      title,
      body: body.join('\n').trim(),
      signal,
    });
    const write = proposal.write ?? { status: 'proposed', repository, branch: head, files: [] };
    write.pullRequest = { url, action };
    if (!proposal.write) ledger.writes.push(write);
    if (missingLabels.length > 0) {
      report(
        'warning',
        `The pull request did not get the labels ${listed(missingLabels)}.`,
        'Define them in the repository.',
      );
    }
  } catch (error) {
    const text = `The branch ${head} is pushed, but its pull request is not known to be open: ${messageOf(error)}`;
    report(error instanceof InputError ? 'error' : 'unknown', text, 'Mend the cause. The next run opens it.');
  }
}
