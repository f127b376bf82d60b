import type { Finding, Location, Subject } from '../../findings/types.js';
import type { ImageReference } from '../../image/reference.js';
import type { ScalarNode } from '../../yaml/nodes.js';

export type Strategy = 'semver' | 'newest-build' | 'alphabetical' | 'numeric' | 'calendar' | 'digest' | 'last-pushed';

/** Which tags are candidates, and how they rank. Plain data, whose patterns and range are known to be sound. */
export interface TagPolicy {
  strategy: Strategy;
  /** A Masterminds constraint, for `semver`. */
  range?: string;
  /** RE2: a tag must match. */
  filter?: string;
  /** What is ranked in place of the tag: a template over the filter's groups, such as `$build`. */
  sortKey?: string;
  ignoreGlobs?: string[];
  ignoreRegexps?: string[];
  /** The lowest value is the best (Flux's `order: desc`). */
  reversed?: boolean;
  /** Flux reads tags more strictly: a version has all three numbers, and a number is a decimal (1.9 is above 1.10). */
  dialect?: 'flux';
  /** Each `os/arch[/variant]`. */
  platforms?: string[];
  minimumAgeMs?: number;
  allowDowngrade?: boolean;
  /** Unset: keep the current variant suffix, as far as the rule's own filter and range leave it open. */
  suffix?: 'keep' | 'any';
  /** False: take a version again after a person has rolled back from it. */
  holdRollback?: boolean;
  /** Write a digest beside the tag: `once` for each new tag, or `always` following it. Unset: only where one is pinned. */
  pinDigest?: 'once' | 'always';
}

/** What is deployed or written now. Both are absent where nothing is known, or the image is named with neither. */
export interface CurrentVersion {
  tag?: string;
  digest?: string;
  /** Set if another repository than the rule's is named now, so that even the same tag is to be written. */
  elsewhere?: boolean;
}

export interface UpdateRule {
  origin: 'annotation' | 'image-updater' | 'flux' | 'comment';
  /** Not unique: two images may share one. For Flux, the policy's `namespace:name`. */
  alias?: string;
  /** The repository. It has a tag only if the rule follows one (`digest`), and never a digest. */
  image: ImageReference;
  policy: TagPolicy;
  /** `secret:ns/name#key`, `pullsecret:ns/name`, `env:NAME` or `ext:/path`. Well formed, but not yet known to be allowed. */
  pullSecret?: string;
  /** The Secret that holds a Cosign public key, with which each candidate must be signed. */
  cosignKey?: { namespace?: string; secretName: string; key: string };
  subject?: Subject;
  /** Where the rule was written. */
  location?: Location;
}

/** Paths of Helm values, or names of a plugin's variables. Only what the user wrote: there are no defaults here. */
export interface ParameterNames {
  name?: string;
  tag?: string;
  /** The whole reference. It beats the other two. */
  spec?: string;
}

export interface ApplicationRule extends UpdateRule {
  /** Update even if the Application's status does not list the image. */
  forceUpdate: boolean;
  helm?: ParameterNames;
  plugin?: ParameterNames;
  /** The image's name in the manifests, where that is not the rule's repository. */
  kustomizeName?: string;
}

/** A `path` is relative to the source's path, or with a leading "/" to the repository's root. It may hold "..". */
export type WriteTarget =
  { kind: 'override'; path?: string } | { kind: 'kustomization'; path: string } | { kind: 'helm-values'; path: string };

export interface WriteBack {
  /** `argocd` edits the live Application's spec. */
  method: 'argocd' | 'git';
  /** False if nobody named a method, so that `argocd` is only the default. */
  explicit: boolean;
  /** From `git:secret:[namespace/]name`. Unset: Argo CD's repository credentials. */
  gitSecret?: { namespace?: string; name: string };
  /** Unset: none was named. */
  target?: WriteTarget;
  repository?: string;
  /** Unset: the source's `targetRevision`. */
  baseBranch?: string;
  /** A Go template for the branch to push to. Unset: the base branch. */
  pushBranch?: string;
  pullRequest?: { forge: 'github' | 'gitlab' | 'gitea'; labels: string[] };
  location?: Location;
}

export interface ApplicationRules {
  rules: ApplicationRule[];
  writeBack: WriteBack;
  /** The ImageUpdater that selected the Application, if one did. */
  imageUpdater?: Subject;
  /** `invalid-config`, for the rules that were left out. */
  findings: Finding[];
}

/** One scalar to rewrite, and the part of the reference that it holds. */
export interface MarkedPlace {
  /** `whole` is `name[:tag][@digest]`; `version` is `tag[@digest]`, with the digest where the choice has one. */
  part: 'whole' | 'name' | 'version' | 'tag' | 'digest';
  /** Its offsets count in the text that was given to `markerRules`. */
  node: ScalarNode;
  location: Location;
}

/** What a Flux ImageUpdateAutomation says about writing. */
export interface Automation {
  subject: Subject;
  /** The folder that it covers, relative to the repository's root; empty for all of it. */
  path: string;
  baseBranch?: string;
  pushBranch?: string;
  author?: { name?: string; email?: string };
  /** A Go template, with `.Values` from `messageValues`. */
  messageTemplate?: string;
  messageValues?: Record<string, string>;
}

/** A rule from a Flux marker or a `# lockstep:` comment. */
export interface MarkerRule extends UpdateRule {
  file: string;
  places: MarkedPlace[];
  current: CurrentVersion;
  automation?: Automation;
}

export interface MarkerRules {
  rules: MarkerRule[];
  findings: Finding[];
}
