export { check, type CheckOptions } from './cli/check-call.js';
export { exitStatus } from './findings/exit-status.js';
export type { Change, Finding, FindingCode, Location, Report, Severity, Subject } from './findings/types.js';
export { formatReference, type ImageReference, InvalidReferenceError, parseReference } from './image/reference.js';
export { InputError, UnavailableError } from './system/errors.js';
