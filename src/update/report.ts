import type { ValueLayer } from '../findings/status.js';
import type { Change, Report, Subject } from '../findings/types.js';
import { formatReference, repositoryOf, tryParseReference } from '../image/reference.js';
import type { Choice } from './choose/types.js';
import type { Slot, Update } from './observe/job.js';

/**
 * How far a change got. `planned`: nothing was written. `written`: to the working tree. `proposed`: pushed to a
 * separate branch. `patched`: in the live Application.
 */
export type WriteStatus = 'planned' | 'written' | 'committed' | 'pushed' | 'proposed' | 'patched';

export interface UpdateChange extends Change {
  status: WriteStatus;
  alias?: string;
}

/** What happened in one repository and branch, or to one live Application. */
export interface Write {
  status: WriteStatus;
  /** A repository's URL, or a folder. */
  repository?: string;
  branch?: string;
  commit?: string;
  application?: Subject;
  files: string[];
  /** For what is only planned, the unified diff. */
  diff?: string;
  pullRequest?: { url: string; action: 'opened' | 'refreshed' | 'unchanged' };
}

/** One place that a rule watches. */
export interface WatchedImage {
  subject?: Subject;
  /** The ImageUpdater that the rule comes from. */
  imageUpdater?: Subject;
  alias?: string;
  repository: string;
  /** What was chosen. `changes` says whether it was written. */
  choice: Choice['status'];
  current?: string;
  newest?: string;
  /** Better tags that were passed over, best first. */
  held?: Choice['held'];
  /** Where `current` comes from in an Application, weakest first. */
  layers?: ValueLayer[];
}

/** An update that could not be written is a finding, and no change. */
export interface UpdateReport extends Report {
  changes: UpdateChange[];
  writes: Write[];
  images: WatchedImage[];
}

export function changeOf({ slot, next }: Update, status: WriteStatus, location: Change['location']): UpdateChange {
  const { subject, alias } = slot.rule;
  const from = tryParseReference(slot.text ?? '');
  const kind = !from ? 'added' : repositoryOf(from) === repositoryOf(next) ? 'updated' : 'moved';
  return { kind, from: from && formatReference(from), to: formatReference(next), subject, location, status, alias };
}

export function watchedImage({ rule, text, imageUpdater, layers }: Slot, choice: Choice | undefined): WatchedImage {
  const current = tryParseReference(text ?? '');
  return {
    subject: rule.subject,
    imageUpdater,
    alias: rule.alias,
    repository: repositoryOf(rule.image),
    choice: choice?.status ?? 'failed',
    current: current && formatReference(current),
    newest: choice?.newest,
    held: choice?.held.length ? choice.held : undefined,
    layers,
  };
}
