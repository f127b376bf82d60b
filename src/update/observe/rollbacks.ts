// Finds, in git's history, the versions that a person has moved an image away from since an updater last moved it.
import type { Finding } from '../../findings/types.js';
import type { FileVersion } from '../../git/history.js';
import { groupBy, remember } from '../../system/collections.js';
import { decodeText } from '../../system/text-file.js';
import type { FilePlace } from '../plan/draft.js';
import type { CurrentVersion } from '../rules/types.js';
import type { Slot } from './job.js';
import type { Origin, View } from './origins.js';

/** Marks Lockstep's commits. Its value is the version of this format. */
export const TRAILER = { key: 'Lockstep-Update', value: 'v1' };

const VERSIONS_READ = 50;
const OTHER_UPDATERS = /^(?:noreply@argoproj\.io|fluxcdbot@)/;

export class Rollbacks {
  readonly findings: Finding[] = [];
  private readonly paths: Map<Origin | undefined, FilePlace[]>;
  private readonly histories = new Map<Origin, Promise<Map<string, FileVersion[]>>>();
  /** One file may hold thousands of slots. */
  private readonly edits = new Map<readonly FileVersion[], PersonsEdit[]>();

  /** It takes all the slots, so that each repository's history is read once, and only if someone asks. */
  constructor(
    slots: readonly Slot[],
    private readonly view: View,
  ) {
    this.paths = groupBy(
      slots.flatMap(({ files }) => files),
      ({ tree }) => view.originOf(tree),
    );
  }

  async of(slot: Slot): Promise<CurrentVersion[]> {
    const found = slot.files.map(async (file) => {
      const history = await this.history(file);
      return leftBehind(
        slot,
        file,
        remember(this.edits, history, () => editsIn(history, file.path)),
      );
    });
    return (await Promise.all(found)).flat();
  }

  private async history({ tree, path }: FilePlace): Promise<FileVersion[]> {
    const origin = this.view.originOf(tree);
    if (!origin?.inGit) return [];
    return (await remember(this.histories, origin, () => this.read(origin))).get(path) ?? [];
  }

  private async read(origin: Origin): Promise<Map<string, FileVersion[]>> {
    const workspace = await origin.workspace().catch(() => undefined);
    // A checkout with no commit has no history.
    if (!workspace) return new Map();
    if (await workspace.isShallow()) {
      this.findings.push({
        code: 'history-incomplete',
        severity: 'info',
        message: 'The checkout is shallow, so a rollback may have been missed and undone.',
        fix: 'Fetch the history first.\ngit fetch --unshallow',
        location: { file: origin.tree.folder },
      });
    }
    return workspace.history([...new Set(this.paths.get(origin)?.map(({ path }) => path))], VERSIONS_READ);
  }
}

/** A commit to a file that no updater made. */
interface PersonsEdit {
  before: string;
  after: string;
  /** A quick screen: most commits to a file leave the image's lines alone. */
  mayMove: (version: CurrentVersion) => boolean;
}

/** Newest first, as `history` is. */
function editsIn(history: readonly FileVersion[], path: string): PersonsEdit[] {
  const textOf = ({ content }: FileVersion): string => (content ? decodeText(content, path).text : '');
  return history.flatMap((version, index) => {
    const earlier = history[index + 1];
    if (!earlier || isByUpdater(version)) return [];
    const [before, after] = [textOf(earlier), textOf(version)];
    const drops = dropsEntry(before, after);
    const kept = new Map<string, boolean>();
    const mayMove = ({ tag = '', digest }: CurrentVersion): boolean =>
      drops || !remember(kept, digest ?? tag, () => keepsLinesWith(digest ?? tag, before, after));
    return { before, after, mayMove };
  });
}

async function leftBehind(slot: Slot, file: FilePlace, edits: readonly PersonsEdit[]): Promise<CurrentVersion[]> {
  const left: CurrentVersion[] = [];
  let later = slot.current;
  for (const { before, after, mayMove } of edits) {
    if (!mayMove(later)) continue;
    // If it is not what the newer commits found, an updater has moved the image since.
    if (!isSame(await slot.versionWith(file, after), later)) break;
    const previous = await slot.versionWith(file, before);
    if (!previous) break;
    if (!isSame(previous, later)) left.push(previous);
    later = previous;
  }
  return left;
}

function isByUpdater({ trailers, author }: FileVersion): boolean {
  return trailers.some(({ key }) => key === TRAILER.key) || OTHER_UPDATERS.test(author.email);
}

function keepsLinesWith(version: string, before: string, after: string): boolean {
  const linesIn = (text: string): string =>
    text
      .split('\n')
      .filter((line) => line.includes(version))
      .join('\n');
  return linesIn(after) !== '' && linesIn(after) === linesIn(before);
}

/** Removing an entry uncovers the version beneath it, whose own line stays as it was. */
function dropsEntry(before: string, after: string): boolean {
  const entriesIn = (text: string): Map<string, string[]> =>
    groupBy(text.split('\n'), (line) => line.replace(/:[^:]*$/, ''));
  const kept = entriesIn(after);
  return [...entriesIn(before)].some(([key, lines]) => lines.length > (kept.get(key)?.length ?? 0));
}

function isSame(one: CurrentVersion | undefined, other: CurrentVersion): boolean {
  return one !== undefined && one.tag === other.tag && one.digest === other.digest;
}
