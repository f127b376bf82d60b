export type Severity = 'error' | 'unknown' | 'warning' | 'info';

/** Every finding code, with what it means. */
export const FINDING_CODES = {
  'registry-moved': 'An image now comes from another registry or path',
  'inconsistent-source': 'The inputs take one image from two registries',
  'policy-denied': 'Admission would refuse it, for its name or its signature',
  'policy-not-evaluated': 'A rule that applies could not be judged',
  'split-upgrade': 'Some workloads would upgrade while one that they need is refused',
  'image-missing': 'The registry does not have the image',
  'platform-missing': 'The image is not built for a wanted platform',
  'invalid-reference': 'The text is not an image reference',
  'image-unverifiable': 'The registry gave no clear answer',
  'existence-not-checked': 'No registry was asked',
  'namespace-assumed': "A namespace's labels are not known, so it is taken as opted in",
  'namespace-not-opted-in': "A namespace's labels turn policy-controller off for its workloads",
  'secret-required': 'A workload now needs a Secret that the inputs do not define',
  'override-shadowed': 'A value that someone set is hidden by an override',
  'not-rendered': 'An Application or a generator could not be rendered, so its images are not known',
  'revision-not-pinned': 'A sync names a branch or a range, which may move after it is checked',
  'check-bypassed': 'Someone chose to sync without the check',
  'unstable-secret': 'A chart makes a new value at each render',
  'unguarded-secret': "Nothing restarts a shared value's readers together",
  'no-matching-tag': 'No tag passes the filters of an update rule',
  'target-ambiguous': 'It is not clear where an update should be written',
  'invalid-config': 'A rule or an annotation cannot work as written',
  'scan-incomplete': 'Some tags could not be read, so nothing was written',
  'update-held': 'A newer tag was passed over',
  'order-unknown': 'It cannot be told which of some tags is the newest',
  'write-failed': 'An update was chosen but could not be written',
  'history-incomplete': 'A shallow checkout may hide a rollback',
  'stale-value': 'A container runs on an older value than its source holds',
  'staleness-unknown': 'There is no clear evidence of which value a container read',
  'value-split': 'The readers of one value disagree',
  'order-cycle': 'Workloads need each other, so they restart as one step',
  'rotation-halted': 'A step failed, so the later steps wait',
  'bundle-invalid': 'A PEM bundle is empty, cut off, unparsable or wholly expired',
} as const;

export type FindingCode = keyof typeof FINDING_CODES;

export interface Location {
  file: string;
  line?: number;
}

/** The Kubernetes object, and the container in it, that a change or a finding is about. */
export interface Subject {
  kind: string;
  namespace?: string;
  name: string;
  container?: string;
}

export interface Finding {
  code: FindingCode;
  severity: Severity;
  /** What is wrong, and why. Findings with the same message and fix are printed as one, so it omits the subject. */
  message: string;
  /** What to do. Lines after the first are shown as a block of code. */
  fix?: string;
  image?: string;
  subject?: Subject;
  location?: Location;
  /** Other objects that the finding names, such as the clients in a split. */
  related?: Subject[];
  /** Set when the image is passed in an argument or a variable, not run by the pod itself. */
  indirect?: true;
}

export interface Change {
  kind: 'added' | 'removed' | 'updated' | 'moved';
  from?: string;
  to?: string;
  subject?: Subject;
  location?: Location;
  indirect?: true;
  /** For a move, when both registries answered: whether they hold the same content. */
  sameContent?: boolean;
}

/** The result of a command, and the form of its JSON output. A command may add fields of its own. */
export interface Report {
  version: 1;
  changes: Change[];
  findings: Finding[];
}
