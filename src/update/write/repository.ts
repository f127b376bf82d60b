// Carries out the updates of one repository: in its working tree, in a commit, or in one push for each branch.
import { join } from 'node:path';
import { SourceTree } from '../../argocd/source-tree.js';
import type { Finding } from '../../findings/types.js';
import type { PushOutcome } from '../../git/remote.js';
import type { Workspace } from '../../git/workspace.js';
import { formatReference } from '../../image/reference.js';
import type { RegistryClient } from '../../registry/client.js';
import { groupBy } from '../../system/collections.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { pause } from '../../system/pause.js';
import { encodeText } from '../../system/text-file.js';
import { about, type Update } from '../observe/job.js';
import { Origin, View } from '../observe/origins.js';
import { TRAILER } from '../observe/rollbacks.js';
import type { Draft } from '../plan/draft.js';
import type { Plan } from '../plan/planner.js';
import { replay } from '../plan/replay.js';
import type { Write, WriteStatus } from '../report.js';
import { type Batch, batchesOf } from './branches.js';
import { unifiedDiff } from './diff.js';
import { type FileWrite, writeAll } from './files.js';
import { type Ledger, MAX_ATTEMPTS } from './ledger.js';
import { commitMessage } from './messages.js';
import type { WriteOptions } from './options.js';
import { propose } from './proposal.js';

export interface Desk {
  plan: Plan;
  ledger: Ledger;
  options: WriteOptions;
  registry: RegistryClient;
  signal?: AbortSignal;
}

export function originOf({ assignments: [first] }: Update, view: View): Origin | undefined {
  return first && 'tree' in first.place ? view.originOf(first.place.tree) : undefined;
}

export class RepositoryWriter {
  constructor(
    private readonly origin: Origin,
    private readonly desk: Desk,
  ) {}

  async write(planned: Update[]): Promise<void> {
    const { origin, desk } = this;
    const { plan, ledger, options } = desk;
    const updates = options.git === 'edit' || !origin.inGit ? planned : this.committable(planned);
    if (updates.length === 0) return;
    const staysHere = origin.isLocal && options.git !== 'push';
    if (staysHere) return this.attempt({ branch: undefined, updates }, () => this.writeHere(updates));

    const slots = plan.slots.filter(({ files }) => files.some(({ tree }) => tree === origin.tree));
    for (const batch of await batchesOf(updates, { base: origin.branch, slots }, options, ledger)) {
      await this.attempt(batch, () =>
        batch.branch ? this.writeBranch(batch, batch.branch) : this.push(batch, origin, plan.view),
      );
    }
  }

  /** A submodule's files need a commit of their own, and must not keep the others from theirs. */
  private committable(updates: readonly Update[]): Update[] {
    return updates.filter((update) => {
      const [inner] = update.assignments.flatMap(
        ({ place }) => ('tree' in place && this.origin.innerCheckoutOf(place.path)) || [],
      );
      if (!inner) return true;
      const folder = this.origin.tree.nameOf(inner);
      this.desk.ledger.fail([update], new InputError(`${folder} is a repository of its own`), 'Run the update there.');
      return false;
    });
  }

