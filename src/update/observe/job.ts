// What Applications and files with markers have in common, so that one planner serves both.
import type { Application } from '../../argocd/application.js';
import { invalidConfig, notRendered } from '../../argocd/errors.js';
import type { ValueLayer } from '../../findings/status.js';
import type { Finding, Location, Subject } from '../../findings/types.js';
import type { ImageReference } from '../../image/reference.js';
import type { KubeObject } from '../../kube/objects.js';
import { InputError, messageOf, UnavailableError } from '../../system/errors.js';
import { MissingProgramError } from '../../system/run.js';
import type { Path } from '../../system/shape.js';
import type { Assignment, Draft, FilePlace, Place } from '../plan/draft.js';
import type { Automation, CurrentVersion, UpdateRule, WriteBack } from '../rules/types.js';
import { TargetFault } from '../targets/site.js';
import type { View } from './origins.js';

/** An Application, or a file with markers. It can be observed again after its repository has moved. */
export interface Job {
  /** Its name in a commit message. */
  name: string;
  /** Set for an Application. */
  subject?: Subject;
  /** Never rejects: what goes wrong is a finding. */
  observe(view: View): Promise<Observation>;
}

export interface Observation {
  slots: Slot[];
  findings: Finding[];
  /** Why these updates, made together, would not have their effect; undefined if they would. */
  objection?: (updates: readonly Update[]) => Promise<Finding | undefined>;
}

/** How an update reaches its branch. */
export type Route = Pick<WriteBack, 'pushBranch' | 'pullRequest'> & { automation?: Automation };

/** One place where one rule's image stands. */
export interface Slot {
  job: Job;
  rule: UpdateRule;
  /** The reference in effect. */
  text: string | undefined;
  current: CurrentVersion;
  /** Where its version is set now. */
  anchor?: { place: Place; path: Path };
  layers?: ValueLayer[];
  /** The files in whose history a rollback would show. */
  files: FilePlace[];
  route: Route;
  application?: Application;
  imageUpdater?: Subject;
  /** The namespace whose Secrets the rule may name. */
  namespace?: string;
  /** Said with an update, and only then. */
  caveats: Finding[];
  /** @throws TargetFault or InputError */
  assign(next: ImageReference): Assignment[];
  /** The version if one of `files` had this text. */
  versionWith(file: FilePlace, text: string): Promise<CurrentVersion | undefined>;
  /** For an Application: the files that set its image, and its reference under a draft, by the files alone. */
  reading?: { files: FilePlace[]; textUnder(draft: Draft): Promise<string | undefined> };
  /** The objects that run the image. It may take a render. */
  workloads(): Promise<KubeObject[]>;
}

export interface Update {
  slot: Slot;
  next: ImageReference;
  assignments: Assignment[];
}

export function about({
  subject,
  location,
}: Pick<UpdateRule, 'subject' | 'location'>): Pick<Finding, 'subject' | 'location'> {
  return { ...(subject && { subject }), ...(location && { location }) };
}

/** Any failure as a finding, so that it stops nothing else. */
export function findingFor(error: unknown, whose: { subject?: Subject; location?: Location }): Finding {
  if (error instanceof TargetFault) return error.finding(about(whose));
  if (error instanceof InputError && !(error instanceof MissingProgramError)) {
    return { ...about(whose), ...invalidConfig(error) };
  }
  const finding = notRendered(error, { kind: 'File', name: whose.location?.file ?? '' });
  const message = `Lockstep failed unexpectedly: ${error instanceof Error ? error.stack : messageOf(error)}`;
  const expected = error instanceof UnavailableError || error instanceof MissingProgramError;
  const fix =
    error instanceof MissingProgramError ? 'Install it, or trust the files alone with --no-render.' : finding.fix;
  return { ...finding, fix, ...(!expected && { message, fix: 'Report this as a bug.' }), ...about(whose) };
}