  private async attempt(batch: Batch, work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.desk.ledger.fail(batch.updates, error);
    }
  }

  private async writeHere(updates: Update[]): Promise<void> {
    const { origin } = this;
    const { options } = this.desk;
    if (options.dryRun) this.enter('planned', updates, origin);
    else if (options.git === 'edit') {
      const write = this.describe('written', updates, origin);
      writeAll(fileWrites(write.draft, origin.tree));
      write.enter();
    } else {
      const workspace = await origin.workspace();
      const write = this.describe('committed', updates, origin);
      write.enter({ commit: await this.commit(workspace, updates, origin.tree) });
    }
  }

  private async writeBranch(batch: Batch, name: string): Promise<void> {
    const { origin: base, desk } = this;
    const planned = batch.updates;
    const trunk = await base.workspace();
    try {
      const workspace = await trunk.pushBranch(name);
      const tree = new SourceTree(workspace.root, {
        label: base.tree.options.label ?? join(base.tree.nameOf('.'), '/').replace(/^\.\/$/, ''),
      });
      const branch = new Origin(tree, { workspace, access: base.access });
      const view = new View(desk.plan.view.origins, { base, branch });
      await this.planAgain(batch, branch, view);
      const write = await this.push(batch, branch, view);
      if (!(await workspace.isAhead())) return;
      const written = new Set(batch.updates.map(identityOf));
      desk.ledger.findings.push(
        ...planned.filter((update) => !written.has(identityOf(update))).map((update) => waits(update, name)),
      );
      if (!batch.pullRequest || !this.pushes) return;
      const message = await commitMessage(planned, desk.options.commitTemplate, desk.registry);
      await propose({ base, workspace, message, request: batch.pullRequest, updates: planned, write }, desk);
    } finally {
      await trunk.close();
    }
  }

  private get pushes(): boolean {
    return this.desk.options.git === 'push' && !this.desk.options.dryRun;
  }

  /** A push that lost a race is planned again on the new head, so nobody's commit is overwritten or merged blindly. */
  private async push(batch: Batch, origin: Origin, view: View): Promise<Write | undefined> {
    for (let attempt = 1; batch.updates.length > 0; attempt++) {
      if (!this.pushes) return this.enter('planned', batch.updates, origin);
      const workspace = await origin.writable();
      const write = this.describe(origin === this.origin ? 'pushed' : 'proposed', batch.updates, origin);
      const commit = await this.commit(workspace, batch.updates, origin.tree);
      const send = async (): Promise<PushOutcome> => {
        this.desk.options.guard?.();
        return workspace.push();
      };
      const outcome = await send().catch(async (error: unknown) => {
        await workspace.undo();
        throw error;
      });
      if (outcome.kind === 'pushed') return write.enter({ commit, repository: workspace.url });
      await workspace.undo();
      if (outcome.kind === 'refused') throw new InputError(`${workspace.url} refused the push: ${outcome.reason}`);
      if (outcome.kind === 'unknown')
        throw new UnavailableError(`the push to ${workspace.url} got no answer: ${outcome.reason}`);
      if (attempt === MAX_ATTEMPTS)
        throw new InputError(`others pushed to ${workspace.branch} during each of ${attempt} attempts`);
      // Two updaters that lost to each other must not meet again.
      await pause(Math.random() * 200 * (attempt - 1), this.desk.signal);
      await origin.refresh();
      await this.planAgain(batch, origin, view);
    }
    return undefined;
  }

  private async planAgain(batch: Batch, origin: Origin, view: View): Promise<void> {
    const { ledger, options } = this.desk;
    const routes = new Set(batch.updates.map(routeOf));
    const belongs = (update: Update): boolean => originOf(update, view) === origin && routes.has(routeOf(update));
    batch.updates = await ledger.planAgain(batch.updates, view, belongs, options.maxChanges !== undefined);
  }

  /** One commit, unless Flux automations bring their own authors and messages. */
  private async commit(workspace: Workspace, updates: readonly Update[], tree: SourceTree): Promise<string> {
    const { options, registry } = this.desk;
    const groups = [...groupBy(updates, ({ slot }) => JSON.stringify(slot.route.automation?.subject)).values()];
    const commits = groups.map(async (group, index) => {
      const { name, email } = group[0].slot.route.automation?.author ?? {};
      const files = fileWrites(replay(groups.slice(0, index + 1).flat()).draft, tree);
      const message = await commitMessage(group, options.commitTemplate, registry);
      const author = email ? { name: name ?? email, email } : options.commit?.author;
      return { files, details: { ...options.commit, author, message, trailers: [TRAILER], forPush: this.pushes } };
    });
    const start = workspace.head;
    try {
      for (const { files, details } of await Promise.all(commits)) {
        await workspace.commit(
          files.map(({ path, after }) => ({ path, content: after })),
          details,
        );
      }
    } catch (error) {
      await workspace.undo();
      throw error;
    }
    if (workspace.head === start) throw new InputError('git found nothing to commit');
    return workspace.head;
  }

  private enter(status: WriteStatus, updates: readonly Update[], origin: Origin): Write {
    return this.describe(status, updates, origin).enter();
  }

  /** Reads the files before they change. `enter` records the write once it is done. */
  private describe(
    status: WriteStatus,
    updates: readonly Update[],
    { tree, branch, url }: Origin,
  ): { draft: Draft; enter: (more?: Partial<Write>) => Write } {
    const made = replay(updates);
    const texts = [...made.draft.textsIn(tree)];
    const diffs =
      status === 'planned' ? texts.map(([path, text]) => unifiedDiff(path, tree.read(path)?.text, text)) : undefined;
    const write = {
      status,
      repository: url ?? tree.folder,
      branch,
      files: texts.map(([path]) => path),
      diff: diffs?.join(''),
    };
    const enter = (more: Partial<Write> = {}): Write => {
      const done = { ...write, ...more };
      this.desk.ledger.enter(done, updates, made);
      return done;
    };
    return { draft: made.draft, enter };
  }
}

/** Each file in the encoding that it has. */
function fileWrites(draft: Draft, tree: SourceTree): (FileWrite & { after: Buffer })[] {
  return [...draft.textsIn(tree)].map(([path, text]) => {
    const { encoding, bom } = tree.read(path) ?? { encoding: 'utf-8', bom: false };
    const planned = draft.originalOf(tree, path);
    const before = planned === undefined ? undefined : encodeText({ text: planned, encoding, bom });
    return { path: join(tree.root, path), name: tree.nameOf(path), before, after: encodeText({ text, encoding, bom }) };
  });
}

function routeOf({ slot: { job, route } }: Update): string {
  return JSON.stringify([job.name, route.pushBranch, route.pullRequest]);
}

function identityOf({ slot, next }: Update): string {
  return `${slot.job.name} ${formatReference(next)}`;
}

function waits({ slot, next }: Update, branch: string): Finding {
  return {
    code: 'update-held',
    severity: 'info',
    message: `The branch ${branch} is ahead and is not merged, so ${formatReference(next)} is not deployed yet.`,
    fix: 'Merge the branch, or delete it to start again.',
    image: formatReference(next),
    ...about(slot.rule),
  };
}
